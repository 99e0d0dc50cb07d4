"""How much history is read. Importing this costs nothing, so that callers can load no more."""

RECENT_DAYS = 30  # a forecast reads the plantings that are growing, or ended this recently
TRAINING_DAYS = 1100  # three years, so that a site with one season a year still learns
MAX_PLANTINGS = 40_000  # training reads the latest ones
MAX_AGE_DAYS = 365  # a planting still open after this long was forgotten, and gets no forecast
