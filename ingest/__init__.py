"""Bytes in, measurements out: depth frames, tables, light and daily features."""
