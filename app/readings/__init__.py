"""What the light and climate sensors saw."""
