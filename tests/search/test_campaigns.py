"""Long campaigns: the same verdicts on any workers, and nothing lost when one dies or the user interrupts."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from support import CASES, command, results, workers

import verify
from verify import api, processes
from verify.options import Options

HEAVY_BALL = CASES / "false" / "heavy_ball.thm"
DESCENT = CASES / "gradient_descent.thm"


def outcome(options, progress=None):
    theorems = [verify.load(HEAVY_BALL), verify.load(DESCENT)]
    (report,) = api.check({"both": theorems}, options, progress=progress)
    return [
        (result.verdict, result.reason, result.witness, result.ratio, result.complete)
        for result in report.results
    ]


@pytest.fixture(scope="module")
def alone():
    found = outcome(Options(effort=0.05))
    assert [verdict for verdict, *_ in found] == ["refuted", "open"]
    return found


def killing(victims):
    """A progress callback that kills one worker once the search has begun."""
    killed = []

    def progress(doing, done):
        if "searching" in doing and not killed:
            killed.append(victims()[0])
            os.kill(killed[0], signal.SIGKILL)

    return progress, killed


def test_local_workers_with_one_killed(alone):
    processes.retire()
    progress, killed = killing(lambda: [child.pid for child in workers(psutil.Process())])
    assert outcome(Options(effort=0.05, jobs=2), progress) == alone
    assert killed


@pytest.mark.filterwarnings("ignore")
def test_a_dask_cluster_with_one_worker_killed(alone):
    from distributed import Client, LocalCluster

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster:
        with Client(cluster) as client:
            pids = list(client.run(os.getpid).values())
        progress, killed = killing(lambda: pids)
        assert outcome(Options(effort=0.05, scheduler=cluster.scheduler_address), progress) == alone
    assert killed


def heed_ctrl_c():
    """A shell starts its background jobs deaf to it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_campaign_leaves_no_process_and_resumes(tmp_path, interruption):
    line = [sys.executable, "-m", "verify", "check", str(DESCENT), "--effort", "100", "--jobs", "2"]
    with subprocess.Popen(
        line, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as running:
        while not (saved := list(tmp_path.glob("reports/campaigns/*.json"))):
            assert running.poll() is None
            time.sleep(0.05)
        children = psutil.Process(running.pid).children(recursive=True)
        running.send_signal(interruption)
        assert "Traceback" not in running.communicate()[1]
    assert children
    psutil.wait_procs(children, timeout=20)
    assert not [child for child in children if child.is_running() and child.status() != psutil.STATUS_ZOMBIE]

    before = json.loads(saved[0].read_text())
    (result,) = results(command("check", DESCENT, "--resume", "--effort", "0.01", "--json", cwd=tmp_path))
    after = json.loads(saved[0].read_text())
    assert result["verdict"] == "open"
    assert after["rounds"] > before["rounds"]
    assert after["leads"][0]["score"] >= before["leads"][0]["score"]


def test_a_stored_campaign_resumes(tmp_path):
    (stored,) = (CASES / "stored" / "campaigns").iterdir()
    shutil.copytree(stored.parent, tmp_path / "campaigns")
    before = json.loads(stored.read_text("utf-8"))
    verify.load(DESCENT).check(effort=0.01, out=tmp_path, resume=True)
    after = json.loads((tmp_path / "campaigns" / stored.name).read_text("utf-8"))
    assert before["format"] == after["format"] == 1
    assert after["rounds"] > before["rounds"]
    assert any(
        new["structure"].items() >= old["structure"].items()
        and all(new[key] == old[key] for key in old.keys() - {"structure"})
        for old in before["leads"]
        for new in after["leads"]
    )


def test_a_budget_ends_the_search():
    result = verify.load(DESCENT).check(effort=100, budget=2)["bound"]
    assert (result.verdict, result.complete) == ("open", False)
