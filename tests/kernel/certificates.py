"""Certificates of each kind, made by the prover."""

import json
from functools import cache
from typing import NamedTuple

from verify.check.methods import by_proof
from verify.effort import Effort
from verify.language.load import loads


class Case(NamedTuple):
    source: str
    verdict: str
    # Changes to the certificate's statement after which its verdict is wrong.
    wrong: list[tuple[str, str]]


CASES = {
    "scalar": Case(
        "real x, y\nassume h: 0 < x <= 1\nassume k: y >= 2\nclaim c: x^2 + 1 <= y",
        "proved",
        [("+ 1 <= y", "+ 1 < y"), ("+ 1 <= y", "+ 2 <= y"), ("y >= 2", "y >= 1"), ("0 < x", "x")],
    ),
    "induction": Case(
        "integer T\nindex t < T, s < T + 1\nreal a[s]\nassume h: T >= 1\n"
        "assume step: a[t+1] <= a[t]/2 + 1\nassume start: a[0] <= 2\nclaim c: a[T] <= 2",
        "proved",
        [("a[T] <= 2", "a[T] <= 1"), ("a[T]", "a[T + 1]"), ("t < T,", "t < T - 1,"), ("a[0]", "-a[0]")],
    ),
    "sum": Case(
        "integer T\nassume h: T >= 1\nclaim c: sum(1/t^2 for t in 1..T) <= 2 - 1/T",
        "proved",
        [("2 - 1/T", "2 - 2/T"), ("1..T", "0..T"), ("t^2", "t"), ("T >= 1", "T >= 0")],
    ),
    "vectors": Case(
        "real a\nvector u, v\nassume h: a > 0\nclaim c: 2*dot(u, v) <= a*norm(u)^2 + norm(v)^2/a",
        "proved",
        [("2*dot", "3*dot"), ("a > 0", "a >= 0"), ("a > 0", "a != 0"), ("<=", "<")],
    ),
    "rate": Case(
        "integer T\nassume h: T >= 1\nclaim c: 3/T + 5/T^2 <= O(1/T)",
        "proved",
        [("O(1/T)", "O(1/T^2)"), ("O(1/T)", "1/T"), ("T >= 1", "T >= 0")],
    ),
    "false_rate": Case(
        "integer T\nassume h: T >= 1\nclaim c: 1/sqrt(T) <= O(1/T)",
        "refuted",
        [("O(1/T)", "O(1/sqrt(T))"), ("h: T >= 1", "h: 1 <= T <= 9"), ("O(1/T)", "O(1)")],
    ),
    "vacuous": Case(
        "real x\nassume h: x > 2\nassume k: x^2 < 3\nclaim c: x <= 0",
        "vacuous",
        [("x > 2", "x > 1"), ("x^2 < 3", "x^2 < 5")],
    ),
}


@cache
def _text(name):
    return by_proof(loads(CASES[name].source), 0, Effort(20_000_000)).certificate


def certificate(name):
    return json.loads(_text(name))
