import re
import shlex
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt
from report.reports import FALSE, OUT, SGD, TRUE, VALUES, Page, changed, checked, judged, report

from verify import __version__
from verify.language.load import loads
from verify.report import markdown, notebook, sections, wording
from verify.report.documents import render
from verify.results import CertifiedCase, Checked, CornerCase, Probe, Result, Search, SideFact

HOSTILE = (
    "<script>alert(1)</script> <img src=x onerror=y> $\\frac$ [a](http://b.c) ![i](j) *e* _u_ `c` | &lt; "
    "www.d.e ~~s~~ </details> # {x}"
)


def written(*statements):
    return markdown.write(sections.Sections(report(*statements)).document())


def as_html(source):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(source)


def test_verdicts_come_worst_first_and_say_what_they_establish():
    source = "real a\nlet a = 0\nclaim fine: a < 1\nclaim junk: 1/a > 0\nclaim wrong: a > 1\n"
    general = loads("real a\nclaim square: a^2 >= 0\nclaim hard: a < a + 1", name="general")
    results = (
        Result("general", "square", "proved", "by algebra"),
        Result("general", "hard", "open", "not proved", expected="proved"),
    )
    text = written(checked(source), Checked(general, results))
    opening = text.partition("## Verdicts")[2].partition("## sgd")[0]
    landmarks = ["False as stated", "sgd: wrong", "junk value", "sgd: junk", "finitely many", "general: hard"]
    landmarks += ["Not as expected", "A proof for all values", "square", "this instance only", "sgd: fine"]
    positions = [opening.index(words) for words in landmarks]
    assert positions == sorted(positions)
    assert "Findings" not in text
    assert f"boundcheck {__version__} with seed 7" in text


NOTED = """
real a
let a = 0
claim printed: a > 0
claim repaired: a >= 0
claim other: 1/a > 0
note printed place "Lemma 3"
note printed repair "repaired"
note printed consequence "A typo."
note other repair "{}"
"""


def findings(text):
    assert re.findall("^## .*", text, re.MULTILINE)[:2] == ["## Findings", "## Verdicts"]
    return [line for line in text.partition("## Verdicts")[0].splitlines() if line.startswith("|")][2:]


def test_a_report_with_notes_opens_with_its_findings():
    assert findings(written(checked(NOTED.format("printed")))) == [
        "| [Lemma 3](#claim-1-1) | **refuted** | LHS = 0, RHS = 0; [file](witnesses/printed.thm) "
        "| [repaired](#claim-1-2) **proved** | A typo. |",
        "| [other](#claim-1-3) | **undefined** | [file](witnesses/other.thm) "
        "| [printed](#claim-1-1) **refuted** | – |",
    ]


@pytest.mark.parametrize(
    ("repair", "shown"),
    [
        ("repaired", "(#claim-1-2) **proved**"),
        ("unique", "(#claim-2-3) **proved**"),
        ("one:twin", "(#claim-2-2) **proved**"),
        ("paper/two.thm:twin", "(#claim-3-1) **refuted**"),
        ("one:repaired", "(#claim-2-1) **refuted**"),
        ("twin", "several claims have this name"),
        ("ne:twin", "not checked in this report"),
    ],
)
def test_a_repair_is_found_in_its_own_statement_or_anywhere(repair, shown):
    one = checked("claim repaired: 1 < 0\nclaim twin: 0 < 1\nclaim unique: 0 < 1", name="paper/one")
    two = checked("claim twin: 1 < 0", name="paper/two")
    assert shown in findings(written(checked(NOTED.format(repair)), one, two))[-1]


