import random

import pytest

from ingest.columns import HARVESTS, ORDERS, PLANTINGS
from ingest.errors import BadInput
from tests.ingest.tables.files import column, read, read_log, workbook


def harvests(cells, *, heading="harvest_mass_g", separator=";", cut_height=""):
    rows = [["tray_id", "harvested_on", "cut_height_cm", heading]]
    rows += [["T1", "2025-04-02", cut_height, cell] for cell in cells]
    return read("\n".join(separator.join(f'"{cell}"' for cell in row) for row in rows), HARVESTS)


def temperatures(*cells, heading="Temp"):
    return read_log(f"Time;{heading}\n" + "\n".join(f"2025-04-02 10:00;{cell}" for cell in cells))


@pytest.mark.parametrize(
    ("cells", "options", "grams"),
    [
        (["1,812", "950.5"], {}, [1812, 950.5]),
        (["1.812", "950,5"], {"separator": ","}, [1812, 950.5]),
        (["1.812,5", "1 812,5", "1\u202f812", "1'812.5"], {}, [1812.5, 1812.5, 1812, 1812.5]),
        (["1.812"], {"cut_height": "3,5"}, [1812]),
        (["1,812"], {"cut_height": "3.5", "separator": "\t"}, [1812]),
        (["1,812", "950"], {"separator": ","}, [1812, 950]),
        (["1.812", "2.31"], {"separator": ","}, [1.812, 2.31]),
        (["112.625"], {"separator": ","}, [112.625]),
        (["1,812"], {"heading": "weight (kg)"}, [1812]),
        (["1.8e3", "+12", " 7 ", "１２"], {}, [1800, 12, 7, 12]),  # noqa: RUF001
        (["2"], {"heading": "Harvest weight, lb"}, [907.18474]),
        (["16"], {"heading": "harvest_mass_oz"}, [453.59237]),
        (["1,8 kg", "950g", "1 lb", "12"], {}, [1800, 950, 453.59237, 12]),
        (["900 g", "2"], {"heading": "harvest_mass_kg"}, [900, 2000]),
        (["", "NA", "n/a", "-", "#N/A", "NaN", "null", "-9999"], {}, [None] * 8),
    ],
)
def test_masses_are_read_as_they_were_meant(cells, options, grams):
    assert column(harvests(cells, **options), "harvest_mass_g") == grams


@pytest.mark.parametrize(
    ("cells", "separator"),
    [(["1.812", "950"], ";"), (["1,812"], "\t"), (["1.812", "950"], ","), (["1,812", "2.5", "2,5"], ";")],
)
def test_a_mark_that_nothing_settles_refuses_the_file(cells, separator):
    with pytest.raises(BadInput, match=r"could be 1\.812 or 1812"):
        harvests(cells, separator=separator)


def test_three_decimals_in_an_ordinary_csv_are_decimals():
    assert column(read("order_id,due_on,variety,mass_kg\nA,2025-04-02,Oak,1.250", ORDERS), "mass_kg") == [
        1.25
    ]


def test_a_workbooks_numbers_and_typed_text_are_each_read_on_their_own():
    head = ["tray_id", "harvested_on", "cut_height_cm", "harvest_mass_g"]
    sheet = [head, ["T1", "2025-04-02", "3,5", 112.625]]
    assert column(read(workbook(A=sheet), HARVESTS), "harvest_mass_g") == [112.625]
    with pytest.raises(BadInput, match="could be"):
        read(workbook(A=[head, ["T1", "2025-04-02", 3.5, "1.812"]]), HARVESTS)


def test_a_columns_limits_settle_its_decimal_mark():
    assert column(temperatures("7,870", "12,727"), "temp_c") == [7.87, 12.727]


def test_negative_numbers_and_other_scales_are_understood():
    assert column(temperatures("−5", "(5)", "5-", "23 °F", "268.15 K"), "temp_c") == [-5] * 5


def test_a_loggers_code_for_no_reading_is_missing_in_any_unit():
    assert temperatures("-888.88", "NAN", heading="Temp F").skipped == {"no quantity": 2}


@pytest.mark.parametrize(
    ("heading", "cm"), [("cut height (mm)", 0.2), ("cut_height_in", 5.08), ("Cut height in mm", 0.2)]
)
def test_lengths_are_converted(heading, cm):
    assert column(read(f"tray_id,harvested_on,{heading}\nT1,2025-04-02,2", HARVESTS), "cut_height_cm") == [cm]


@pytest.mark.parametrize(
    "cell", ["inf", "1e999", "12 cm", "12-14", "<5", "1,2,3", "1 2", "12?", "#DIV/0!", "-1", "0x10"]
)
def test_a_cell_that_is_no_mass_is_a_bad_row(cell):
    table = harvests(["5", cell])
    assert [error.row for error in table.errors] == [3]
    assert cell in table.errors[0].detail


def test_a_cut_number_must_be_whole():
    table = read(
        "tray_id,variety,transplanted_on,cut_number\nA,B,2025-04-02,2.0\nA,B,2025-04-02,2.5", PLANTINGS
    )
    assert table.rows["cut_number"].to_list() == [2]
    assert "whole number" in table.errors[0].detail


def test_humidity_as_a_fraction_is_refused():
    with pytest.raises(BadInput, match="fractions"):
        temperatures("0.65", "0.7", heading="RH")


@pytest.mark.parametrize(
    ("thousands", "decimal"), [(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ",")]
)
def test_any_mass_survives_any_countrys_spelling(thousands, decimal):
    chance = random.Random(3)
    grams = [round(10 ** chance.uniform(-1, 5.9), chance.randrange(5)) for _ in range(300)]
    marks = str.maketrans({",": thousands, ".": decimal})
    cells = [f"{value:,}".removesuffix(".0").translate(marks) for value in grams]
    assert column(harvests(cells), "harvest_mass_g") == grams
