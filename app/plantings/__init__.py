"""Trays, varieties, plantings and their harvests."""
