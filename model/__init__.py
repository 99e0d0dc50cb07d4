"""History in, forecasts out."""
