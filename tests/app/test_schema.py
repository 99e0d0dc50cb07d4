from datetime import UTC, datetime

import pytest
from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import text

from app.db.migrate import REVISION, alembic_config, migrate
from app.db.partitions import add_partitions
from app.errors import Conflict
from app.readings.tables import readings


def test_the_migrations_build_the_tables_that_the_code_describes(store):
    add_partitions(store.engine, readings, [datetime(2025, 4, 1, tzinfo=UTC)])
    with store.engine.connect() as db:
        command.check(alembic_config(db))
        assert ScriptDirectory.from_config(alembic_config(db)).get_current_head() == REVISION


def test_a_newer_schema_is_refused(store):
    with store.engine.begin() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9000'"))
    with pytest.raises(Conflict, match="upgrade Traycast"):
        migrate(store.engine)
