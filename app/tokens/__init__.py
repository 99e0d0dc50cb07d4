"""Who may call, and in which role."""
