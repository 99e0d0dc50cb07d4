"""Running for years: the disk, the state of the system, health and metrics."""
