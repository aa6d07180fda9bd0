"""What the kernel says of a run is true in small runs, on all their paths."""

from collections import Counter
from contextlib import suppress
from itertools import combinations, product

import pytest
from gmpy2 import mpq

from verify.algebra.terms import ONE, Atom
from verify.effort import Effort
from verify.engines.simulator import Simulator
from verify.errors import TooMuchWork
from verify.kernel.problem import Problem
from verify.kernel.run import Run
from verify.kernel.runs.averaging import Averaging
from verify.kernel.runs.calculation import Calculation, Steering
from verify.kernel.runs.forms import Forms
from verify.kernel.runs.past import Past
from verify.language.load import loads

from .draws import ROUNDS
from .evaluator import Truth, Unknown, combination, dot
from .worlds import ITEM, METHODS, PATH, STEP, N, T, Terms, World, run_of, worlds

FUNCTIONS = "\nlet x0 = [1/2, -1]\nlet f[i](x) = (i + 1)*dot(x, x)^2/8 + i*dot(x, x0)"
NOISE = {
    "clients": "\nnoise G = {[1/2, 1/2]: 1/3, [-1/4, -1/4]: 2/3}",
    "branches": "\nnoise H = {1/2: 1/3, -1/4: 2/3}",
    "local steps": "\nnoise G = {1/2: 1/3, -1/4: 2/3}",
}
VECTORS = ["E(norm(E(X[T] given T - 1))^2)", "E(dot(X[T], E(X[T] given 1)) + norm(E(X[T] given 0))^2)"]
NUMBERS = ["E(E(X[T] given T - 1)^2)", "E(X[T]*E(X[T]^2 given 1) + E(X[T] given 0)^2)"]


@pytest.mark.parametrize("name", METHODS)
def test_expectations_are_lowered_to_what_the_simulator_gives(name):
    is_vector = "X[0] = x0" in METHODS[name].lines
    inner = ["E(E(Y[0,N] given 0, 1)^2*U[0])"] * (name == "local steps")
    formula = " + ".join([*(VECTORS if is_vector else NUMBERS), *inner])
    source = METHODS[name].source + FUNCTIONS + NOISE.get(name, "") + f"\nclaim c: {formula} >= 0"
    run, sizes = Run(source, Effort(10**9)), (*METHODS[name].sizes[0][:3], 2)
    term, _ = Problem(run.statement, run.effort).read(run.statement.claims["c"].tree.args[0])
    world = World(run, sizes, blind=True)
    instance = loads(source + "".join(f"\nlet {symbol} = {n}" for symbol, n in world.symbols.items()))
    expected = Simulator(instance, 20).working_value(instance.claims["c"].tree.args[0])
    assert float(world.value(term)) == pytest.approx(float(expected), rel=1e-12)


@pytest.mark.parametrize("name", METHODS)
def test_the_laws_hold_on_every_path(name):
    for world in worlds(name):
        for law in run_of(name).laws:
            assert world.truth(law), f"{law!r} is false in {world}"
    assert run_of(name).laws


def steered(terms, world):
    """Any steering, and all that is true in this world."""
    names = [name for name in "XYWC" if terms.random() < 0.7]
    axes = [end for end in product("XY", (0, 1), (T, N, STEP.poly)) if terms.random() < 0.5]
    # A value that is wrong must be left alone.
    values = terms.one({}, {}, {N.atom: terms.one(ONE, 2 * ONE, T)}, {Atom("integer", name="S"): N})
    steering = Steering(frozenset(names), frozenset(axes), values, terms.random() < 0.7)
    terms.run.effort = Effort(150_000)
    return Calculation(terms.run, steering, lambda condition: world.truth(condition) is Truth.TRUE)


def normal_forms(name, count):
    """Raises if one differs from its term. Counts those that were compared, and are not the term itself."""
    terms, changed = Terms(name, "normal"), 0
    for _ in range(count):
        with suppress(Unknown, TooMuchWork):
            term, world = terms.mean(), terms.place()
            if len(term.terms) < 10:
                expected, normal = world.value(term), steered(terms, world).normal(term)
                assert world.value(normal) == expected, f"{term!r} is not {normal!r} in {world}"
                changed += normal != term
    return changed


@pytest.mark.parametrize("name", METHODS)
def test_a_term_equals_its_normal_form(name):
    assert normal_forms(name, 50 * ROUNDS) >= 12


