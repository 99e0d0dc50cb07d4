import contextlib
import io
import random
import zipfile
from datetime import date

import polars as pl
import pytest

from ingest.columns import DAYS, HARVESTS, ORDERS, PLACEMENTS, PLANTINGS, READINGS
from ingest.errors import BadInput
from ingest.tables.schema import schema
from tests.ingest.tables.files import column, read, read_log, workbook

CLEAN = "tray_id,variety,transplanted_on,cut_height_cm\n007,Mâche,2025-04-02,3.5\n1E5,NA,2025-04-13,\n"
RECORDS = [("007", "Mâche", date(2025, 4, 2), 3.5), ("1E5", "NA", date(2025, 4, 13), None)]
HEADER, FIRST, SECOND = CLEAN.splitlines()

SAVED_AGAIN = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "an end mark and padding": CLEAN.encode() + b"\x1a" + bytes(200),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "decomposed accents": CLEAN.replace("â", "a\u0302"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "titles": "Plantings, north house, spring\n\nDate:,2025-05-01\n" + CLEAN,
    "empty rows": f"\n{HEADER}\n\n{FIRST}\n,,,\n  \n{SECOND}\n\n",
    "spaces and quotes": CLEAN.replace(",", ", ").replace("Mâche", '"Mâche"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "short row": CLEAN.replace(",\n", "\n"),
    "words": f"Tray ID,VARIETY,Transplant date,Cut height (cm)\n{FIRST}\n{SECOND}",
    "unit row": f"tray,variety,transplanted,cut height\n,,,mm\n{FIRST.replace('3.5', '35')}\n{SECOND}",
    "totals and notes": CLEAN + "Total,,,3.5\n\nPrinted on 2025-05-01 at 10:00\n# end\n",
    "two files joined": f"{HEADER}\n{FIRST}\n\ufeff{HEADER}\n{SECOND}\n",
    "ids kept as text": CLEAN.replace("007", '="007"'),
    "workbook": workbook(Notes=[["See the next sheet"]], Data=[["Title"], [], HEADER.split(","), *RECORDS]),
}


@pytest.mark.parametrize("content", SAVED_AGAIN.values(), ids=SAVED_AGAIN)
def test_a_file_saved_another_way_gives_the_same_rows(content):
    table = read(content, PLANTINGS)
    assert table.errors == []
    assert table.rows.select(HEADER.split(",")).rows() == RECORDS


@pytest.mark.parametrize(
    "layout", [PLANTINGS, DAYS, HARVESTS, PLACEMENTS, ORDERS, READINGS], ids=lambda x: x.name
)
@pytest.mark.parametrize("below", ["", "\n,\n,"])
def test_a_header_alone_gives_no_rows_of_the_right_types(layout, below):
    table = read(",".join(layout.columns) + below, layout)
    assert table.rows.is_empty()
    assert table.errors == []
    assert dict(table.rows.schema) == {"row": pl.Int64, **schema(layout)}


@pytest.mark.parametrize(
    ("variety", "encoding"),
    [
        *(
            (name, "cp1252")
            for name in ("Feuille de chêne", "Grünkohl", "Cañón", "Rødbede", "Frisée", "è", "Bob\u2019s")
        ),
        *((name, code) for name in ("Maçã", "Salanova®", "Œil", "Mix – 5 €") for code in ("cp1252", "utf-8")),
        ("生菜 🥬", "utf-8"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 20_000])
def test_one_name_outside_ascii_comes_out_right(variety, encoding, plain_rows):
    text = (
        "tray_id,variety,transplanted_on\n"
        + "T2,Oak,2025-04-02\n" * plain_rows
        + f"T1,{variety},2025-04-02\n"
    )
    assert column(read(text.encode(encoding), PLANTINGS), "variety")[-1] == variety


def test_a_file_from_japanese_windows_comes_out_right():
    text = "tray_id,variety,transplanted_on\n" + "T1,サニーレタス,2025-04-02\nT2,水菜,2025-04-02\n" * 10
    assert set(column(read(text.encode("cp932"), PLANTINGS), "variety")) == {"サニーレタス", "水菜"}


def test_a_degree_sign_in_a_windows_file_is_understood():
    assert column(read_log("Time;Temp °F\n2025-04-02 10:00;68\n".encode("cp1252")), "temp_c") == [20]


def test_number_cells_of_a_workbook_become_the_ids_that_they_show():
    sheet = [
        ["tray_id", "variety", "transplanted_on"],
        [412, 7, date(2025, 4, 2)],
        [8712345678901, 1.5, 45749],
    ]
    assert read(workbook(A=sheet), PLANTINGS).rows.select("tray_id", "variety", "transplanted_on").rows() == [
        ("412", "7", date(2025, 4, 2)),
        ("8712345678901", "1.5", date(2025, 4, 2)),
    ]


def test_of_two_fitting_sheets_only_one_named_for_the_table_is_read():
    one, other = ([HEADER.split(","), record] for record in RECORDS)
    assert column(read(workbook(Old=one, Plantings=other), PLANTINGS), "tray_id") == ["1E5"]
    with pytest.raises(BadInput, match=r'"April".*"May".*both hold plantings'):
        read(workbook(April=one, May=other), PLANTINGS)


def test_bad_rows_are_named_by_number_and_the_rest_are_kept():
    table = read(
        f"Title\n{HEADER}\nT1,Oak,2025-02-30,3\n\nT2,Oak,2025-04-02,tall\nT3,,2025-04-02,3\n"
        f"T4,Oak,2025-04-02,3,5\nT5,Oak,2025-04-02,-1\nT6\n"
        f"T\x007,Oak,2025-04-02\n{'T' * 101},Oak,2025-04-02\n{FIRST}",
        PLANTINGS,
    )
    assert table.rows["row"].to_list() == [12]
    assert table.skipped == {"empty": 1}
    causes = {
        3: 'transplanted_on "2025-02-30" is not a date',
        5: 'cut_height_cm "tall" is not a number',
        6: "variety is empty",
        7: "more cells than the header",
        8: 'cut_height_cm "-1" is not from 0 to 500 cm',
        9: "variety is empty",
        10: "control character",
        11: "over 100 characters",
    }
    assert [error.row for error in table.errors] == list(causes)
    assert all(causes[row] in detail for row, detail in table.errors)
    with pytest.raises(BadInput, match=r"^row 3: .* and 5 more$"):
        table.raise_for_errors()


@pytest.mark.parametrize("row", ["Max,Oak,2025-02-30,3", "T1,Mean Green,,3", "#12,Oak,,3", "T1,Oak,soon,3"])
def test_a_bad_record_is_not_mistaken_for_a_total_or_a_note(row):
    assert [error.row for error in read(f"{HEADER}\n{row}\n{FIRST}", PLANTINGS).errors] == [2]


def test_a_stray_quote_is_text_but_an_open_one_is_refused():
    assert column(read(CLEAN.replace("NA", 'Oak 6" pot'), PLANTINGS), "variety") == ["Mâche", 'Oak 6" pot']
    with pytest.raises(BadInput, match="row 2 is never closed"):
        read(CLEAN.replace("Mâche", '"Mâche'), PLANTINGS)


def test_a_second_header_in_other_units_refuses_the_file():
    with pytest.raises(BadInput, match="second, different header"):
        read_log("Time,Temp (C)\n2025-04-02 10:00,20\nTime,Temp (F)\n2025-04-02 11:00,68\n")


@pytest.mark.parametrize(
    ("cell", "flag"), [("TRUE", True), (" Yes", True), ("0", False), ("FALSCH", False), ("n/a", None)]
)
def test_flags_are_read_in_their_usual_spellings(cell, flag):
    assert column(read(f"tray_id,harvested_on,regrows\nT1,2025-04-02,{cell}", HARVESTS), "regrows") == [flag]


def test_a_constant_fills_only_the_rows_without_a_name_of_their_own():
    table = read_log("sensor_id,time,temp\nnorth,2025-04-02 10:00,20\n,2025-04-02 10:00,21")
    assert column(table, "sensor_id") == ["north", "s1"]


def test_half_a_position_is_a_bad_row():
    [error] = read_log("time,temp,x,y\n2025-04-02 10:00,20,1,\n2025-04-02 10:01,20,1,2").errors
    assert error == (2, "has only one of x_m and y_m; give both or neither")


def test_the_report_says_how_the_file_was_read():
    table = read_log("Log\nDate;Time;Temp (°F);CO2\n13/04/2025;10:00;68,5;400\n13/04/2025;10:05;;400\n")
    assert table.report() == [
        "utf-8 text, separated by semicolons, header in row 2",
        'sensor_id: "s1" on every row',
        'measured_at: "Date" + "Time", times in Europe/Amsterdam',
        'temp_c: "Temp (°F)", °F to °C, decimal commas',
        "date order: dmy",
        'ignored columns: "CO2"',
        "rows taken: 1",
        "skipped, no quantity: 1",
    ]


def zipped(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


UNUSABLE = {
    "is empty": b" \n",
    "old .xls": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "not a whole .xlsx": workbook(A=[["x"]])[:900],
    "not an .xlsx": zipped({"content.xml": "<a/>"}),
    "unzips to over": zipped({"xl/workbook.xml": b" " * 20_000_000}),
    "nearly all empty": workbook(A={0: HEADER.split(","), 1_000_000: [None] * 500 + ["x"]}),
    "over 2,000 columns": HEADER + "," * 2_500,
    "neither text nor": b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(2_000),
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_an_unusable_file_is_refused_with_its_cause(cause):
    with pytest.raises(BadInput, match=cause):
        read(UNUSABLE[cause], PLANTINGS)


def test_more_rows_than_the_limit_are_refused():
    assert len(read(CLEAN, PLANTINGS, max_rows=2).rows) == 2
    with pytest.raises(BadInput, match="over 1 rows"):
        read(CLEAN, PLANTINGS, max_rows=1)


def test_a_damaged_file_gives_rows_or_a_message_and_never_a_crash():
    chance = random.Random(1)
    log = b'Date,Time,"Temp, F",RH %,zone\n26/10/2025,02:30 AM,"68,5",50%,a\n26/10/2025,02:30,1e1,,b\n'
    pieces = [
        b'"',
        b",",
        b";",
        b"\n",
        b"\r",
        b"\x00",
        b"\xff",
        b"-",
        b"9999999999",
        b":",
        b" ",
        "٣²".encode(),
        b"",
    ]
    tables = 0
    for _ in range(120):
        data = bytearray(log)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 2)] = chance.choice(pieces)
        with contextlib.suppress(BadInput):
            table = read_log(bytes(data))
            assert dict(table.rows.schema) == {"row": pl.Int64, **schema(READINGS)}
            assert not table.rows["measured_at"].has_nulls()
            tables += 1
    assert tables > 30
