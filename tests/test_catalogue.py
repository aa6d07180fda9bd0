"""The catalogue: each true statement is proved from its own lemmas, and the manual lists them all."""

import re

import pytest
from support import ROOT, proof

from verify.language.load import load

STATEMENTS = {path.stem: load(path) for path in sorted((ROOT / "statements" / "catalogue").glob("*.thm"))}
VERDICTS = {name: statement.expected["bound"] for name, statement in STATEMENTS.items()}
# test_chains.py proves these, and replays their certificates.
ELSEWHERE = {"gradient_descent", "nesterov", "sgd"}
TRUE = [name for name, verdict in VERDICTS.items() if verdict == "proved" and name not in ELSEWHERE]


@pytest.mark.parametrize("name", TRUE)
def test_a_true_statement_is_proved(name):
    result = proof(STATEMENTS[name], "bound")
    assert result.verdict == "proved", result.gap


def test_the_manual_lists_each_statement_with_its_verdict():
    page = (ROOT / "docs" / "catalogue.md").read_text("utf-8")
    section = page.partition("\n## Catalogue\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \|.*\| `(\w+)` \|$", section, re.MULTILINE)
    assert sorted(rows) == sorted(VERDICTS.items())
