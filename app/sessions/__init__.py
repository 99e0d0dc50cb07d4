"""Browsers that have signed in to the pages."""
