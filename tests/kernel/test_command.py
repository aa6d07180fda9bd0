"""`python -m verify.kernel`, and how little it loads."""

import json
import subprocess
import sys

import pytest
from support import CASES as STORED
from support import ROOT

from .certificates import CASES, certificate

FORMAT_1 = sorted((STORED / "stored" / "certificates").glob("*.json"))
UNTRUSTED = ("numpy", "scipy", "sympy", "mpmath", "verify.tactics", "verify.search")


def run(*paths):
    """The status, the lines of output and of errors, and the modules that were loaded."""
    line = [sys.executable, "-X", "importtime", "-m", "verify.kernel", *map(str, paths)]
    done = subprocess.run(line, cwd=ROOT, capture_output=True, encoding="utf-8", check=False)
    lines = done.stderr.splitlines()
    loaded = {line.split("|")[-1].strip() for line in lines if line.startswith("import time:")}
    assert "verify.kernel.rules" in loaded
    errors = [line for line in lines if not line.startswith("import time:")]
    return done.returncode, done.stdout.splitlines(), errors, loaded


def saved(folder, name, document):
    path = folder / f"{name}.json"
    path.write_text(json.dumps(document), encoding="utf-8")
    return path


@pytest.mark.parametrize("with_z3", [False, True])
def test_certificates_hold_without_the_prover(tmp_path, with_z3):
    names = [name for name in CASES if bool(certificate(name)["z3"]) == with_z3]
    paths = [saved(tmp_path, name, certificate(name)) for name in names]
    status, lines, errors, loaded = run(*paths)
    assert (status, errors) == (0, [])
    assert [line.split(": ")[0] for line in lines] == list(map(str, paths))
    assert {"z3's `unsat` is trusted" in line for line in lines} == {with_z3}
    assert loaded.isdisjoint(UNTRUSTED)
    assert with_z3 or loaded.isdisjoint(["z3", "verify.smt"])


def test_worst_cases_of_format_1_hold_without_a_solver():
    assert {json.loads(path.read_text("utf-8"))["format"] for path in FORMAT_1} == {1}
    status, lines, errors, loaded = run(*FORMAT_1)
    assert (status, len(lines), errors) == (0, len(FORMAT_1), [])
    assert loaded.isdisjoint([*UNTRUSTED, "z3"])


def test_each_bad_file_gets_one_line_and_the_rest_are_still_replayed(tmp_path):
    good, old = certificate("scalar"), json.loads(FORMAT_1[0].read_text("utf-8"))
    documents = {
        "verdict": good | {"verdict": "vacuous"},
        "false": good | {"statement": good["statement"].replace("<= y", "< y")},
        "unreadable": good | {"statement": "claim c: (\n\n1 <="},
        "two_lines": good | {"steps": [{"rule": "a\nb"}]},
        "list": [good],
        "old_ratio": old | {"worst": "1/1000"},
        "old_verdict": old | {"proved": not old["proved"]},
        "old_goals": old | {"goals": []},
    }
    (tmp_path / "text.json").write_text("no JSON\n")
    (tmp_path / "bytes.json").write_bytes(b"\xff\xfe\x00")
    bad = [tmp_path, *[tmp_path / f"{name}.json" for name in ("missing", "text", "bytes")]]
    bad += [saved(tmp_path, name, document) for name, document in documents.items()]
    status, lines, errors, _ = run(*bad, saved(tmp_path, "good", good))
    assert (status, len(lines)) == (2, 1)
    assert [line.split(": ")[:2] for line in errors] == [["error", str(path)] for path in bad]


def test_no_file_is_no_success():
    status, lines, (usage,), _ = run()
    assert (status, lines) == (2, [])
    assert usage.startswith("usage:")
