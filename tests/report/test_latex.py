from pathlib import Path
from xml.etree import ElementTree

import pytest

from verify.language.load import load, loads
from verify.language.tree import Expr
from verify.report import latex, notebook
from verify.report.mathml import mathml

ROOT = Path(__file__).parents[2]
HEAD = "integer N\nreal a, b, c, w[i]\nvector u, v\nfunction f\nindex i < N\n"


def typeset(formula):
    return latex.formula(loads(f"{HEAD}let value = {formula}").rules["value"][0].body)


def reading(formula):
    """The characters that a reader sees, in order."""
    row = ElementTree.fromstring(f"<p>{mathml(typeset(formula)).replace('<wbr>', '')}</p>")
    return "".join("".join(row.itertext()).split())


@pytest.mark.parametrize(
    ("formula", "seen"),
    [
        ("a - (b - c)", "a−(b−c)"),
        ("a - (b + c)", "a−(b+c)"),
        ("-(a + b)", "−(a+b)"),
        ("a - -b", "a−(−b)"),
        ("a*(-b)", "a(−b)"),
        ("(a + b)*c", "(a+b)c"),
        ("(a*b)^2", "(ab)2"),
        ("(-a)^2", "(−a)2"),
        ("-a^2", "−a2"),
        ("(a^b)^c", "(ab)c"),
        ("(a/b)^2", "(ab)2"),
        ("a^(1/(b*c))", "a1/(bc)"),
        ("2*3", "2·3"),
        ("2*(1/2)", "2·12"),
        ("a*2^b", "a·2b"),
        ("sum(w[i] + a for i)", "∑i=0N−1(wi+a)"),
        ("sum(w[i] for i)*a", "(∑i=0N−1wi)a"),
        ("b*sum(w[i] for i)*a", "(b∑i=0N−1wi)a"),
        ("mean(w[i] for i)^2", "(1N∑i=0N−1wi)2"),
        ("mean(j for j in 1..N)", "1N∑j=1Nj"),
        ("mean(j for j in 2..N)", "1|{2,…,N}|∑j=2Nj"),
        ("max(w[i] for i)", "maxi<Nwi"),
        ("norm(u - v)^2", "‖u−v‖2"),
        ("dot(grad(f, u), v)", "⟨∇f(u),v⟩"),
        ("abs(a)*floor(b)", "|a|⌊b⌋"),
        ("mod(a + b, c)*a", "((a+b)modc)a"),
        ("if a < b then a else if a < c then b else c", "{aifa<bbifa<ccotherwise"),
        ("(a < b or b < c) and a > 0", "(a<borb<c)anda>0"),
        ("(a < b implies b < c) implies a > 0", "(a<b⟹b<c)⟹a>0"),
        ("all(w[i] > 0 for i) implies a > 0", "(∀i<N:wi>0)⟹a>0"),
        ("all(f(x) >= 0 for vector x)", "∀x∈ℝd:f(x)≥0"),
    ],
)
def test_a_formula_reads_as_it_was_written(formula, seen):
    assert reading(formula) == seen


@pytest.mark.parametrize(
    ("name", "indices", "written"),
    [
        ("eta_l", [], r"{\eta}_{l}"),
        ("x0", [], "x_{0}"),
        ("c0", ["i"], "c_{0;i}"),
        ("x_star", [], r"x^{\ast }"),
        ("x_bar", ["t"], r"\bar{x}_{t}"),
        ("gap", [], r"\text{gap}"),
        ("as_printed", [], r"\text{as_printed}"),
        ("frac", [], r"\text{frac}"),
    ],
)
def test_names(name, indices, written):
    assert latex.name(name, indices) == written


@pytest.mark.parametrize("name", ["_", "_a", "a__b", "a_", "é", "数据", "x_star_", r"}\href{<b>&", "a_1_bar"])
def test_any_name_gives_well_formed_mathml(name):
    square = Expr("pow", (Expr("ref", (Expr("var", name="i"),), name), Expr("var", name=name)))
    root = ElementTree.fromstring(mathml(latex.formula(square)))
    assert {element.tag for element in root.iter()} <= {
        *("math", "mrow", "mi", "mn", "mo", "mtext", "msub", "msup", "msubsup")
    }


def test_text_in_latex_is_escaped():
    assert mathml(r"\text{<b>}") == "<math><mtext>&lt;b&gt;</mtext></math>"


def test_a_long_formula_is_cut_only_between_terms():
    terms = " + ".join(["a*(b - c)"] * 8)
    assert mathml(typeset(terms)).count("<math") == 8
    assert reading(terms) == "+".join(["a(b−c)"] * 8)


@pytest.mark.parametrize("folder", ["scaffold", "catalogue"])
def test_bundled_statements_leave_no_latex_behind(folder):
    paths = sorted((ROOT / "statements" / folder).glob("*.thm"))
    assert paths
    for path in paths:
        body = notebook.statement_html(load(path)).partition("</style>")[2]
        assert "<math" in body
        assert "\\" not in body, path