def open_claim():
    corners = (
        CornerCase({"T": 1}, "quadratic", "none", ("T at its least", "gamma = 1/2"), "proved", 0.25),
        CornerCase({"T": 2}, "Huber", "none", ("gamma = 1/2",), "proved", 0.99999),
        CornerCase({"T": 2}, "Huber", None, ("d = 0",), "proved", None),
    )
    item = changed(
        checked(SGD + TRUE, VALUES),
        verdict="open",
        evidence=None,
        best=judged(SGD + TRUE + VALUES),
        corners=corners,
        side_facts=(SideFact("gamma != 0", "proved", "algebra", ("step",)),),
        search=Search(9, {"T": (1, 2000)}, ("Huber",), ()),
        certified=(CertifiedCase({"T": "1"}, "proved", (Fraction(1, 3), Fraction(1, 2))),),
    )
    probes = (
        Probe("bound", "step", "refuted", witness_file=OUT / "witnesses" / "p.thm"),
        Probe("bound", "x <= «1»", "refuted", Fraction(1), Fraction(1, 2)),
    )
    return replace(item, probes=probes, warnings=("`a` is never read",))


def test_an_open_claim_says_what_was_tried():
    documents = render(report(open_claim()))
    for line in (
        "Warning: `a` is never read",
        "| `gamma != 0` | **proved** | algebra | `step` |",
        "Of the 3 pairs of features, 1 met",
        "| gamma = 1/2 | 2 | 0.99999 |",
        "| d = 0 | 1 | – |",
        "| Functions: quadratic | 1 | 0.25 |",
        "| Noise: none | 2 | 0.99999 |",
        "1 ≤ T ≤ 2,000",
        "| `step` | needed: the claim is false without it | [file](witnesses/p.thm) |",
        "| `x <= «1»` | false at 1/2 |",
        "| `T = 1` | **proved** | \\[0.33333, 0.5\\] |",
    ):
        assert line in documents[".md"]
    labels = Page(documents[".html"]).values("aria-label")
    assert labels == ["value against T", "LHS/RHS against gamma", "highest LHS/RHS against size"]


def test_the_page_stands_alone_and_is_the_same_each_time():
    whole = report(checked(SGD + FALSE, VALUES), open_claim())
    documents = render(whole)
    assert documents == render(whole)
    source = documents[".html"]
    page = Page(source)
    assert {"math", "svg"} <= page.tags
    assert not page.tags & {"script", "link", "img", "iframe"}
    assert not re.search(r"https?:|url\(|@import", source)
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    assert all(href[1:] in ids or href.startswith("witnesses/") for href in page.values("href"))
    assert max(map(len, re.findall("<svg.*?</svg>", source))) < 6000


def test_a_witness_is_linked_and_replayed_whatever_its_file_is_called():
    name = "witnesses/a b'$(c);é#).thm"
    item = changed(checked("claim bound: 1 < 0"), files={"witness": OUT / name})
    documents = render(report(item))
    for source in (documents[".html"], as_html(documents[".md"])):
        page = Page(source)
        assert name in map(unquote, page.values("href"))
        assert shlex.split(re.search("verify check .*", page.text)[0]) == ["verify", "check", name]


@pytest.mark.parametrize(("confirmed", "words"), [(True, "confirms"), (False, "could not check")])
def test_it_says_whether_the_simulator_confirmed_a_witness(confirmed, words):
    assert words in written(checked("claim bound: 1 < 0", confirmed=confirmed))


