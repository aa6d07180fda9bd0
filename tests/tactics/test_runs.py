"""A hypothesis on a run that the kernel does not follow must still be defined."""

import pytest

import verify
from verify.check.methods import by_proof
from verify.effort import Effort

PRELUDE = """real a, p
integer T
index t < T
vector x
draw C[t] ~ coin(1/2)
assume horizon: T >= 1
"""
WALK = "let X[0] = 0\nlet X[t+1] = X[t] + C[t]\n"
NESTED = "index k < 9\nlet X[0] = x\nlet Y[t,0] = X[t]\nlet Y[t,k+1] = Y[t,k]/2\n"
# Each is undefined or circular somewhere, and has a twin that is not.
TWINS = {
    "a guard outside E": (
        "assume h: C[0] > 0 implies E(1/C[0]) > 0",
        "assume h: E(if C[0] > 0 then 1/C[0] else 0) > 0",
    ),
    "a guard outside a named E": (
        "let m = E(1/C[0])\nassume h: E(if C[0] > 0 then m else 0) >= 0",
        "let m = 1/C[0]\nassume h: E(if C[0] > 0 then m else 0) >= 0",
    ),
    "a random argument": (
        "let F(y) = E(1/(C[0] - y + 1))\nassume h: F(C[0]) > -100",
        "let F(y) = 1/(C[0] - y + 1)\nassume h: F(C[0]) > -100",
    ),
    "a random set": (
        "draw B ~ subset(T + 1, 1)\nassume h: all(E(1/(if i in B then 1 else 0)) > 0 for i in B)",
        "draw B ~ subset(T + 1, 1)\nassume h: all(1/(if i in B then 1 else 0) > 0 for i in B)",
    ),
    "a law before its hypothesis": (
        "draw G ~ coin(p)\nassume h: E(G) >= -5\nassume chance: 0 <= p <= 1",
        "draw G ~ coin(p)\nassume h: 0 <= p <= 1 and E(G) >= -5",
    ),
    "a rule before its hypothesis": (
        "let X[0] = x\nlet X[t+1] = X[t]/p\nassume h: norm(X[T]) >= 0\nassume sign: p > 0",
        "let X[0] = x\nlet X[t+1] = X[t]/p\nassume sign: p > 0\nassume h: norm(X[T]) >= 0",
    ),
    "a circle at one step": (
        "let X[0] = x\nlet X[t+1] = X[if t == 77 then t + 1 else t] + x\nassume h: norm(X[T]) >= 0",
        "let X[0] = x\nlet X[t+1] = X[t] + x\nassume h: norm(X[T]) >= 0",
    ),
    "a circle through an inner loop": (
        NESTED + "let X[t+1] = Y[if t == 77 and T > 99 then t + 1 else t, 9]\nassume h: norm(X[T]) >= 0",
        NESTED + "let X[t+1] = Y[t,9]\nassume h: norm(X[T]) >= 0",
    ),
    "an integer run": (
        "integer X[t]\nlet X[0] = 1\nlet X[t+1] = X[t]/2 + C[t]\nassume h: X[T-1] >= 0",
        "integer X[t]\nlet X[0] = 1\nlet X[t+1] = floor(X[t]/2 + C[t])\nassume h: X[T-1] >= 0",
    ),
    "an infinite run": (
        "let X[0] = 1\nlet X[t+1] = if t >= 3 then inf else X[t] + C[t]\nassume h: X[T] - X[T] == 0",
        WALK + "assume h: X[T] - X[T] == 0",
    ),
    "a step of given": (
        WALK + "assume h: E(X[T] given p) >= 0",
        WALK + "assume h: E(X[T] given T - 1) >= 0",
    ),
    "noise": (
        "draw G ~ oracle(0, 1)\nnoise G = {1/p: 1/2, -1/p: 1/2}\nassume h: E(G) == 0",
        "draw G ~ oracle(0, 1)\nassume h: E(G) == 0",
    ),
}


def verdict(lines):
    statement = verify.parse(f"{PRELUDE}{lines}\nclaim c: a^2 >= 0").statement
    return by_proof(statement.focused("c"), 0, Effort(10**6)).verdict


@pytest.mark.parametrize("name", TWINS)
def test_only_the_defined_twin_is_proved(name):
    faulty, sound = map(verdict, TWINS[name])
    assert faulty in ("undefined", "open")
    assert sound == "proved"


def test_a_range_cannot_rest_on_an_entry_in_it():
    with pytest.raises(verify.InputError, match=r"the bound of `i` is circular: it reads `a\[i\]`"):
        verify.parse("index i < floor(a[0])\nreal a[i]\nclaim c: a[0] >= 1 implies a[0] > 0")


def test_the_search_copes_with_a_constant_under_a_long_run():
    lines = "let X[0] = a\nlet X[t+1] = X[t]/p\nlet T = 2000\nassume h: X[T]^2 >= 0\nclaim c: a >= 0"
    result = verify.parse(PRELUDE + lines).check(effort=0.05)["c"]
    assert result.verdict == "refuted"
    assert not [setback for setback in result.setbacks if setback.error]
