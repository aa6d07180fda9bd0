"""The command line, run as a user runs it."""

import json
import subprocess
import sys
import zipfile
from fractions import Fraction

import pytest
from support import CASES, ROOT, command, results

QUADRATIC = CASES / "instances" / "quadratic.thm"


def test_exact_values_as_json(tmp_path):
    done = command("check", QUADRATIC, "--claim", "bound", "--exact", "--json", cwd=tmp_path)
    (result,) = results(done)
    assert (done.returncode, result["verdict"], result["witness"], result["worst"]) == (
        0,
        "proved",
        None,
        None,
    )
    assert result["lhs"] == ["391089429960148691590385/167721986452862870805888"] * 2
    assert result["rhs"] == ["23967705849223/125266135257"] * 2
    assert {path.name for path in (tmp_path / "reports").iterdir()} == {
        f"quadratic.{end}" for end in ("md", "html", "json")
    }


@pytest.mark.parametrize(("digits", "option"), [(9, []), (28, ["--digits", "28"])])
def test_settings_and_digits(tmp_path, digits, option):
    sizes = [word for setting in ("N=5", "S = 2", "K=3", "T=20") for word in ("--set", setting)]
    (result,) = results(
        command("check", QUADRATIC, "--claim", "bound", *sizes, *option, "--json", cwd=tmp_path)
    )
    low, high = map(Fraction, result["lhs"])
    reference = Fraction("0.464750412224929490206436491789")
    assert low - Fraction(1, 10**30) <= reference <= high + Fraction(1, 10**30)
    assert 0 <= high - low < reference / 10**digits


def test_the_sides_are_given_finely_enough_for_the_verdict(tmp_path):
    (result,) = results(
        command("check", "-", "--json", cwd=tmp_path, stdin="claim c: exp(2^(-100)) <= 1 + 2^(-100)")
    )
    assert result["verdict"] == "refuted"
    assert Fraction(result["lhs"][0]) > Fraction(result["rhs"][1])


def test_an_inadmissible_instance_names_its_hypothesis(tmp_path):
    done = command("check", CASES / "instances" / "inadmissible", "--json", cwd=tmp_path)
    assert done.returncode == 0
    assert {(r["verdict"], *r["hypotheses"]) for r in results(done)} == {("vacuous", "smoothness")}


