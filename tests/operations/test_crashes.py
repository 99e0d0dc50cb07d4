from bench.crashes import run_trial


def test_nothing_acknowledged_is_lost_or_doubled_by_kills_and_a_crashing_frame_is_refused_alone():
    trial = run_trial(frames=150, readings=40_000, kills=2)
    assert trial.kills == {"api": 2, "worker": 2, "postgres": 2}
    assert trial.retries > 0
    assert trial.faults == []
    assert (trial.readings, trial.frames) == (40_000, {"measured": 150, "refused": 1})
