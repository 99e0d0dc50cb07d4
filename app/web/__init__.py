"""The HTTP application that serves every subject's routes."""
