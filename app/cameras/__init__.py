"""Cameras and their calibrations."""
