import random
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from ingest.columns import DAYS, PLANTINGS
from ingest.errors import BadInput
from ingest.tables.options import DateOrder
from tests.ingest.tables.files import AMSTERDAM, column, read, read_log, utc, workbook


def days(*cells, heading="date", **options):
    return read(f"tray_id;{heading}\n" + "\n".join(f"T1;{cell}" for cell in cells), DAYS, **options)


def log(*cells, heading="Time", **options):
    return read_log(f'"{heading}",Temp\n' + "\n".join(f'"{cell}",20' for cell in cells), **options)


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-04-13", "2025/4/13", "20250413", "13/04/2025", "4/13/2025", "13.4.2025", "04/13/25", "45760"),
        *(
            "13 April 2025",
            "13-Apr-25",
            "Apr 13, 2025",
            "Sunday, April 13th 2025",
            "13. Apr. 2025",
            "13 avril 2025",
        ),
        *(
            "2025年4月13日",
            "2025-04-13 00:00:00",
            "2025-04-13T00:00:00Z",
            "2025-04-14T02:00Z",
            "13APR2025",
            "45760.0",
        ),
    ],
)
def test_a_date_is_read_in_any_spelling(cell):
    assert column(days(cell, timezone=ZoneInfo("America/New_York")), "date") == [date(2025, 4, 13)]


@pytest.mark.parametrize(
    "cell", ["2025-02-30", "1999-12-31", "13/04", "April 2025", "12", "2025-04-13 soon", "0025-04-13"]
)
def test_what_is_no_date_is_a_bad_row(cell):
    assert [error.row for error in days("2025-04-13", cell).errors] == [3]


def test_an_order_that_nothing_settles_is_asked_for():
    with pytest.raises(
        BadInput, match=r"2 April 2025 \(--date-order dmy\) or 4 February 2025 \(--date-order mdy\)"
    ):
        days("02/04/2025")
    with pytest.raises(BadInput, match=r"\?date_order=ymd"):
        days("25/04/13", over_http=True)
    assert column(days("02/04/2025", date_order=DateOrder.MDY), "date") == [date(2025, 2, 4)]
    assert column(days("02/04/2025", heading="Date (DD/MM/YYYY)"), "date") == [date(2025, 4, 2)]
    assert column(days("04/04/2025"), "date") == [date(2025, 4, 4)]


def test_any_column_settles_the_order_for_all():
    table = read("tray_id,variety,transplanted_on,harvested_on\nT1,Oak,04/02/2025,04/25/2025", PLANTINGS)
    assert column(table, "transplanted_on") == [date(2025, 4, 2)]


def test_mixed_orders_refuse_the_file():
    with pytest.raises(BadInput, match="mix orders"):
        days("13/04/2025", "04/14/2025", "05/04/2025")


def test_dots_mean_day_first_unless_a_log_runs_the_other_way():
    assert column(days("02.04.2025"), "date") == [date(2025, 4, 2)]
    with pytest.raises(BadInput, match="could be"):
        log("04.08.2021 23:30", "04.09.2021 00:00")


@pytest.mark.parametrize(
    "spelling", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%B %d, %Y", "%y-%m-%d"]
)
def test_a_season_of_dates_is_read_right_or_asked_about(spelling):
    chance, read_right = random.Random(2), 0
    for _ in range(8):
        start = date(2020, 1, 1) + timedelta(chance.randrange(3000))
        season = [start + timedelta(chance.randrange(60)) for _ in range(chance.choice([2, 20]))]
        try:
            table = days(*(f"{day:{spelling}}" for day in season))
        except BadInput as error:
            assert "--date-order" in str(error)  # noqa: PT017
        else:
            assert column(table, "date") == season
            read_right += 1
    assert read_right > 0 or spelling == "%y-%m-%d"


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2025-04-13T12:30:00Z",
            "2025-04-13T14:30:00+02:00",
            "2025-04-13 08:30-0400",
            "2025-04-13 18:00 +05:30",
        ),
        *("2025-04-13 14:30", "2025-04-13T14:30:00.000", "4/13/2025 2:30 PM", "13/04/2025, 2:30:00 p.m."),
        *("13.04.2025 14.30", "2025-04-13 12:30 UTC", "2025-04-13 14:30 CEST", "2025-04-13 14:30:00+02"),
        *(
            "1744547400",
            "1744547400000",
            "45760.6041666667",
            "45760,6041666667",
            "20250413T143000",
            "202504131430",
        ),
    ],
)
def test_a_time_is_read_in_any_spelling(cell):
    assert column(log(cell), "measured_at") == [utc(2025, 4, 13, 12, 30)]


