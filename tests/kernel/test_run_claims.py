"""False claims about runs get no certificate, whether from the search or by changing a true one."""

import json
from functools import cache

import pytest

from verify.algebra import build
from verify.algebra.build import ge
from verify.algebra.sorts import Invalid
from verify.algebra.terms import ONE, ZERO, Atom
from verify.check.methods import by_derivation
from verify.effort import Effort
from verify.errors import InputError
from verify.kernel import certificate, claims, codec, rules
from verify.kernel.problem import Problem
from verify.kernel.run import Run
from verify.language.load import loads

from .draws import ROUNDS, Draw
from .worlds import World, run_of

PRELUDE = """integer N, S, T
real p, sigma
index i < N, t < T
vector x0
function f[i]
assume sizes: 1 <= S <= N and T >= 2 and 0 < p < 1 and sigma >= 0
"""
WALK = "let X[0] = 0\nlet X[t+1] = X[t] + A[t] + B[t]\n"
COINS = "draw B[t] ~ coin(1/2)\n"
# A statement with a gap, what makes it true, and what makes it false or undefined.
TWINS = {
    "a law that reads ahead": (
        COINS + "draw A[t] ~ coin(B[{}]/2)\n" + WALK + "claim c: E(A[1]*B[3] + 0*X[T]) == E(A[1])/2",
        "t",
        "2*t + 1",
    ),
    "a mean that reads ahead": (
        COINS + "draw A[t] ~ oracle(B[{}], 1)\n" + WALK + "claim c: E(A[1] + 0*X[T]) == 1/2",
        "max(t - S, 0)",
        "t + S",
    ),
    "a choice of law that reads ahead": (
        COINS
        + "draw A[t] ~ if B[{}] == 1 then coin(p) else coin(p)\n"
        + WALK
        + "claim c: E(B[1] + 0*X[T]) == 1/2",
        "0",
        "T",
    ),
    "noise that reads ahead": (
        COINS
        + "draw A[t] ~ oracle(0, 1)\nnoise A[t] = {{B[{0}]: 1/2, -B[{0}]: 1/2}}\n"
        + WALK
        + "claim c: E(A[1] + 0*X[T]) == 0",
        "t",
        "2*t",
    ),
    "an error that hangs on an earlier draw": (
        "{}\nclaim c: E(G^2*B) <= 0",
        "draw G ~ oracle(0, 1)\ndraw B ~ {1: 1/2, -1: 1/2}",
        "draw B ~ {1: 1/2, -1: 1/2}\ndraw G ~ oracle(0, 1)",
    ),
    "noise and a later gradient": (
        "let X[0] = x0\ndraw G[t] ~ oracle(0*x0, sigma)\nlet X[t+1] = X[t] + G[t]\n"
        "assume h: smooth(f[i], 1)\nclaim c: E(dot(G[t], grad(f[0], X[{}]))) == 0",
        "t",
        "t + 1",
    ),
    "one draw for all clients": (
        "draw G[t,i] ~ oracle(0, sigma)\nclaim c: E(mean(G[t,{}] for i)^2) <= sigma/N",
        "i",
        "0",
    ),
    "a maximum of whole numbers, whose test is rounded": (
        "draw C ~ coin(1/2)\nclaim c: E(max(C, 1/2)) <= {}",
        "3/4",
        "1/2",
    ),
    "a reused sample": (
        "draw I[t] ~ uniform(N)\nreal a[i]\nclaim c: E(a[I[0]]*a[I[{}]]) == mean(a[i] for i)^2",
        "1",
        "S - 1",
    ),
    "an error picked by a later draw": (
        "draw G[i] ~ oracle(0, 1)\ndraw I ~ {}\nclaim c: E(G[I]) == 0",
        "uniform(N)",
        "if G[0] > 0 then {0: 1} else {1: 1}",
    ),
    "a draw that is given": (
        COINS + "draw A[t] ~ coin(p)\n" + WALK + "claim c: E(X[t+1] given {}) == X[t] + p + 1/2",
        "t",
        "t + 1",
    ),
    "a sample without replacement": (
        "draw B ~ subset(N, S)\nclaim c: N >= 2 implies E(if 0 in B and 1 in B then 1 else 0) <= {}",
        "S^2/N^2",
        "S*(S - 1)/N^2",
    ),
    "a long step": (
        "let X[0] = x0\ndraw G[t] ~ oracle(X[t], sigma)\nlet X[t+1] = X[t] - {0}*G[t]\n"
        "claim c: E(norm(X[t+1])^2) <= (1 - {0})*E(norm(X[t])^2) + ({0})^2*sigma",
        "p",
        "2*p",
    ),
    "a rule that reads itself": (
        COINS
        + "let X[0] = 0\nlet X[t+1] = X[{}] + B[t]\nclaim c: E(X[t+1]) == E(X[{}]) + 1/2".replace(
            "{}", "{0}"
        ),
        "t",
        "t + S",
    ),
}


