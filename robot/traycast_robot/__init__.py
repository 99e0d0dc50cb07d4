"""The robot's side of Traycast: capture depth frames, spool them and readings to disk, and upload."""
