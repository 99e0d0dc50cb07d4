from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from ingest.columns import DECILES
from ingest.depth.daily import day_heights

DAY = date(2025, 4, 20)
SCANS = {
    "tray_id": pl.String,
    "date": pl.Date,
    "taken_at": pl.Datetime("us", "UTC"),
    **dict.fromkeys(("height_cm", *DECILES, "coverage"), pl.Float32),
    "sun_up": pl.Boolean,
}
GROWING = object()


def scan(height_cm, *, hour=12, days_ago=0, coverage=0.9, sun_up=True, tray_id="T1"):
    moment = datetime(2025, 4, 20, hour, tzinfo=UTC) - timedelta(days=days_ago)
    return (
        tray_id,
        moment.date(),
        moment,
        height_cm,
        *(height_cm + n - 4 for n in range(10)),
        coverage,
        sun_up,
    )


def heights(scans, cut_height_cm=GROWING):
    endings = [] if cut_height_cm is GROWING else [("T1", cut_height_cm)]
    return day_heights(
        pl.DataFrame(scans, SCANS, orient="row"),
        pl.DataFrame(endings, {"tray_id": pl.String, "cut_height_cm": pl.Float64}, orient="row"),
        DAY,
    )


def test_no_scans_give_an_empty_table_with_every_column():
    assert heights([]).columns == ["tray_id", "height_cm", *DECILES, "sun_up"]
    assert heights([scan(9, days_ago=1)]).is_empty()


def test_each_tray_gets_the_median_of_its_scans_without_the_wild_one():
    scans = [scan(10, hour=8), scan(30, hour=9), scan(11, hour=10), scan(4, tray_id="T2")]
    for order in (scans, scans[::-1]):
        assert heights(order).select("tray_id", "height_cm", "decile_10_cm").rows() == [
            ("T1", 10.5, 15.5),
            ("T2", 4, 9),
        ]


@pytest.mark.parametrize(("yesterday_cm", "expected_cm"), [(9, 10), (19, 20)])
def test_the_last_known_height_settles_two_scans_that_disagree(yesterday_cm, expected_cm):
    scans = [scan(15, days_ago=3), scan(yesterday_cm, days_ago=1), scan(10, hour=8), scan(20)]
    assert heights(scans)["height_cm"].to_list() == [expected_cm]


def test_without_a_past_the_better_covered_scan_wins():
    assert heights([scan(10, hour=8, coverage=0.5), scan(20)])["height_cm"].to_list() == [20]


def test_scans_by_day_and_by_night_are_not_mixed():
    scans = [scan(11, hour=1, sun_up=False), scan(11.5, hour=2, sun_up=False), scan(10)]
    assert heights(scans).select("height_cm", "sun_up").rows() == [(11.25, False)]


@pytest.mark.parametrize(
    ("scans", "cut_height_cm", "expected_cm"),
    [
        ([scan(13, days_ago=1), scan(14, hour=6), scan(3, hour=12), scan(3, hour=15)], None, [14]),
        ([scan(14, hour=6), scan(3, hour=12), scan(0, hour=15)], None, [14]),
        ([scan(7, days_ago=1), scan(7.5, hour=6), scan(5, hour=12), scan(5, hour=15)], None, [7.5]),
        ([scan(7, days_ago=1), scan(7.5, hour=6), scan(7, hour=12)], None, [7.25]),
        ([scan(13, days_ago=1), scan(40, hour=6), scan(11.5, hour=12)], None, [11.5]),
        ([scan(13, days_ago=2), scan(3)], None, []),
        ([scan(9, days_ago=1), scan(6.5)], 6, []),
        ([scan(3.5)], 3, []),
        ([scan(0)], None, []),
        ([scan(13, days_ago=1), scan(12)], 3, [12]),
        ([scan(3, days_ago=1), scan(3.5)], 3, [3.5]),
        ([scan(40, hour=5), scan(14, hour=6), scan(14, hour=7), scan(13, days_ago=1)], 3, [14]),
    ],
)
def test_a_scan_after_the_cut_is_not_the_crops_height(scans, cut_height_cm, expected_cm):
    assert heights(scans, cut_height_cm)["height_cm"].to_list() == expected_cm


def test_a_crop_that_collapses_without_a_cut_is_reported_as_it_is():
    assert heights([scan(13, days_ago=1), scan(3)])["height_cm"].to_list() == [3]