@pytest.mark.parametrize("name", METHODS)
def test_a_term_depends_on_no_draw_after_its_bounds(name):
    terms, past, tried = Terms(name, "past"), Past(run_of(name)), 0
    for _ in range(40 * ROUNDS):
        with suppress(Unknown, TooMuchWork):
            term, world = (
                terms.quantity(terms.one(0, 1, 2), [PATH.poly], [STEP.poly], [ITEM.poly]),
                terms.place(),
            )
            times = [tuple(map(world.value, time)) for _, time in past.reads(term, PATH)]
            for _, path in world.paths(world.bound[PATH], *max(times, default=(0,)))[:8]:
                here, there = world.value(term), world.where({PATH: path}).value(term)
                assert _same(here, there), f"{term!r} reads past {times}"
                tried += 1
    assert tried >= 20


def _same(a, b):
    if isinstance(a, dict) or isinstance(b, dict):
        return not any(combination([(mpq(1), a or {}), (mpq(-1), b or {})]).values())
    return a == b


def _across(world, calculation, variables):
    """Each value of the variables, with its weight in a mean."""
    places = [(mpq(1), world)]
    for variable in variables:
        limits = list(map(world.value, calculation.ranges[variable]))
        if variable.op == "outcome":
            values = world.paths(*limits)
        else:
            values = [(mpq(1), mpq(n)) for n in range(int(limits[0]), int(limits[1]) + 1)]
        mass = sum(weight for weight, _ in values)
        places = [(a * b / mass, place.where({variable: v})) for a, place in places for b, v in values]
    return places


def gram_entry(world, forms, cell):
    """The mean inner product of two leaves' own parts, each by inclusion and exclusion."""
    leaves, calculation, means = [forms.leaves[n] for n in cell], forms.calculation, {}
    variables = leaves[0].variables
    assert leaves[0].block == leaves[1].block

    def mean(term, place, over):
        key = term, over, *[place.bound[v] for v in variables if v not in over]
        if key not in means:
            values = [(weight, inner.value(term)) for weight, inner in _across(place, calculation, over)]
            means[key] = combination([(w, v if isinstance(v, dict) else {0: v}) for w, v in values])
        return means[key]

    def part(term, place):
        subsets = [over for n in range(len(variables) + 1) for over in combinations(variables, n)]
        return combination([(mpq((-1) ** len(over)), mean(term, place, over)) for over in subsets])

    places = _across(world, calculation, variables)
    return sum(weight * dot(*[part(leaf.term, place) for leaf in leaves]) for weight, place in places)


def gram_forms(name, count):
    terms, counts = Terms(name, "forms"), Counter()
    for _ in range(count):
        with suppress(Unknown, TooMuchWork):
            term, world = terms.mean(), terms.place()
            if len(term.terms) > 5:
                continue
            expected = world.value(term)
            forms = Forms(steered(terms, world), lambda atom: atom.is_variable and atom.op != "outcome")
            cells = forms.of(term)
            if len(cells) > 20 or any(len(leaf.variables) > 3 for leaf in forms.leaves):
                continue
            found = sum(world.value(c) * gram_entry(world, forms, cell) for cell, c in cells.items())
            assert found == expected, f"{term!r} is not {cells} of {forms.leaves} in {world}"
            counts["split"] += any(leaf.variables for leaf in forms.leaves)
            for cell in combinations(range(min(len(forms.leaves), 8)), 2):
                if forms.leaves[cell[0]].block == forms.leaves[cell[1]].block and forms.are_orthogonal(*cell):
                    assert gram_entry(world, forms, cell) == 0, f"{cell} of {forms.leaves} in {world}"
                    counts["orthogonal"] += 1
    return counts


@pytest.mark.parametrize("name", METHODS)
def test_a_term_is_the_sum_of_its_gram_entries(name):
    counts = gram_forms(name, 25 * ROUNDS)
    assert counts["split"] >= 2
    assert counts["orthogonal"] or name != "branches"


@pytest.mark.parametrize(
    ("owner", "method", "check", "name"),
    [
        (Averaging, "_is_independent", normal_forms, "snapshots"),
        (Averaging, "_are_apart", normal_forms, "coordinates"),
        (Averaging, "is_no_later", normal_forms, "branches"),
        (Forms, "are_orthogonal", gram_forms, "branches"),
    ],
)
def test_a_check_that_always_agrees_is_caught(owner, method, check, name, monkeypatch):
    monkeypatch.setattr(owner, method, lambda *_: True)
    with pytest.raises(AssertionError, match="in World"):
        check(name, 300)
