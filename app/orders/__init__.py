"""What customers have been promised."""
