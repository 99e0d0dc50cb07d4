import pytest

from tests.robot.stand_in import serve
from traycast_robot.spool import Spool


@pytest.fixture
def stand_in():
    with serve() as running:
        yield running


@pytest.fixture
def spool(tmp_path):
    return Spool(tmp_path / "spool")
