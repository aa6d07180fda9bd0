"""A Dask cluster on this machine that is empty, mismatched or lost."""

import pytest

import verify
from verify import api
from verify.check import cluster
from verify.options import Options
from verify.results import is_broken_off

pytestmark = pytest.mark.filterwarnings("ignore")
FACTS = verify.parse("real a\nclaim true: a^2 >= 0\nclaim closed: 1 < 2")


@pytest.fixture
def local(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(cluster, "_EMPTY_SECONDS", 1)
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=0, **settings) as started:
        yield started


def on_workers(local, function):
    from distributed import Client

    local.scale(1)
    with Client(local) as client:
        client.wait_for_workers(1)
        client.run(function)


def test_a_cluster_with_no_worker(local):
    with pytest.raises(verify.InputError, match="has no worker"):
        FACTS.check(scheduler=local.scheduler_address)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("import verify; verify.__version__ = '0.0.1'", "has boundcheck 0.0.1"),
        ("import sys; sys.modules['verify.check.cluster'] = None", "has no boundcheck"),
    ],
)
def test_a_worker_with_another_version_is_refused(local, change, message):
    on_workers(local, lambda: exec(change, {}))
    with pytest.raises(verify.InputError, match=message):
        FACTS.check(scheduler=local.scheduler_address)


def test_a_worker_that_joins_later_is_refused_too():
    assert "install the same" in cluster._serve("0.0.1", None, 1, 1).failure


def checked(local, mishap=lambda: None):
    def progress(doing, done, waiting=[mishap]):  # noqa: B006
        while waiting:
            waiting.pop()()

    (report,) = api.check({"facts": [FACTS]}, Options(scheduler=local.scheduler_address), progress=progress)
    true, closed = report.results
    assert is_broken_off(true)
    assert closed.verdict == "proved"
    return " ".join(setback.error for setback in true.setbacks)


def test_a_scheduler_that_closes(local):
    on_workers(local, lambda: None)
    assert "is gone" in checked(local, local.close)


def test_a_cluster_that_loses_its_workers(local):
    on_workers(local, lambda: None)
    assert "no worker left" in checked(local, lambda: local.sync(local.workers[0].close))


def test_a_task_that_kills_its_worker(local):
    change = "import mishaps, verify.check.cluster as c; c.supervise = mishaps.die"
    local.scheduler.allowed_failures = 0
    on_workers(local, lambda: exec(change, {}))
    (report,) = api.check({"facts": [FACTS]}, Options(scheduler=local.scheduler_address, effort=0.01), "true")
    assert report.results[0].setbacks[0].error.startswith("KilledWorker")