def test_the_ends_of_the_day_are_where_they_belong():
    table = log(
        "2025-04-13 12:05 AM", "2025-04-13 12:05 PM", "2025-04-13 24:00", "2025-04-15", heading="Time (UTC)"
    )
    assert column(table, "measured_at") == [
        utc(2025, 4, 13, 0, 5),
        utc(2025, 4, 13, 12, 5),
        utc(2025, 4, 14),
        utc(2025, 4, 15),
    ]


@pytest.mark.parametrize("clock", ["24:01", "10:60", "13:00 PM", "10:00 PST", "10:00+25:00"])
def test_a_clock_that_cannot_be_placed_is_a_bad_row(clock):
    assert [error.row for error in log("2025-04-13T09:00:00Z", f"2025-04-13T{clock}").errors] == [3]


def test_an_offset_in_the_header_or_a_title_outranks_the_site_but_not_the_cell():
    table = log("2025-04-13 10:00", "2025-04-13 10:00Z", heading="Date Time, GMT-04:00")
    assert column(table, "measured_at") == [utc(2025, 4, 13, 14), utc(2025, 4, 13, 10)]
    titled = read_log("Time zone: UTC+1\nTime,Temp\n2025-04-13 10:00,20")
    assert column(titled, "measured_at") == [utc(2025, 4, 13, 9)]


@pytest.mark.parametrize(
    ("zone", "hour"), [("CEST", 8), ("CET/CEST", 8), ("America/New_York", 14), ("GMT", 10)]
)
def test_a_zone_named_in_the_header_is_obeyed(zone, hour):
    assert column(log("2025-04-13 10:00", heading=f"Date-Time ({zone})"), "measured_at") == [
        utc(2025, 4, 13, hour)
    ]


@pytest.mark.parametrize("zone", ["CET", "EDT", "GMT/BST"])
def test_a_zone_that_the_site_was_not_on_needs_its_offset(zone):
    heading = f"Time ({zone})"
    with pytest.raises(BadInput, match="site was on CEST"):
        log("2025-04-13 10:00", heading=heading)
    table = log("2025-04-13 10:00", heading=heading, columns={"measured_at": f"{heading} (GMT+1)"})
    assert column(table, "measured_at") == [utc(2025, 4, 13, 9)]


def test_a_time_without_offset_or_site_is_a_bad_row():
    assert "no offset" in log("2025-04-13 10:00", timezone=None).errors[0].detail


def test_a_log_of_dates_alone_is_refused():
    with pytest.raises(BadInput, match="no times of day"):
        log("2025-04-13", heading="Date")


def test_a_workbooks_dates_and_clocks_are_joined_to_the_second():
    apart = [["Date", "Time", "Temp"], [date(2025, 4, 13), time(1, 10), 20], [date(2025, 4, 14), time(0), 20]]
    assert column(read_log(workbook(A=apart)), "measured_at") == [
        utc(2025, 4, 12, 23, 10),
        utc(2025, 4, 13, 22),
    ]
    whole = [["Time", "Temp"], [datetime(2025, 4, 13, 1, 9, 59, 990_000), 20]]  # noqa: DTZ001
    assert column(read_log(workbook(A=whole)), "measured_at") == [utc(2025, 4, 12, 23, 10)]


AUTUMN = [utc(2025, 10, 25, 23) + timedelta(minutes=20 * n) for n in range(12)]


def wall(moment):
    return f"{moment.astimezone(AMSTERDAM):%Y-%m-%d %H:%M}"


@pytest.mark.parametrize(
    "moments",
    [
        AUTUMN,
        AUTUMN[::-1],
        AUTUMN[::3],
        sorted(AUTUMN, key=wall),
        AUTUMN[:5],
        AUTUMN[7:],
        AUTUMN[:4] + AUTUMN[6:],
    ],
    ids=[
        "in order",
        "newest first",
        "hourly",
        "sorted by the clock",
        "ends there",
        "starts there",
        "with a gap",
    ],
)
def test_the_repeated_hour_is_told_apart_by_the_order_of_rows(moments):
    assert column(log(*map(wall, moments)), "measured_at") == moments


def test_each_sensor_goes_through_the_repeated_hour_on_its_own():
    rows = [f"{sensor},{wall(moment)},20" for moment in AUTUMN for sensor in "ab"]
    table = read_log("sensor_id,time,temp\n" + "\n".join(rows))
    assert column(table, "measured_at") == [moment for moment in AUTUMN for _ in "ab"]


def test_a_time_in_the_skipped_hour_is_a_bad_row():
    table = log("2025-03-30 01:30", "2025-03-30 02:30", "2025-03-30 03:30")
    assert table.rows["measured_at"].to_list() == [utc(2025, 3, 30, 0, 30), utc(2025, 3, 30, 1, 30)]
    assert "does not exist in Europe/Amsterdam" in table.errors[0].detail
