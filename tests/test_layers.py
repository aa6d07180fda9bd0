"""Imports run one way."""

import ast

from support import ROOT

LAYERS = [
    "errors limits",
    "vocabulary",
    "effort options files processes smt streams",
    "language",
    "graph targets",
    "calculus",
    "engines",
    "instance",
    "prover search worstcase results values",
    "check",
    "report",
    "api",
    "cli pytest_plugin",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def imported(path):
    """The parts of the package that a module needs in order to load."""
    for node in ast.parse(path.read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("verify"):
            names = node.module.split(".")[1:2] or [alias.name for alias in node.names]
            yield from (name for name in names if name in LEVEL)


def test_no_part_imports_one_above_it():
    upward = []
    for path in (ROOT / "verify").rglob("*.py"):
        part = path.relative_to(ROOT / "verify").parts[0].removesuffix(".py")
        if not part.startswith("__"):
            upward += [(path.name, other) for other in imported(path) if LEVEL[other] > LEVEL[part]]
    assert upward == []
