"""Other names for our columns: lower case, without spaces, punctuation or unit.

A name is listed only if it has one plain meaning in a table of that layout.
"""

from collections.abc import Mapping
from functools import cache

from ingest.columns import COLUMNS, Layout
from ingest.tables.units import our_unit

DAY_NAMES = frozenset({"date", "day", "datum", "fecha"})
CLOCK_NAMES = frozenset({"time", "timeofday", "clock", "tijd", "zeit", "uhrzeit", "heure", "hora"})

_MOMENT = "datetime dateandtime timestamp datetimestamp datumtijd datumzeit zeitstempel"
_TEMPERATURE = (
    "temp temperature tair airt airtemp airtemperature tempair temperatureair airtc airtf ambienttemp "
    "ambienttemperature greenhousetemp greenhousetemperature temperatur temperatuur temperatura "
    "lufttemperatur kastemperatuur kastemp"
)
_HUMIDITY = (
    "humidity hum rh rhair airrh relativehumidity relhumidity relhum airhumidity humidityrh rv "
    "luftfeuchte luftfeuchtigkeit luchtvochtigheid humidite humedad"
)


def _statistic(quantities: str, statistics: str) -> str:
    pairs = [(quantity, statistic) for quantity in quantities.split() for statistic in statistics.split()]
    return " ".join(f"{quantity}{statistic} {statistic}{quantity}" for quantity, statistic in pairs)


_ANYWHERE: Mapping[str, str] = {
    "tray_id": "tray trayno traynr traynumber trayname traycode",
    "variety": "cultivar varietyname cropvariety",
    "sensor_id": "sensor sensorname logger loggerid deviceid",
    "order_id": "order orderno ordernr ordernumber orderref",
    "zone": "zoneid zonename compartment",
    "customer": "customername client buyer",
    "transplanted_on": "transplanted transplant transplantdate transplanteddate datetransplanted "
    "transplantingdate planted plantedon plantingdate plantdate dateplanted",
    "planned_harvest_on": "plannedharvest plannedharvestdate expectedharvest expectedharvestdate",
    "harvested_on": "harvested harvestedat harvestdate harvesteddate dateharvested harveston",
    "discarded_on": "discarded discarddate datediscarded",
    "due_on": "due duedate deliverydate date",
    "date": "day datum",
    "measured_at": f"measured {_MOMENT}",
    "placed_at": f"placed placedon {_MOMENT}",
    "cut_number": "cutno cutnr",
    "cut_height_cm": "cuttingheight",
    "harvest_mass_g": "harvestweight harvestedmass harvestedweight freshweight freshmass netweight "
    "mass weight yield",
    "weight_before_g": "massbefore",
    "weight_after_g": "massafter",
    "mass_kg": "weight orderedmass ordered",
    "regrows": "regrow regrowth",
    "height_cm": "canopyheight plantheight medianheight",
    "x_m": "posx xpos positionx xposition",
    "y_m": "posy ypos positiony yposition",
    "temp_c": _TEMPERATURE,
    "humidity_pct": _HUMIDITY,
    "par_umol": "ppfd parin parden parlight parinside",
    "led_pct": "ledlevel lamplevel",
    "temp_min_c": _statistic(f"t {_TEMPERATURE}", "min minimum"),
    "temp_mean_c": _statistic(f"t {_TEMPERATURE}", "mean avg average") + f" {_TEMPERATURE}",
    "temp_max_c": _statistic(f"t {_TEMPERATURE}", "max maximum"),
    "humidity_min_pct": _statistic(_HUMIDITY, "min minimum"),
    "humidity_mean_pct": _statistic(_HUMIDITY, "mean avg average") + f" {_HUMIDITY}",
    "humidity_max_pct": _statistic(_HUMIDITY, "max maximum"),
    "dli_sun": "sundli",
    "dli_led": "leddli",
}
_ONLY_IN: Mapping[tuple[str, str], str] = {("harvests", "harvested_on"): "date"}


def stem(column: str) -> str:
    """Our name without its unit: `cut_height_cm` gives cutheight."""
    has_unit = COLUMNS[column].kind == "number" and our_unit(column) and not column.startswith("dli_")
    return (column.rpartition("_")[0] if has_unit else column).replace("_", "")


@cache
def aliases(layout: Layout) -> Mapping[str, str]:
    """Every name that the layout's columns go by, with the column."""
    found: dict[str, str] = {}
    for column in layout.columns:
        names = [*_ANYWHERE.get(column, "").split(), *_ONLY_IN.get((layout.name, column), "").split()]
        if COLUMNS[column].kind == "time":
            names += [*DAY_NAMES, *CLOCK_NAMES]
        found |= dict.fromkeys([*names, stem(column)], column)
    return found
