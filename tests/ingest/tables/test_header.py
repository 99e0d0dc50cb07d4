import pytest

from ingest.columns import DAYS, HARVESTS, PLANTINGS
from ingest.errors import BadInput
from tests.ingest.tables.files import column, read, read_log, utc

NOON = "2025-04-02 12:00"


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("Tair", "temp_c"),
        ("AirTC_Avg", "temp_c"),
        ("Air Temperature [℃]", "temp_c"),
        ("Ch: 1 - Temperature (°C)", "temp_c"),
        ("%RH", "humidity_pct"),
        ("Relative humidity (%)", "humidity_pct"),
        ("PARin", "par_umol"),
        ("PPFD (µmol m⁻² s⁻¹)", "par_umol"),
        ("LED %", "led_pct"),
    ],
)
def test_a_plain_heading_needs_no_option(heading, name):
    assert column(read_log(f"Timestamp,{heading}\n{NOON},21"), name) == [21]


def test_rival_columns_are_not_guessed_between():
    text = f"Time,Temp (LGR S/N: 1),Temperature\n{NOON},20,30"
    with pytest.raises(BadInput, match=r'could both be temp_c.*--column "temp_c=Temp \(LGR'):
        read_log(text)
    assert column(read_log(text, columns={"temp_c": "temperature"}), "temp_c") == [30]


def test_columns_with_one_name_are_chosen_by_number():
    text = f"Time,temp_c,temp_c\n{NOON},20,30"
    with pytest.raises(BadInput, match=r"\?column=temp_c=%232"):
        read_log(text, over_http=True)
    assert column(read_log(text, columns={"temp_c": "#3"}), "temp_c") == [30]


def test_our_own_name_outranks_another():
    assert column(read_log(f"Time,Temp,temp_c\n{NOON},20,30"), "temp_c") == [30]


@pytest.mark.parametrize(
    ("heading", "option"),
    [("Probe 2 (°F)", "Probe 2 (°F)"), ("Probe 2 (°F)", "probe 2"), ("Probe 2", "Probe 2 (F)")],
)
def test_a_chosen_column_takes_its_unit_from_the_header_or_the_option(heading, option):
    assert column(read_log(f"Time,{heading}\n{NOON},50", columns={"temp_c": option}), "temp_c") == [10]


def test_a_date_and_a_clock_column_can_be_chosen_together():
    table = read_log("Uur,Dag,Temp\n12:00,2025-04-02,20", columns={"measured_at": "Dag+Uur"})
    assert column(table, "measured_at") == [utc(2025, 4, 2, 10)]


@pytest.mark.parametrize("heading", ["hieght_cm", "heigt", "Height (median)", "height_px"])
def test_a_misspelt_optional_column_is_asked_about(heading):
    text = f"tray_id,date,{heading}\nT1,2025-04-02,5"
    with pytest.raises(BadInput, match="meant as height_cm"):
        read(text, DAYS)
    assert column(read(text, DAYS, columns={"height_cm": heading}), "height_cm") == [5]
    assert column(read(text, DAYS, columns={"height_cm": ""}), "height_cm") == [None]


@pytest.mark.parametrize("heading", ["T (°C)", "Celsius(°C)", "Temp outside"])
def test_the_only_temperature_of_a_log_is_not_left_out_silently(heading):
    with pytest.raises(BadInput, match="meant as temp_c"):
        read_log(f"Time,{heading},RH\n{NOON},20,50")


def test_unrelated_columns_are_ignored_and_reported():
    table = read("tray_id,variety,transplanted_on,harvested_by,notes\nT1,Oak,2025-04-02,Ann,ok", PLANTINGS)
    assert 'ignored columns: "harvested_by", "notes"' in table.report()


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("tray_id,harvsted_on\n", {}, "no column for harvested_on.*--column harvested_on=harvsted_on"),
        ("T1,2025-04-02\n", {}, 'no column for tray_id and harvested_on among "T1"'),
        ("tray_id,harvested_on\n", {"columns": {"regrows": "again"}}, 'no column "again" for regrows'),
        ("tray_id,harvested_on\n", {"columns": {"colour": "x"}}, "harvests have no column colour"),
        ("tray_id,harvested_on,yield (kg/m2)\n", {}, "cannot be turned into harvest_mass_g"),
    ],
)
def test_a_header_that_will_not_do_names_the_cause(text, options, cause):
    with pytest.raises(BadInput, match=cause):
        read(text, HARVESTS, **options)


def test_a_log_without_any_quantity_is_refused():
    with pytest.raises(BadInput, match="no column for par_umol or temp_c"):
        read_log(f"Time,CO2\n{NOON},400")


@pytest.mark.parametrize("header", ["Time,PAR (W/m²)", "Time,PAR\n,lux"])
def test_light_in_a_unit_that_has_no_factor_is_refused(header):
    with pytest.raises(BadInput, match="cannot be turned into par_umol"):
        read_log(f"{header}\n{NOON},400")


@pytest.mark.parametrize("units", ["TS,Deg F\n,Avg", ",°F", "-,[F]", ",\n,degF", ",Temp °F"])
def test_a_unit_row_is_obeyed(units):
    assert column(read_log(f"Time,Temp\n{units}\n{NOON},50"), "temp_c") == [10]
