"""Canopy heights from depth frames."""
