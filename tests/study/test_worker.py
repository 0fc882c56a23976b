import os
import signal

import pandas as pd
import pytest

import kitsview
from kitsview.core.context import LocalContext
from kitsview.core.errors import CancelledError, ChoiceNeededError, InputError
from kitsview.study.worker import Worker


@pytest.fixture(scope="module")
def worker():
    worker = Worker()
    yield worker
    worker.close()


def test_a_model_runs_in_another_process_and_gives_the_same_result(worker, demo):
    result = worker.run("cox", demo, {}, LocalContext())
    assert worker.pid not in (None, os.getpid())
    pd.testing.assert_frame_equal(
        result.tables["coefficients"], kitsview.run("cox", demo).tables["coefficients"]
    )


def test_a_question_comes_back_whole(worker):
    cohort = kitsview.open_cohort(pd.DataFrame({"time": [1, 2, 3], "status": [1, 2, 2]}))
    with pytest.raises(ChoiceNeededError) as raised:
        worker.run("kaplan-meier", cohort, {"time": "time", "event": "status"}, LocalContext())
    assert (raised.value.parameter, raised.value.options) == ("event_value", ("1", "2"))


def test_cancel_ends_the_process_and_the_next_run_works(worker, demo):
    context = LocalContext(lambda *progress: context.cancel())
    with pytest.raises(CancelledError):
        worker.run("cox", demo, {}, context)
    assert worker.pid is None
    assert worker.run("scatter", demo, {}, LocalContext()).figures


def test_a_killed_worker_is_reported(worker, demo):
    killed = []

    def kill(*progress):
        if not killed:
            killed.append(worker.pid)
            os.kill(worker.pid, signal.SIGTERM)

    with pytest.raises(InputError, match="worker process stopped"):
        worker.run("cox", demo, {}, LocalContext(kill))
