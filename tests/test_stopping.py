"""Work that hangs, swells or fails costs only its own method, on every platform and in every host."""

import errno
import json
import math
import os
import signal
import subprocess
import sys
from textwrap import dedent

import mishaps
import psutil
import pytest
from support import ROOT, command, results

import verify
from verify import limits, processes
from verify.check import claim, methods, workers
from verify.check.tasks import Outcome, Task, supervise
from verify.report.documents import render
from verify.results import is_broken_off

FACTS = """
real a
claim true: a^2 >= 0
claim false: a^2 > a
claim closed: 1 < 2
"""


def script(folder, source, *arguments, **details):
    (folder / "script.py").write_text(dedent(source))
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    line = [sys.executable, "script.py", *arguments]
    return subprocess.run(line, cwd=folder, env=environment, text=True, capture_output=True, **details)


@pytest.mark.parametrize(
    ("function", "seconds", "outcome"),
    [
        (mishaps.hang, 0.2, Outcome(cuts={"time"})),
        (mishaps.spin, 0.2, Outcome(cuts={"time"})),
        (mishaps.swell, 60, Outcome(cuts={"memory"})),
        (mishaps.die, 60, Outcome(failure="its process died 3 times")),
        (mishaps.chatter, 60, Outcome("quiet")),
    ],
)
def test_how_a_task_can_end(function, seconds, outcome):
    assert supervise(Task(function, (), 10), seconds, memory=5e8) == outcome
    assert supervise(Task(mishaps.spend, (9,), 10), 60, 5e8) == Outcome("done")
    assert supervise(Task(mishaps.spend, (11,), 10), 60, 5e8) == Outcome(cuts={"work"})


def test_a_stopped_child_is_gone():
    with processes.borrowed("flint") as child, pytest.raises(processes.Stopped):
        child.call(mishaps.spin, seconds=0.3, memory=1e9)
    assert not psutil.pid_exists(child.pid)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_method_that_fails_costs_only_itself(monkeypatch, jobs):
    monkeypatch.setattr(methods, "by_proof", mishaps.fail)
    checked = verify.parse(FACTS).check(jobs=jobs, effort=0.05)
    assert [result.verdict for result in checked.results] == ["open", "refuted", "proved"]
    assert [is_broken_off(result) for result in checked.results] == [True, False, False]
    (setback,) = checked["false"].setbacks
    assert (setback.doing, setback.cause) == ("proving", "failure")
    assert setback.error.startswith("ZeroDivisionError")
    assert "ZeroDivisionError" in checked._repr_html_()


@pytest.mark.parametrize(("alone", "children"), [(math.inf, 1), (-1, 2)])
def test_a_second_process_starts_only_for_work_that_lasts(monkeypatch, alone, children):
    started, start = [], processes.Child.__init__
    monkeypatch.setattr(processes.Child, "__init__", lambda *own: started.append(start(*own)))
    monkeypatch.setattr(workers, "_ONE_CORE_SECONDS", alone)
    processes.retire()
    verify.parse("claim a: 1 < 2\nclaim b: 2 < 3").check(jobs=2)
    assert len(started) == children


def test_a_plan_that_fails_costs_only_its_claim(monkeypatch):
    monkeypatch.setattr(claim, "_prove", mishaps.fail)
    checked = verify.parse(FACTS).check()
    assert [result.verdict for result in checked.results] == ["open", "open", "proved"]
    assert is_broken_off(checked["true"])


def test_a_method_that_hangs_leaves_time_to_the_others(monkeypatch):
    monkeypatch.setattr(methods, "as_instance", mishaps.spin)
    result = verify.parse(FACTS).check("true", budget=8)["true"]
    assert (result.verdict, result.complete, result.setbacks[0].cause) == ("proved", False, "time")


def test_time_and_memory_are_limited_by_default(monkeypatch):
    monkeypatch.setattr(methods, "as_instance", mishaps.swell)
    assert verify.parse("claim c: 1 < 2").check(memory=0.4)["c"].setbacks[0].cause == "memory"
    monkeypatch.setattr(methods, "as_instance", mishaps.spin)
    monkeypatch.setattr(limits, "SECONDS", 0.3)
    result = verify.parse("claim c: 1 < 2").check()["c"]
    assert (result.verdict, result.complete, is_broken_off(result)) == ("open", False, False)


def test_a_limit_on_work_is_reported(tmp_path):
    source = "draw P ~ permutation(40)\nclaim c: E(abs(sum(s*P[s] for s in 0..39) - 9)) > 0\nclaim e: 1 < 2"
    found = results(command("check", "-", "--json", cwd=tmp_path, stdin=source))
    assert [(r["verdict"], r["complete"], r["satisfiable"]) for r in found] == [
        ("open", False, True),
        ("proved", True, True),
    ]


