"""Forecasts as stored: enough numbers to answer any date and cut height. NumPy only, for the API."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from model.errors import BadHistory

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Numbers = TypeVar("Numbers", bound=Any)  # an array or a tensor

FORMAT = 1
Z_80 = 1.2815516  # a normal's 80 % interval is this many deviations each way
# The leads at which a trajectory is kept. It is straight between them, and level outside.
PAST = np.array([-90, -45, -28, -21, -14, -10, -7, -5, -3, -2, -1])
AHEAD = np.array([0, 1, 2, 3, 5, 7, 10, 14, 18, 23, 30, 42, 60, 90])
LEADS = np.concatenate([PAST, AHEAD])

_SCALARS = ("format", "lag_days", "rate_cm_per_day", "cut_height_cm", "taper", "variety_key")
_SERIES = ("height_cm", "height_width_cm", "standing_g", "mass_width", "site_share", "variety_share")
_ROW = np.dtype([(name, "<f4") for name in _SCALARS] + [("series", "<f4", (len(LEADS), len(_SERIES)))])
_KNOTS = np.arange(len(LEADS), dtype=float)


def cut_mass_g(standing_g: Numbers, height_cm: Numbers, cut_height_cm: Numbers, taper: Any) -> Numbers:
    """The mass above the cut: standing mass by the share of the height cut off (HINTS, eq. 3 and 4).

    `taper` is 1 for a canopy as dense at the top as at the bottom, and 0 for a mass that ignores the cut.
    The share has a rounded corner, since a canopy whose median is at the blade still has leaves above it.
    """
    above = (1 - cut_height_cm / height_cm.clip(1e-3, None)).clip(-0.1, None)
    corner = (0.1 - abs(above)).clip(0, None)
    share = above.clip(0, None) + corner * corner / 0.4
    mass: Numbers = standing_g * share.clip(1e-12, None) ** taper
    return mass


class Band(NamedTuple):
    """A value with its 80 % interval. NaN is what cannot be known."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Totals:
    """Sums over many trays, each as a normal."""

    mean: Floats
    sd: Floats

    def band(self) -> Band:
        return Band(self.mean, np.maximum(self.mean - Z_80 * self.sd, 0), self.mean + Z_80 * self.sd)


@dataclass(frozen=True)
class Curves:
    """One self-contained row a planting, so that rows from different nights and models can be stacked."""

    rows: NDArray[np.void]

    @classmethod
    def build(cls, count: int, **fields: Floats | float) -> Self:
        """Fields left out are unknown. Series have a value at each of LEADS.

        `standing_g` is the mass at a cut height of 0, and `mass_width` the half-width of the logarithm of
        mass. The shares are those of a mass's variance that it has in common with the whole site, and
        beyond that with its variety.
        """
        rows = np.full((count, _ROW.itemsize // 4), np.nan, "<f4").view(_ROW)[:, 0]
        rows["format"] = FORMAT
        for name, values in fields.items():
            if name in _SERIES:
                rows["series"][:, :, _SERIES.index(name)] = values
            else:
                rows[name] = values
        return cls(rows)

    @classmethod
    def from_bytes(cls, rows: Sequence[bytes]) -> Self:
        data = b"".join(rows)
        if len(data) == len(rows) * _ROW.itemsize:
            curves = cls(np.frombuffer(data, _ROW))
            if (curves.rows["format"] == FORMAT).all():
                return curves
        raise BadHistory("a stored forecast is in a format that this release cannot read; upgrade Traycast")

    def to_bytes(self) -> list[bytes]:
        data = self.rows.tobytes()
        return [data[start : start + _ROW.itemsize] for start in range(0, len(data), _ROW.itemsize)]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: NDArray[Any] | slice) -> Self:
        return type(self)(self.rows[index])

    @property
    def lag_days(self) -> Floats:
        return self.rows["lag_days"].astype(float)

    @property
    def rate_cm_per_day(self) -> Floats:
        return self.rows["rate_cm_per_day"].astype(float)

    @property
    def cut_height_cm(self) -> Floats:
        """The cut height that the model assumed."""
        return self.rows["cut_height_cm"].astype(float)

    def at(self, lead_days: NDArray[Any], cut_height_cm: Floats) -> tuple[Band, Band]:
        """Height in cm and mass in g at leads [n, k]. A NaN cut height [n] means the assumed one."""
        height, height_width, standing, mass_width, _, _ = self._series(lead_days)
        tallest = height + height_width
        mass, if_tallest = self._cut(standing, np.array([height, tallest]), cut_height_cm)
        factor = np.exp(mass_width)
        return (
            Band(height, np.maximum(height - height_width, 0), tallest),
            # A canopy expected just under the blade gives nothing, but may well turn out above it.
            Band(mass, mass / factor, np.maximum(mass * factor, if_tallest)),
        )

    def total_mass_g(
        self,
        lead_days: NDArray[Any],
        cut_height_cm: Floats,
        group: Ints,
        groups: int,
        share: Floats | None = None,
    ) -> Totals:
        """The sum of share × mass in each group, skipping unknown masses. Shared errors do not cancel."""
        height, _, standing, width, site, variety = self._series(np.asarray(lead_days)[:, None])
        mass = self._cut(standing, height, cut_height_cm)[:, 0] * (1 if share is None else share)
        known = np.isfinite(mass)
        group, mass, site, variety = (
            np.asarray(group, np.int64)[known],
            mass[known],
            site[known, 0],
            variety[known, 0],
        )
        sd = mass * np.sinh(width[known, 0]) / Z_80
        keys = group << 24 | self.rows["variety_key"][known].astype(np.int64)
        pairs, pair = np.unique(keys, return_inverse=True)
        variance = (
            np.bincount(group, sd * np.sqrt(site), groups) ** 2
            + np.bincount(pairs >> 24, np.bincount(pair, sd * np.sqrt(variety)) ** 2, groups)
            + np.bincount(group, sd**2 * np.maximum(1 - site - variety, 0), groups)
        )
        return Totals(np.bincount(group, mass, groups).astype(float), np.sqrt(variance))

    def _series(self, lead_days: NDArray[Any]) -> Floats:
        position = np.interp(lead_days, LEADS, _KNOTS)
        left = np.minimum(position.astype(int), len(LEADS) - 2)
        series, row = self.rows["series"], np.arange(len(self))[:, None]
        before = series[row, left]
        between: Floats = before + (series[row, left + 1] - before) * (position - left)[..., None]
        return between.transpose(2, 0, 1)

    def _cut(self, standing_g: Floats, height_cm: Floats, cut_height_cm: Floats) -> Floats:
        cut = np.where(np.isnan(cut_height_cm), self.rows["cut_height_cm"], cut_height_cm)
        return cut_mass_g(standing_g, height_cm, cut[:, None], self.rows["taper"][:, None])


def interpolation(leads: NDArray[Any], knots: Ints = AHEAD) -> Floats:
    """The matrix [knots, leads] that takes a trajectory at the knots to other leads."""
    return np.array([np.interp(leads, knots, unit) for unit in np.eye(len(knots))], np.float32)