def test_users_text_stays_text():
    topics = "".join(f'note bound {topic} "{HOSTILE}"\n' for topic in ("place", "repair", "consequence"))
    item = checked(f'title "{HOSTILE}"\n{SGD}{FALSE}{topics}', VALUES, name=f"{HOSTILE}\n# \x1b\u202e")
    item = changed(
        item, reason=HOSTILE, method=HOSTILE, side_facts=(SideFact(HOSTILE, "open", HOSTILE, (HOSTILE,)),)
    )
    tried = changed(
        open_claim(), corners=tuple(CornerCase({HOSTILE: n}, HOSTILE, None, (), "proved", n) for n in (1, 2))
    )
    item = replace(item, warnings=(HOSTILE,), probes=(Probe("bound", HOSTILE, "open"),))
    documents = render(replace(report(item, tried), name=HOSTILE))
    fragments = notebook.statement_html(item.statement) + notebook.checked_html(item)
    for source in (documents[".html"], as_html(documents[".md"]), fragments):
        page = Page(source)
        assert not page.tags & {"script", "img", "s"}
        assert all(href.startswith(("#", "witnesses/")) for href in page.values("href"))
        assert HOSTILE in page.text
        assert source.count("<details>") == source.count("</details>")
        assert not re.search("[\x1b\u202e]", source)
    assert "<script>alert(1)</scrip…" in Page(documents[".html"]).text
    row = re.search(r"<tbody>.*?</tr>", as_html(documents[".md"]), re.DOTALL)[0]
    assert Page(row).text.count(HOSTILE) == 3


@pytest.mark.parametrize(
    "words", ["- a", "+ a", "1. a", "2) a", "---", "===", "    a", "> a", "# a", "1.5 a"]
)
def test_a_paragraph_stays_a_paragraph(words):
    page = Page(as_html(markdown.write([sections.Paragraph(words)])))
    assert (page.tags, page.text.strip()) == ({"p"}, words.strip())


def test_long_values_are_not_written_out():
    item = checked(f"real a\nlet a = {'7' * 900}\nclaim bound: a < 0")
    huge = Fraction(3**210_000 + 1, 3**210_000)
    found = replace(item.results[0].evidence, lhs=(huge, huge))
    for text in render(report(changed(item, evidence=found))).values():
        assert "(900 digits)" in text
        assert "LHS ≈ 1, RHS = 0" in Page(text).text
        assert not re.search(r"\d{70}", text)


def test_sides_that_are_close_are_told_apart():
    assert wording.sides(judged("claim bound: 1 + 1/10^20 <= 1")) == "LHS ≈ 1.00000000000000000001, RHS = 1"


def test_a_proved_instance_needs_no_heavy_library():
    program = (
        "import sys; from verify import api, options, results; from verify.report.documents import render\n"
        "checked = api.parse('real a\\nlet a = 1\\nclaim c: a < 2').check()\n"
        "assert '<math' in render(results.Report('r', (checked,), options.Options()))['.html']\n"
        "print({'matplotlib', 'numpy', 'sympy', 'verify.engines.simulator'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_large_report_stays_small_and_draws_the_worst_verdicts():
    claims = "".join(f"claim c{n}: E(norm(X[T])^2) <= {1 if n else '1/4'}\n" for n in range(8))
    item = checked(f'{SGD}{claims}note c0 place "Lemma 1"\n', VALUES)
    tried = open_claim().results[0]
    results = (item.results[0], *(replace(tried, claim=result.claim) for result in item.results[1:]))
    many = [Checked(replace(item.statement, name=f"file{n}"), results) for n in range(25)]
    documents = render(report(*many))
    assert len(documents[".html"].encode()) < 1_000_000
    assert len(findings(documents[".md"])) == 25
    drawn = [part for part in documents[".html"].split("<h3") if "<svg" in part]
    assert 0 < len(drawn) <= 8
    assert all("refuted" in part.partition("</h3>")[0] for part in drawn)


def test_notebook_fragments():
    wrong, fine = checked(SGD + FALSE, VALUES), checked(SGD + TRUE + VALUES)
    assert "γ" in notebook.statement_html(wrong.statement)
    for fragment in (notebook.checked_html(wrong), notebook.result_html(wrong["bound"])):
        page = Page(fragment)
        assert "LHS = 23/72, RHS = 1/4" in page.text
        assert wrong["bound"].witness in page.text
        assert not page.tags & {"html", "body", "svg"}
    assert "this instance only" in notebook.result_html(fine["bound"])
    assert "this instance only" not in notebook.result_html(replace(fine["bound"], evidence=None))