def source(name, gap):
    return PRELUDE + TWINS[name][0].format(TWINS[name][gap])


@cache
def derived(name, gap):
    return by_derivation(
        loads(source(name, gap)).focused("c"), {}, True, Effort(4_000_000 if gap == 1 else 300_000)
    )


@pytest.mark.parametrize("name", TWINS)
def test_only_the_true_twin_is_proved(name):
    assert derived(name, 1).verdict == "proved", derived(name, 1).reason
    assert derived(name, 2).verdict == "open"
    document = json.loads(derived(name, 1).certificate) | {"statement": source(name, 2)}
    with pytest.raises(InputError):
        certificate.replay(json.dumps(document))


def test_the_kernel_itself_refuses_a_law_that_reads_ahead():
    run = Run(COINS + "draw A[t] ~ oracle(B[2*t+1], 1)\n" + WALK + "claim c: 0*X[0] == 0", Effort(10**7))
    claim = run.statement.claims["c"].tree
    problem = Problem(run.statement, run.effort)
    theorems = [rules.assume(given.condition) for given in problem.givens()]
    with pytest.raises(Invalid, match="reads only earlier steps"):
        claims._exists(run, problem, theorems, run.statement.is_random(claim))
    with pytest.raises(Invalid, match="reads only earlier steps"):
        claims.vacuous(run, [rules.assume(run.flag)], run.effort)


def test_a_recurrence_of_sets_is_passed_over():
    lines = "draw B[0] ~ subset(N, S)\ndraw B[t+1] ~ subset(N, sum(1 for i in B[t]))\ndraw C ~ coin(p)\n"
    statement = loads(PRELUDE + lines + "claim c: E(C) == p")
    assert by_derivation(statement, {}, True, Effort(10**6)).verdict == "proved"


def test_what_is_known_of_one_path_does_not_stand_for_a_bound_one():
    # The tower rule needs X[I] to be known by step 1, whatever the inner path makes of I.
    run, outer, inner = run_of("snapshots"), Atom("outcome", name="%a"), Atom("outcome", name="%b")

    def draw(name, path, step):
        return Atom("integer", (path.poly, step), f"?{name} 0.0").poly

    def body(path):
        return draw("C", outer, draw("I", path, ONE))

    conditional = build.expectation(inner, body(inner), outer.poly, ZERO, ONE)
    gap = build.expectation(
        outer, conditional * draw("C", outer, ZERO) - body(outer) * draw("C", outer, ZERO)
    )
    known = (ge(-draw("I", conditional.atom.args[0], ONE)),)
    with pytest.raises(Invalid):
        rules.combination(run, ((), (), (), True), known, ((), ()), ("eq", gap), ())


def mutated(d, value):
    """One part is changed, dropped or swapped."""
    if isinstance(value, tuple):
        if not value:
            return value
        n = d.randrange(len(value))
        return (*value[:n], *d.one((mutated(d, value[n]),), (mutated(d, value[n]),), ()), *value[n + 1 :])
    if isinstance(value, Atom):
        return build.negation(value) if value.op in build.CONDITIONS else value
    if isinstance(value, (str, int)):
        return d.one("ge", "gt", "eq", "null", "") if isinstance(value, str) else not value
    return d.one(-value, 2 * value, value - d.choice(value.parts() or [ONE]), value * 0)


@pytest.mark.parametrize("name", ["one draw for all clients", "a long step", "a draw that is given"])
def test_a_changed_combination_is_refused_or_true(name):
    document, d, refused = json.loads(derived(name, 1).certificate), Draw(name), 0
    run = Run(document["statement"], Effort(10**12))
    steps = [step for step in certificate.applied(document, run) if step.rule == "combination"]
    worlds = [World(run, sizes, seed) for seed, sizes in enumerate([(2, 1, 2, 1), (1, 1, 2, 1)])]
    for _ in range(60 * ROUNDS):
        arguments = list(d.choice(steps).arguments)
        n = d.one(1, 2, 3, 4, 4, 5, 5)
        arguments[n] = mutated(d, arguments[n])
        try:
            conclusion = rules.combination(*arguments).conclusion
        except Invalid:
            refused += 1
            continue
        assert all(world.truth(conclusion) for world in worlds), arguments
    assert refused >= 20


@pytest.mark.parametrize("name", ["d", "N"])
def test_a_certificate_cannot_bind_a_symbol(name):
    # With `d` for its index, this sum of unit vectors would seem to lie in the space, and so to be 0 where d = 0.
    index = Atom("integer", name=name)
    vector = Atom("sum", (index, Atom("unit", (index.poly - 1,)).poly, ONE, ONE)).poly
    table = codec.Table()
    table.number(vector)
    with pytest.raises(Invalid, match="a binder has no variable"):
        codec.terms(table.rows)
