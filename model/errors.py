class BadHistory(ValueError):
    """A history or a stored model that cannot be used. The message names the cause and the fix."""
