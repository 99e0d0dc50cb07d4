import random
from datetime import date

import polars as pl

from ingest.columns import ORDERS, READINGS
from ingest.tables.schema import schema
from ingest.tables.writer import write_csv
from tests.ingest.tables.files import read, utc


def test_text_that_a_spreadsheet_would_run_is_kept_text_and_numbers_are_not_touched():
    rows = pl.DataFrame(
        {
            "name": ["=1+1", "@a", "Oak", None],
            "x": [-1.5, 2.0, None, 0.1],
            "notes": [["+a", "b"], [], None, None],
        }
    )
    assert write_csv(rows) == b"name,x,notes\n'=1+1,-1.5,'+a; b\n'@a,2.0,\"\"\nOak,,\n,0.1,\n"


def test_times_are_written_with_their_offset_and_read_back():
    row = {"sensor_id": "a", "measured_at": utc(2025, 4, 2, 10, 0, 0, 250_000), "temp_c": 20.125}
    rows = pl.DataFrame([row], schema=schema(READINGS))
    assert b"2025-04-02T10:00:00.250+00:00" in write_csv(rows)
    assert read(write_csv(rows), READINGS).rows.drop("row").equals(rows)


def test_any_text_is_read_back_as_it_was_written():
    chance = random.Random(5)
    texts = ["".join(chance.choices("=+-@'\",;|#aé7", k=chance.randint(1, 5))) for _ in range(500)]
    texts += ['="007"', "NA", "Total"]
    rows = pl.DataFrame(
        [(text, date(2025, 4, 2), text, 1.25, f"{text}\n{text}") for text in texts],
        schema=schema(ORDERS),
        orient="row",
    )
    assert read(write_csv(rows), ORDERS).rows.drop("row").rows() == rows.rows()
