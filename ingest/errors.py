class BadInput(ValueError):
    """Input that cannot be used. The message names the cause and the fix, on one line."""
