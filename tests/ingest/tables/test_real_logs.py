"""Logs of real loggers and a climate computer, against the figures published with them."""

from datetime import date

import polars as pl
import pytest

from ingest.errors import BadInput
from ingest.tables.options import DateOrder
from tests.ingest.tables.files import AMSTERDAM, read_log, utc
from tests.real_data import REAL_DATA, needs_real_data

pytestmark = needs_real_data


def real_log(name, **options):
    table = read_log((REAL_DATA / "climate" / name).read_bytes(), **options)
    assert table.errors == []
    return table


@pytest.mark.parametrize(
    ("name", "order", "count", "mean_c", "first"),
    [
        ("hobo-us.csv", None, 958, 29.98, utc(2016, 6, 21, 16, 50, 13)),
        ("hobo-fahrenheit.csv", DateOrder.MDY, 49, 17.04, utc(2021, 4, 8, 21)),
        ("hobo-decimal-comma.txt", None, 101, 12.66, utc(2023, 10, 9, 3)),
        ("campbell-toa5.dat", None, 144, 16.94, utc(2015, 6, 16, 22, 10)),
    ],
)
def test_a_loggers_file_gives_its_temperatures(name, order, count, mean_c, first):
    rows = real_log(name, date_order=order).rows
    assert rows["temp_c"].count() == rows["humidity_pct"].count() == count
    assert rows["temp_c"].mean() == pytest.approx(mean_c, abs=0.005)
    assert rows["measured_at"][0] == first


def test_the_log_with_ambiguous_dates_asks_for_their_order():
    with pytest.raises(BadInput, match="--date-order mdy"):
        real_log("hobo-fahrenheit.csv")


def test_a_climate_computers_export_gives_its_day():
    table = real_log("agc2022-koala.csv")
    assert (len(table.rows), table.skipped) == (12_384 - 25, {"no quantity": 25})
    day = table.rows.filter(
        pl.col("measured_at").dt.convert_time_zone(AMSTERDAM.key).dt.date() == date(2022, 2, 25)
    )
    assert (day["temp_c"].min(), day["temp_c"].max()) == (12.2, 25.7)
    assert day["humidity_pct"].mean() == pytest.approx(77.7, abs=0.1)
    assert day["par_umol"].mean() * 86_400 / 1e6 == pytest.approx(15.5, abs=0.1)
