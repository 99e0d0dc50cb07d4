"""Whether a zone gets any sun. Nobody tells us, and an indoor farm's lamps also shine by day."""

import numpy as np

from ingest.climate.arrays import Flags, means
from ingest.climate.visits import LIT_UMOL, Visits

SAME_PLACE_TOLERANCE = 0.03
OTHER_PLACE_TOLERANCE = 0.2
SCATTER = 0.08
PLAINLY_SUNLIT = 1.5


def is_sunless(visits: Visits) -> bool:
    """True if, for a given lamp level, it is as bright with the sun high as with the sun low or down."""
    visits, high, low = _high_and_low(visits)
    if not (high.any() and low.any()):
        return False
    level = np.where(visits.reported, np.maximum(visits.lamp_level, 0.01), 1)
    brightness = np.log(visits.par_umol / level)
    places, place = np.unique(visits.places(), return_inverse=True)
    gain = (brightness - means(place[low], brightness[low], len(places))[place])[high]
    gain = gain[~np.isnan(gain)]
    if len(gain) >= high.sum() / 4:
        return bool(abs(gain.mean()) < SAME_PLACE_TOLERANCE and np.median(np.abs(gain)) < SCATTER)
    # A robot that passes each place once a day can only compare one place with another.
    deciles = [np.quantile(brightness[group], [0.1, 0.5, 0.9]) for group in (high, low)]
    return bool(np.abs(deciles[0] - deciles[1]).max() < OTHER_PLACE_TOLERANCE)


def is_plainly_sunlit(visits: Visits) -> bool:
    visits, high, low = _high_and_low(visits)
    if not (high.any() and low.any()):
        return False
    return bool(visits.par_umol[high].mean() > PLAINLY_SUNLIT * visits.par_umol[low].mean())


def _high_and_low(visits: Visits) -> tuple[Visits, Flags, Flags]:
    visits = visits[visits.par_umol >= LIT_UMOL]
    noon_umol = max(visits.clear_umol.max(initial=0), 100)
    return visits, visits.clear_umol > 0.7 * noon_umol, visits.clear_umol < 0.35 * noon_umol
