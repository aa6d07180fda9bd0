"""A condition for all families, at one family, says what it says where its members have those values."""

import pytest
from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.sorts import Invalid
from verify.algebra.terms import ZERO, Atom
from verify.kernel.families import MEMBER, always, family, member

from .draws import Draw, T, entry, n, t, u, x, z
from .evaluator import Point

INDEX = Atom("integer", name="%j")


def bodies(sort):
    own, first = member(sort, INDEX.poly), member(sort, ZERO)
    total = build.series("sum", INDEX, entry(INDEX.poly) * own, ZERO, n)
    times = build.dot if sort == "vector" else lambda a, b: a * b
    yield build.ge(times(total, first), z)
    yield build.quantified("any", INDEX, build.gt(times(own, total), z), ZERO, n)


@pytest.mark.parametrize("sort", ["real", "vector"])
def test_the_members_take_the_values(sort):
    draw, truths = Draw(sort), set()
    for body in bodies(sort):
        for _ in range(12):
            value = (t + draw.number(0)) * (draw.one(u, entry(t, sort=sort)) if sort == "vector" else x)

            class Given(Point):
                def symbol(self, own, name, args, value=value):
                    if name == MEMBER:
                        return Point(self.seed).where({T: args[0]}).value(value)
                    return mpq(1) if name.startswith("?always") else super().symbol(own, name, args)

            (instance,) = family(body, T, value)
            assert always(body).args[0].atom in instance.inside
            for seed in range(6):
                truths.add(expected := Given(seed).truth(body))
                assert Given(seed).truth(instance) == expected
    assert len(truths) > 1


def test_a_family_of_the_wrong_sort_is_refused():
    with pytest.raises(Invalid, match="wrong sort"):
        next(family(next(bodies("vector")), T, x))


def test_a_body_that_reads_a_variable_is_refused():
    with pytest.raises(Invalid, match="reads a variable"):
        next(family(build.ge(member("real", t), x), T, x))