@pytest.mark.parametrize(
    ("source", "options", "status"),
    [
        ("claim c: 1 < 2", [], 0),
        ("claim c: 2 < 1", [], 1),
        ("claim c: 1/0 < 1", [], 1),
        ("assume h: 2 < 1\nclaim c: 1 < 2", [], 1),
        ("claim c: 2 < 1\nexpect c refuted", [], 0),
        ("claim c: 1 < 2\nexpect c refuted", [], 1),
        ("real a\nlet a = 2\nclaim c: a < 1\nexpect c refuted", ["--set", "a=3"], 1),
        ("draw P ~ permutation(40)\nclaim c: E(abs(sum(s*P[s] for s in 0..39) - 9)) > 0", [], 0),
        ("draw P ~ permutation(40)\nclaim c: E(abs(sum(s*P[s] for s in 0..39) - 9)) > 0", ["--strict"], 1),
    ],
)
def test_exit_status(tmp_path, source, options, status):
    assert command("check", "-", *options, cwd=tmp_path, stdin=source).returncode == status


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "bad.thm"], "bad.thm:2:14: unknown name `y`"),
        (["check", "scafold"], "did you mean `scaffold`?"),
        (["check", "scaffold/run"], "no claim to check"),
        (["check", "scaffold", "--claim", "bounds"], "did you mean `bound`?"),
        (["check", "scaffold", "--set", "h=1"], "only a declared symbol"),
        (["check", "scaffold", "--set", "N"], "NAME=VALUE"),
        (["check", "scaffold", "--exact", "--digits", "5"], "not both"),
        (["check", "scaffold", "--budget", "0"], "positive"),
        (["check", "scaffold", "--jobs", "0"], "jobs"),
        (["check", "good.thm", "--out", "bad.thm"], "cannot write"),
        (["check", "missing.json"], "missing.json"),
        (["show", "bad.thm"], "unknown name"),
    ],
)
def test_bad_input(tmp_path, arguments, message):
    (tmp_path / "bad.thm").write_text("real x\nclaim c: x < y")
    (tmp_path / "good.thm").write_text("claim c: 1 < 2")
    done = command(*arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_folder_skips_parts_without_claims_and_its_own_reports(tmp_path):
    (tmp_path / "part.thm").write_text("let b = a + 1")
    (tmp_path / "mon théorème.thm").write_text('use "part"\nlet a = 1\nclaim c: b < 2')
    for _ in range(2):
        (result,) = results(command("check", ".", "--json", cwd=tmp_path))
        assert (result["statement"], result["verdict"]) == ("mon théorème", "refuted")
    assert (tmp_path / result["witness"]).is_file()


def test_a_file_that_a_person_wrote_or_changed_is_kept(tmp_path):
    (tmp_path / "a.thm").write_text("claim c: 1 < 2")
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports" / "a.md").write_text("my notes")
    command("check", "a.thm", cwd=tmp_path)
    page = tmp_path / "reports" / "a.html"
    page.write_text(edited := page.read_text(encoding="utf-8") + "my remark", encoding="utf-8")
    command("check", "a.thm", cwd=tmp_path)
    assert (tmp_path / "reports" / "a.md").read_text() == "my notes"
    assert page.read_text(encoding="utf-8") == edited
    assert {p.name for p in (tmp_path / "reports").iterdir()} == {
        "a.md",
        "a-2.md",
        "a.html",
        "a-2.html",
        "a.json",
    }
    assert json.loads((tmp_path / "reports" / "a.json").read_text())["format"] == 1


def test_a_title_stays_text_in_the_terminal(tmp_path):
    source = 'title "[bold]x[/bold] \x1b[2J"\nclaim c: 1 < 2'
    for name in ("check", "show"):
        shown = command(name, "-", cwd=tmp_path, stdin=source).stdout
        assert "[bold]x[/bold]" in shown
        assert "\x1b" not in shown


def test_show(tmp_path):
    assert "scaffold/convex" in command("show", cwd=tmp_path).stdout
    shown = command("show", "scaffold/nonconvex", cwd=tmp_path).stdout
    assert "assume step: h <= (S/N)^(2/3)/(24*beta)" in shown
    assert "for each k: U[k,i], then for each r (for each k: G[r,k,i], then B[r])" in shown


def test_show_loses_nothing_in_an_ascii_locale(monkeypatch, tmp_path):
    source = 'title "Łojasiewicz ≤"\nreal η, μ\nclaim c: η^2 + μ^2 >= 0'
    usual = command("show", "-", cwd=tmp_path, stdin=source).stdout
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    assert command("show", "-", cwd=tmp_path, stdin=source).stdout == usual
    assert "Łojasiewicz ≤" in usual


def test_help_imports_nothing_heavy():
    probe = (
        "import sys, verify.cli; print(sorted({'sympy', 'numpy', 'flint', 'z3', 'lark'} & set(sys.modules)))"
    )
    assert (
        subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout
        == "[]\n"
    )


def test_a_built_wheel_carries_the_statements(tmp_path):
    from hatchling.builders.wheel import WheelBuilder

    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        assert {name.split("/")[0] for name in archive.namelist() if ".dist-info" not in name} == {
            "verify",
            "pytest_boundcheck.py",
        }
        archive.extractall(tmp_path / "site")
    # Run from the unpacked wheel, which comes first on the path.
    shown = command("show", "scaffold/convex", "--set", "N=x", cwd=tmp_path / "site")
    assert "unknown name `x`" in shown.stderr
    (tmp_path / "site" / "verify" / "statements" / "scaffold" / "convex.thm").unlink()
    assert (
        "no file, folder or bundled statement"
        in command("show", "scaffold/convex", cwd=tmp_path / "site").stderr
    )