@pytest.mark.parametrize(("mishap", "said"), [("fail", "an internal error"), ("hang", "the time ran out")])
def test_a_report_whose_figures_go_wrong_is_written_without_them(monkeypatch, tmp_path, mishap, said):
    call = processes.Child.call

    def diverted(child, function, *arguments, **limits):
        return call(child, getattr(mishaps, mishap) if function is render else function, *arguments, **limits)

    monkeypatch.setattr(processes.Child, "call", diverted)
    monkeypatch.setattr(limits, "SECONDS", 3)
    verify.parse("claim c: 2 < 1", name="a").check(out=tmp_path, budget=60)
    assert said in (tmp_path / "a.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("patch", "options"),
    [
        ("methods.by_proof = mishaps.fail", []),
        ("methods.by_proof = mishaps.fail", ["--strict"]),
        ("api.with_settings = mishaps.fail", []),
    ],
)
def test_an_internal_error_has_its_own_exit_status(tmp_path, patch, options):
    source = (
        f"import mishaps\nfrom verify import api, cli\nfrom verify.check import methods\n{patch}\ncli.main()"
    )
    done = script(tmp_path, source, "check", "-", "--effort", "0.05", *options, input=FACTS)
    assert done.returncode == 3
    assert "internal error" in done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a POSIX shell and /dev/full")
@pytest.mark.parametrize("arguments", ["check a.thm", "check a.thm --json", "show a.thm", "--help"])
@pytest.mark.parametrize("output", [">/dev/full", ">&-", "", ">/dev/full 2>&1"])
def test_an_output_that_fails_has_its_own_exit_status(tmp_path, arguments, output):
    (tmp_path / "a.thm").write_text("claim c: 2 < 1")
    closed, pipe = os.pipe()
    os.close(closed)
    line = f"'{sys.executable}' -m verify {arguments} {output}"
    done = subprocess.run(line, shell=True, cwd=tmp_path, stdout=pipe, stderr=subprocess.PIPE, text=True)
    os.close(pipe)
    assert done.returncode == 3
    assert done.stderr in ("", *(f"error: cannot write the output: {why}\n" for why in CAUSES))
    if "check" in arguments:
        assert json.loads((tmp_path / "reports" / "a.json").read_text())["results"][0]["verdict"] == "refuted"


CAUSES = (os.strerror(errno.ENOSPC), "the stream is closed")
CHECK = f"""
import verify
def verdicts():
    return [result.verdict for result in verify.parse({FACTS!r}).check(jobs=2).results]
"""


@pytest.mark.parametrize(
    "host",
    [
        # No guard around the main code, and nothing that Windows lacks.
        "import multiprocessing, os, signal\nmultiprocessing.set_start_method('spawn')\n"
        "for name in ('fork', 'forkpty', 'killpg'): vars(os).pop(name, 0)\nvars(signal).pop('SIGKILL', 0)\n"
        "print(verdicts())",
        "import signal\nsignal.signal(getattr(signal, 'SIGCHLD', signal.SIGTERM), signal.SIG_IGN)\nprint(verdicts())",
        "from concurrent.futures import ThreadPoolExecutor as T\n"
        "(found,) = {str(f.result()) for f in [T().submit(verdicts) for _ in range(2)]}\nprint(found)",
        *(
            "import multiprocessing\nif __name__ == '__main__':\n    verdicts()\n"
            f"    with multiprocessing.get_context({method!r}).Pool(1) as pool: print(pool.apply(verdicts))"
            for method in ["spawn", "fork"][: 1 + hasattr(os, "fork")]
        ),
    ],
    ids=lambda host: host[-30:],
)
def test_any_host(tmp_path, host):
    done = script(tmp_path, CHECK + host)
    assert (done.stdout, done.stderr) == ("['proved', 'refuted', 'proved']\n", "")


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.parametrize("mishap", ["hang", "spin"])
def test_a_child_does_not_outlive_a_parent_that_is_killed(tmp_path, mishap):
    source = f"""
        import os, signal, threading, mishaps
        from verify import processes
        with processes.borrowed("flint") as child:
            print(child.call(os.getpid, seconds=60, memory=1e9), flush=True)
            threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGKILL]).start()
            child.call(mishaps.{mishap}, seconds={1 if mishap == "spin" else 600}, memory=1e9)
    """
    done = script(tmp_path, source)
    assert done.returncode == -signal.SIGKILL
    assert any(has_ended(int(done.stdout)) for _ in range(150))


def has_ended(pid):
    try:
        psutil.Process(pid).wait(timeout=0.2)
        return True
    except psutil.TimeoutExpired:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
