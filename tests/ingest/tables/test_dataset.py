from datetime import date

import pytest

from ingest.dataset import read_dataset, write_dataset
from ingest.errors import BadInput
from ingest.tables.options import ReadOptions
from tests.ingest.tables.files import workbook
from tests.real_data import REAL_DATA, needs_real_data

HEADER = "tray_id,variety,transplanted_on,harvested_on,discarded_on,harvest_mass_g\n"
ONE = HEADER + "T1,Green Oak,2025-04-02,2025-04-25,,1800\n"


def dataset(folder, files, **options):
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_dataset(folder, ReadOptions(**options))


def test_days_may_be_absent(tmp_path):
    found = dataset(tmp_path, {"plantings.csv": ONE})
    assert (len(found.plantings), len(found.days)) == (1, 0)


def test_files_may_be_workbooks_or_named_in_another_case(tmp_path):
    days = workbook(A=[["tray_id", "date", "height_cm"], ["T1", date(2025, 4, 3), 1.5]])
    assert dataset(tmp_path, {"PLANTINGS.CSV": ONE, "Days.xlsx": days}).days["height_cm"].to_list() == [1.5]


def test_each_name_has_one_spelling_and_exact_repeats_go(tmp_path):
    plantings = ONE + "t1,green  oak,2025-04-02,2025-04-25,,1800\n t1,GREEN OAK,2025-04-25,,,\n"
    found = dataset(
        tmp_path, {"plantings.csv": plantings, "days.csv": "tray_id,date\nt1,2025-04-03\nT1,2025-04-03"}
    )
    assert found.plantings.select("row", "tray_id", "variety").rows() == [
        (2, "T1", "Green Oak"),
        (4, "T1", "Green Oak"),
    ]
    assert found.days["tray_id"].to_list() == ["T1"]
    assert "days.csv: skipped, exact repeat: 1" in found.report


def test_one_file_settles_the_date_order_of_the_other(tmp_path):
    files = {"plantings.csv": HEADER + "T1,Oak,04/02/2025", "days.csv": "tray_id,date\nT1,04/13/2025"}
    assert dataset(tmp_path, files).plantings["transplanted_on"].to_list() == [date(2025, 4, 2)]


def test_a_chosen_column_applies_to_the_table_that_has_it(tmp_path):
    files = {"plantings.csv": ONE, "days.csv": "tray_id,date,H\nT1,2025-04-03,2"}
    assert dataset(tmp_path, files, columns={"height_cm": "H"}).days["height_cm"].to_list() == [2]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"days.csv": "tray_id,date"}, "no plantings.csv"),
        ({"plantings.csv": ONE, "plantings.xlsx": b""}, "keep only the one"),
        ({"plantings.csv": HEADER + "T1,Oak,04/02/2025"}, "plantings.csv: .*--date-order"),
        ({"plantings.csv": ONE, "days.csv": "tray_id,date\nT1,never"}, "days.csv: row 2"),
        (
            {"plantings.csv": ONE + "t1,Green Oak,2025-04-02,2025-04-25,,1900"},
            "rows 2 and 3 .* differ in harvest_mass_g",
        ),
        ({"plantings.csv": HEADER + "T1,Oak,2025-04-02,2025-04-02"}, "harvested on or before"),
        ({"plantings.csv": HEADER + "T1,Oak,2025-04-02,,2025-04-01"}, "discarded before"),
        (
            {"plantings.csv": HEADER + "T1,Oak,2025-04-02,2025-04-25,2025-04-25"},
            "both harvested and discarded",
        ),
        ({"plantings.csv": HEADER + "T1,Oak,2025-04-02,,,1800"}, "no harvested_on"),
        ({"plantings.csv": ONE + "T1,Oak,2025-04-24"}, "row 2: .* next planting"),
    ],
)
def test_a_dataset_that_cannot_be_right_is_refused(tmp_path, files, cause):
    with pytest.raises(BadInput, match=cause):
        dataset(tmp_path, files)


@needs_real_data
@pytest.mark.parametrize(("name", "plantings"), [("barley", 280), ("chickpea", 2 * 1152)])
def test_a_real_trial_survives_writing_and_reading(tmp_path, name, plantings):
    trial = read_dataset(REAL_DATA / "growth" / name, ReadOptions())
    write_dataset(tmp_path, trial.plantings, trial.days)
    again = read_dataset(tmp_path, ReadOptions())
    assert len(again.plantings) == plantings
    assert again.plantings.equals(trial.plantings)
    assert again.days.equals(trial.days)
