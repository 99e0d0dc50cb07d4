"""The one facility that a database serves."""
