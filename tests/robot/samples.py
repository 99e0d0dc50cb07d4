from datetime import UTC, datetime, timedelta

import numpy as np

NOON = datetime(2025, 4, 19, 12, tzinfo=UTC)
TOKEN = "tc_secret-token"


def flat(depth, shape=(48, 64)):
    return np.full(shape, depth, np.uint16)


def add_frame(spool, tray_id="T1", **labels):
    spool.add_frame(flat(1000), **{"tray_id": tray_id, "camera_id": "c1", "taken_at": NOON, **labels})


def reading(second=0, **fields):
    return {"sensor_id": "r1", "measured_at": NOON + timedelta(seconds=second), "temp_c": 20, **fields}
