"""The manual lists the files that a replay loads, no more and no fewer."""

import re
import subprocess
import sys

import pytest
from support import CASES, ROOT

import verify
from verify.check.methods import by_proof
from verify.effort import Effort
from verify.kernel.certificate import replay

PACKAGE = ROOT / "verify"
REPLAY = """
import runpy, sys
try:
    runpy.run_module("verify.kernel", run_name="__main__")
except SystemExit as status:
    assert status.code == 0
print(*[module.__file__ for name, module in sys.modules.items() if name.startswith("verify.")], sep="\\n")
"""
RECURRENCE = """real q
integer n
assume h: 0 < q < 1 and n >= 0
let a[0] = 1
let a[t+1] = q*a[t]
claim c: a[n] <= 1 and (q + 1)^2/(q^2 - 1) < 0"""
RUN = "real p\nassume h: 0 <= p <= 1\ndraw Z ~ coin(p)\nclaim c: E((Z - p)^2) <= 1/4"
ROWS = ["Every certificate", "A step that rests on z3", "A `combination` step", "A worst case"]
RATE = "integer T\nassume h: T >= 1\nclaim c: 3/T + 5/T^2 <= O(1/T)"


def listed(row):
    """The files of one row of the table, and the lines that it says they have."""
    page = (ROOT / "docs/verdicts.md").read_text("utf-8")
    names, lines = re.search(rf"^\| {row} \|(.*)\| ([\d,]+) \|$", page, re.MULTILINE).groups()
    patterns = [name + "*.py" * name.endswith("/") for name in re.findall("`(.*?)`", names)]
    files = {path for pattern in patterns for path in PACKAGE.glob(pattern) if path.name != "__init__.py"}
    return files, int(lines.replace(",", ""))


def loaded(*certificates):
    line = [sys.executable, "-c", REPLAY, *certificates]
    output = subprocess.run(line, cwd=ROOT, capture_output=True, text=True, check=True).stdout.splitlines()
    files = {(ROOT / name).resolve() for name in output[len(certificates) :]}
    return {path for path in files if path.name != "__init__.py"} | {PACKAGE / "kernel/__main__.py"}


def saved(source, path):
    path.write_text(by_proof(verify.parse(source).statement.focused("c"), 0, Effort(10**7)).certificate)
    return path


def test_the_list_is_what_is_loaded(tmp_path):
    every, z3, combination, worst = (listed(row)[0] for row in ROWS)
    plain, rate = saved(RECURRENCE, tmp_path / "plain.json"), saved(RATE, tmp_path / "rate.json")
    assert loaded(plain) == every
    (run := tmp_path / "run.json").write_text(verify.parse(RUN).check()["c"].certificate)
    assert loaded(plain, run) == every | combination
    assert loaded(plain, rate) == every | z3
    assert loaded(plain, rate, *CASES.glob("stored/certificates/*.json")) == every | z3 | worst


@pytest.mark.parametrize("row", ROWS)
def test_the_size_is_about_what_the_list_says(row):
    files, lines = listed(row)
    assert sum(len(path.read_text("utf-8").splitlines()) for path in files) == pytest.approx(lines, rel=0.03)


def test_a_claim_that_evaluation_proves_for_all_values_has_a_certificate_too():
    result = verify.parse("real x\nclaim c: 1 < 2 or x > 0").check()["c"]
    assert (result.verdict, replay(result.certificate).verdict) == ("proved", "proved")
