from contextlib import closing

from app.forecasts.models import insert_model
from tests.model.crops import day
from tests.processes import Traycast


def test_models_are_listed_with_their_errors_and_one_can_be_pinned(store, tmp_path):
    first = {"height_mae_cm": 0.314, "anchor_height_mae_cm": 0.5}
    second = {"mass_mae_g": 1097.32, "new_mass_mae_g": 99.0, "current_mass_mae_g": 120.0}
    with store.engine.begin() as db:
        for week, scores in enumerate((first, second)):
            fields = {"method": "default", "harvests_known": 40, "weights": b"", "reason": "it passed"}
            insert_model(db, as_of=day(7 * week), scores=scores, accepted=True, **fields)
    with closing(Traycast(tmp_path)) as traycast:
        traycast.environment |= store.settings.as_environment()
        traycast.run("models", "pin", 1)
        assert "there is no model 3" in traycast.run("models", "pin", 3, check=False).stderr
        lines = [" ".join(line.split()) for line in traycast.run("models").stdout.splitlines()]
    assert lines[1:] == [
        "1 2025-03-01 serving, pinned 40 0.31 cm 0.50 cm it passed",
        "2 2025-03-08 accepted 40 1,097.3 g it passed (new 99.0 g; current 120.0 g)",
    ]
