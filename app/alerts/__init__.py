"""What is going wrong, grouped by cause."""
