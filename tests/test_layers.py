"""Imports run one way, including those inside functions and those for types."""

import ast
from graphlib import CycleError, TopologicalSorter

import pytest
from support import ROOT

LAYERS = [
    "errors keys limits rationals",
    "vocabulary",
    "effort options files processes smt streams",
    "language algebra",
    "graph targets recheck",
    "calculus",
    "engines",
    "instance",
    "kernel",
    "tactics search worstcase results values",
    "check",
    "report",
    "api jupyter",
    "cli pytest_plugin",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((ROOT / "verify").rglob("*.py"))
}


# The only imports that may go against the order, and only under `TYPE_CHECKING`.
FOR_TYPES = {
    # The front door, which loads the API on first use, also holds the version.
    "verify": {"verify.api", "verify.results"},
    # These are handed an object of the module that calls them.
    "verify.calculus.bisection": {"verify.calculus.formula"},
    "verify.engines.descents": {"verify.engines.simulator"},
    "verify.engines.laws": {"verify.engines.formulas"},
    "verify.engines.reductions": {"verify.engines.formulas"},
    "verify.kernel.classes": {"verify.kernel.definitions"},
    "verify.kernel.solutions": {"verify.kernel.definitions"},
    "verify.language.planner": {"verify.language.statement"},
    "verify.language.sides": {"verify.language.statement"},
    # The layers above hand the vocabulary their interpreters.
    "verify.vocabulary.types": MODULES.keys(),
}


def imported(node, types=False):
    """The modules of the package that the code under `node` may import when it runs, or for `types` too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names if alias.name in MODULES)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "imports are absolute"
        for alias in node.names:
            yield from [name for name in (f"{node.module}.{alias.name}", node.module) if name in MODULES][:1]
    else:
        for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
        for child in node.orelse if for_types and not types else ast.iter_child_nodes(node):
            yield from imported(child, types)


def counted(name):
    tree = ast.parse(MODULES[name].read_text("utf-8"))
    return set(imported(tree)) | set(imported(tree, types=True)).difference(FOR_TYPES.get(name, ()))


IMPORTS = {name: counted(name) for name in MODULES}


def test_imports_inside_functions_are_seen_and_those_for_types_are_told_apart():
    source = (
        "if TYPE_CHECKING:\n import verify.cli\ndef f():\n from verify import api, Result\n import verify.smt"
    )
    assert set(imported(ast.parse(source))) == {"verify", "verify.api", "verify.smt"}
    assert set(imported(ast.parse(source), types=True)) == {
        "verify",
        "verify.api",
        "verify.cli",
        "verify.smt",
    }


def test_no_part_imports_one_above_it():
    # The package's own two files are its front door, which stands in no layer.
    level = {name: LEVEL[name.split(".")[1]] for name in MODULES.keys() - {"verify", "verify.__main__"}}
    upward = [(name, other) for name in level for other in IMPORTS[name] if level.get(other, 0) > level[name]]
    assert sorted(upward) == []


def test_no_modules_import_each_other_in_a_circle():
    try:
        TopologicalSorter(IMPORTS).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_nothing_is_keyed_by_an_address_that_a_later_object_may_get():
    trees = {name: ast.parse(path.read_text("utf-8")) for name, path in MODULES.items()}
    users = {name for name, tree in trees.items() for n in ast.walk(tree) if getattr(n, "id", "") == "id"}
    assert users == {"verify.keys"}
