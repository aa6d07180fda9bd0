"""The examples in the manual run as they are printed."""

import doctest
import re
import shlex

import pytest
from support import ROOT, command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
# Which witness the search finds can depend on the platform's floating point.
WITNESS = re.compile(r"^( +)at .*\n +LHS .*\n", re.MULTILINE)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if re.search("```(console|pycon)", p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, file, body in BLOCK.findall(page.read_text("utf-8")):
        if file:
            (tmp_path / file).write_text(body, "utf-8")
        elif language == "console":
            line, _, expected = body.partition("\n")
            expected = WITNESS.sub(r"\1at ...\n\1LHS ...\n", expected)
            done = command(*shlex.split(line)[2:], cwd=tmp_path)
            assert doctest.OutputChecker().check_output(
                expected, done.stdout + done.stderr, doctest.ELLIPSIS
            ), done.stdout
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(body, names, page.name, str(page), 0)
            assert (
                not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, clear_globs=False).failed
            )
            names = example.globs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", re.sub("`.*?`", "", BLOCK.sub("", page.read_text("utf-8"))))
    assert [target for target in targets if not (page.parent / target).exists()] == []
