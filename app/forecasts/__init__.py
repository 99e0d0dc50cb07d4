"""Trained models, and the forecasts issued with them."""
