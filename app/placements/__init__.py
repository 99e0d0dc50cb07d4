"""Where each tray stands, from when."""
