"""Properties whose constant is bound by a quantifier."""

import pytest

from verify.engines.values import Undefined
from verify.errors import Undecided

SOME = {
    "convex": "any(c > 0 and convex(f, c) for real c)",
    "smooth": "any(smooth(f, c) for real c)",
    "lipschitz": "any(lipschitz(f, c) for real c)",
    "lower_bound": "any(lower_bound(c, f) for real c)",
}


@pytest.mark.parametrize(
    ("body", "d", "has"),
    [
        ("softplus(-u)", 1, "smooth lipschitz lower_bound"),
        ("exp(u)", 1, "lower_bound"),
        ("u^2", 1, "convex smooth lower_bound"),
        ("u^4", 1, "lower_bound"),
        ("u", 1, "smooth lipschitz"),
        ("3", 0, "convex smooth lipschitz lower_bound"),
        ("u^2", 2, "smooth lower_bound"),
        ("u^2 + abs(u)", 1, "convex lower_bound"),
        ("u^2 - abs(u)", 1, "lower_bound"),
        ("sign(u)", 1, "lower_bound"),
        ("sqrt(abs(u))", 1, "lower_bound"),
        ("u*v", 2, "smooth"),
        ("u^2 + u*v + 3*v^2 + v*w + 5*w^2", 3, "convex smooth lower_bound"),
        ("softplus(u + 2*v)", 2, "smooth lipschitz lower_bound"),
        ("norm(x)", 2, "lipschitz lower_bound"),
    ],
)
def test_whether_some_constant_will_do(written, body, d, has):
    f = written(body, d)
    assert [name for name, condition in SOME.items() if f.holds(condition)] == has.split()


@pytest.mark.parametrize(
    ("body", "d", "has", "constants"),
    [
        ("softplus(u)", 1, "smooth(f, c)", "c >= 1/4"),
        ("u^2 - 3*huber(v)", 2, "smooth(f, c)", "c >= 3"),
        ("softplus(u + 2*v)", 2, "smooth(f, c)", "c >= 5/4"),
        ("u^2 + u*v", 2, "smooth(f, c)", "c >= 1 + sqrt(2)"),
        ("cosh(u)", 1, "convex(f, c)", "0 <= c <= 1"),
        ("u^2 + u*v + v^2", 2, "convex(f, c)", "0 <= c <= 1"),
        ("3", 0, "convex(f, c)", "c >= 0"),
        ("3*abs(u) + 4*logcosh(v)", 2, "lipschitz(f, c)", "c >= 5"),
        ("2*norm(x)", 2, "lipschitz(f, c)", "c >= 2"),
        ("exp(u) + (v - 1)^2 + 2", 2, "lower_bound(c, f)", "c <= 2"),
        ("if u == 1 then -1 else u^2", 1, "lower_bound(c, f)", "c <= -1"),
    ],
)
def test_exactly_which_constants_will_do(written, body, d, has, constants):
    f = written(body, d)
    assert f.holds(f"all({constants} implies {has} for real c)")
    assert not f.holds(f"any({has} and not ({constants}) for real c)")


@pytest.mark.parametrize(
    ("body", "condition"),
    [
        *(("log(u)", condition) for condition in SOME.values()),
        ("exp(u)", "any(smooth(f, 1/c) for real c)"),
    ],
)
def test_an_undefined_function_or_constant(written, body, condition):
    with pytest.raises(Undefined):
        written(body).holds(condition)


def test_one_value_can_settle_it_and_can_do_no_more(written):
    f = written("huber(u)")
    assert f.holds("any(all(norm(grad(f, x)) <= c for vector x) for real c)")
    assert not f.holds("all(all(norm(grad(f, x)) <= c for vector x) for real c)")
    with pytest.raises(Undecided):
        f.holds("any(c < 2 and c > 1 and all(norm(grad(f, x)) <= c for vector x) for real c)")
