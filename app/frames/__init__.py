"""Depth frames, and the scans measured from them."""
