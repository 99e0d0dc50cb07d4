"""The units that files use, and how each becomes ours."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple


class Unit(NamedTuple):
    """A value in this unit is `(value - zero) * scale` of its dimension's base unit."""

    symbol: str
    dimension: str
    scale: float = 1.0
    zero: float = 0.0


def _spelt(spellings: str, unit: Unit) -> dict[str, Unit]:
    return dict.fromkeys(spellings.split(), unit)


UNITS: Mapping[str, Unit] = {
    **_spelt("c degc degreec degreesc celsius degreescelsius oc", Unit("°C", "temperature")),
    **_spelt("f degf degreef degreesf fahrenheit degreesfahrenheit", Unit("°F", "temperature", 5 / 9, 32)),
    **_spelt("k kelvin", Unit("K", "temperature", 1, 273.15)),
    **_spelt("g gr gram grams gramme grammes", Unit("g", "mass")),
    **_spelt("kg kgs kilo kilos kilogram kilograms", Unit("kg", "mass", 1000)),
    **_spelt("lb lbs pound pounds", Unit("lb", "mass", 453.59237)),
    **_spelt("oz ounce ounces", Unit("oz", "mass", 28.349523125)),
    **_spelt("mm millimetres millimeters", Unit("mm", "length", 0.1)),
    **_spelt("cm centimetres centimeters", Unit("cm", "length")),
    **_spelt("m metre metres meter meters", Unit("m", "length", 100)),
    **_spelt("in inch inches", Unit("in", "length", 2.54)),
    **_spelt("ft foot feet", Unit("ft", "length", 30.48)),
    **_spelt("pct percent pctrh rhpct pctrv", Unit("%", "share")),
    **_spelt(
        "umol umolm2s umolm2s1 umolm2sec umolsm2 umols1m2 umolphotonsm2s1 micromol micromolm2s ue uem2s",
        Unit("µmol/m²/s", "photon flux"),
    ),
    **_spelt("mol molm2 molm2d molm2d1 molm2day molm2day1", Unit("mol/m²/day", "daily light")),
    # Known so that they are refused: no one factor turns these into ours.
    **_spelt("wm2", Unit("W/m²", "irradiance")),
    **_spelt("lux lx klux", Unit("lux", "illuminance")),
    **_spelt("jcm2", Unit("J/cm²", "radiant exposure")),
    **_spelt("gm3 gkg", Unit("g/m³", "absolute humidity")),
    **_spelt("gm2 kgm2", Unit("mass per m²", "yield")),
}


def words(text: str) -> list[str]:
    """Lower-case words without accents or punctuation: `Temp, °F` gives temp and f."""
    plain = unicodedata.normalize("NFKD", text.replace("º", "°")).casefold()
    plain = re.sub("[\u0300-\u036f]", "", plain).replace("μ", "u").replace("%", " pct ")
    return re.findall(r"[^\W_]+", plain)


def find_unit(text: str) -> Unit | None:
    return UNITS["in"] if text.strip() in ('"', "″", "′′", "”") else UNITS.get("".join(words(text)))  # noqa: RUF001


def our_unit(column: str) -> Unit | None:
    """A column's name ends in its unit."""
    return UNITS["mol"] if column.startswith("dli_") else UNITS.get(column.rpartition("_")[2])


def conversion(source: Unit, target: Unit) -> tuple[float, float]:
    """The zero and scale by which `(value - zero) * scale` is in our unit. All of ours start at 0."""
    return source.zero, source.scale / target.scale
