"""Reports built from instances that are judged directly, so that no test waits for a search."""

from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

from verify.effort import Effort
from verify.instance.evidence import certify
from verify.language.load import loads
from verify.options import Options
from verify.results import Checked, Report, Result

OUT = Path("out")
SGD = """
integer T
real gamma
index i < 2, t < T
vector x0
function f[i]
assume step: 0 < gamma <= 1/2
let X[0] = x0
draw I[t] ~ {0: 1/3, 1: 2/3}
let X[t+1] = X[t] - gamma*grad(f[I[t]], X[t])
"""
VALUES = """
let d = 1
let T = 2
let gamma = 1/2
let x0 = [0]
let f[i](x) = (x[0] - i)^2/2
"""
FALSE = "claim bound: E(norm(X[T])^2) <= 1/4\n"
TRUE = "claim bound: E(norm(X[T])^2) <= 1\n"


def judged(source, claim="bound"):
    return certify(loads(source).focused(claim), Effort(10**7))


def checked(source, values="", name="sgd", **details):
    """Each claim of `source` with the verdict that it has at `values`."""
    statement, instance = loads(source, name=name), loads(source + values)
    results = []
    for claim in statement.claims:
        found = certify(instance.focused(claim), Effort(10**7))
        result = Result(name, claim, found.verdict, found.reason, evidence=found, **details)
        if result.witness:
            result = replace(result, files={"witness": OUT / "witnesses" / f"{claim}.thm"})
        results.append(result)
    return Checked(statement, tuple(results))


def changed(item, **details):
    return replace(item, results=tuple(replace(result, **details) for result in item.results))


def report(*statements):
    return Report("paper", statements, Options(out=OUT, seed=7))


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data.replace("\xa0", " ")

    def values(self, attribute):
        return [value for name, value in self.attributes if name == attribute]
