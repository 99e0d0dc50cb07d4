"""How far beyond a day its light and climate look. Apart, so that the API can import it without SciPy."""

from datetime import timedelta

MARGIN = timedelta(hours=1)  # of readings, on either side
MEMORY_DAYS = 21  # of evidence for the light maps
