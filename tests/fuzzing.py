"""Well-formed statements about free functions, from a seed. `benchmarks/fuzz.py` runs thousands of them."""

import random
import re
import time

import verify

# Each kind of hole has its leaves, then its compounds. <N> is a number, <V> a vector, <K> a constant, <F> a
# function, <C> a condition, <R> a relation, <H> a hypothesis and <S> a step of the run.
GRAMMAR = {
    "K": (
        ["0", "1", "2", "(1/2)", "(-1)", "L", "L", "mu", "gamma", "gamma", "(1/L)", "1e-3", "T"],
        "(<K>*<K>);(<K>/<K>);(<K> + <K>);(1 - <K>);sqrt(<K>);(<K>^T);(<K>^(2/3));min(<K>, <K>);exp(<K>);log(<K>)",
    ),
    "F": (["f", "f", "f", "g", "F", "h[0]"], "f"),
    "V": (
        ["POINT", "POINT", "POINT", "x0", "x_star", "y"],
        "(<V> - <V>);(<V> + <V>);(<K>*<V>);grad(<F>, <V>);grad(f, <V>);prox(<V>);project(<V>);top(<V>, 1);"
        "(if <C> then <V> else <V>);mean(grad(h[i], <V>) for i)",
    ),
    "N": (
        ["0", "1", "<K>", "f(POINT)", "f(x_star)", "(f(POINT) - f(x_star))", "norm(POINT - x_star)^2"],
        "<F>(<V>);(<F>(<V>) - <F>(<V>));norm(<V>)^2;norm(<V>);dot(<V>, <V>);(<N> + <N>);(<N> - <N>);(<K>*<N>);"
        "(<N>*<N>);(<N>/<N>);abs(<N>);max(<N>, <N>);sqrt(<N>);<V>[0];sum(h[i](<V>) for i)",
    ),
    "R": (["<=", "<=", "<=", ">=", ">=", "<", "==", "!="], "<="),
    "C": (
        ["<N> <R> <N>"],
        "<N> <R> <N>;<N> <R> <N>;<N> <= <N> <= <N>;(<C> and <C>);(<C> or <C>);(<C> implies <C>);<V> == <V>",
    ),
    "H": (
        ["smooth(f, L)"],
        "smooth(<F>, <K>);convex(<F>, <K>);quadratic(<F>);minimizer(x_star, <F>);lower_bound(<K>, <F>);"
        "smooth(h[i], L) and convex(h[i], 0);convex(g, 0);<K> <R> <K>;norm(x0 - x_star) <= <K>",
    ),
    "S": (
        ["X[t] - gamma*grad(f, X[t])"],
        "X[t] - <K>*grad(<F>, X[t]);X[t] - gamma*G[t];prox(X[t] - gamma*grad(f, X[t]));project(X[t] - <K>*G[t]);"
        "X[t] - gamma*grad(h[I[t]], X[t]);X[t] - step[t]*grad(f, X[t]);X[t] - <K>*<V>;<V>",
    ),
}
CLASSES = [
    "all(norm(grad(f, x))^2 >= 2*<K>*(f(x) - f(x_star)) for vector x)",
    "all(dot(grad(f, x), x - x_star) >= <K>*(f(x) - f(x_star)) for vector x)",
    "all(norm(grad(<F>, x)) <= <K> for vector x)",
    "all(all(abs(f(x) - f(z)) <= <K>*norm(x - z) for vector z) for vector x)",
    "all(mean(norm(grad(h[i], x) - grad(F, x))^2 for i) <= <K> for vector x)",
    "all(g(x) >= g(X[t+1]) + dot((X[t] - X[t+1])/gamma - grad(f, X[t]), x - X[t+1]) for vector x)",
    "all(f(X[t+1]) <= f(X[t] - s*grad(f, X[t])) for real s) and all(f(x) >= 0 for vector x)",
    *["all(<C> for vector x)"] * 4,
]
PREAMBLE = """\
integer T, n
real L, mu, gamma, step[t]
index t < T, i < n, j < d
vector x0, x_star, y
function f, g, h[i]
let F(x) = {objective}
let prox(v) = [sign(v[j])*max(abs(v[j]) - gamma, 0) for j]
let project(v) = v/max(1, norm(v)/L)
draw I[t] ~ uniform(n)
draw G[t] ~ oracle(grad(f, X[t]), {variance})
let X[0] = x0
"""
USUAL = [
    "T > 0 and n > 0",
    "0 < mu <= L and 0 < gamma <= 1/L",
    "smooth(f, L)",
    "convex(f, mu)",
    "minimizer(x_star, f)",
]
FIXED = [
    "let T = 2\nlet n = 2",
    "let L = 1\nlet mu = 1/10\nlet gamma = 1/2",
    "let d = 2",
    "let f(x) = norm(x)^2/4",
]


def statement(seed):
    rng = random.Random(seed)

    def filled(shape, depth):
        def hole(found):
            leaves, compounds = GRAMMAR[found[1]]
            inner = depth - rng.choice([1, 1, 2])
            return filled(rng.choice(compounds.split(";") if depth > 0 else leaves), inner)

        return re.sub(r"<([A-Z])>", hole, shape)

    def at(point, shape, depth):
        return filled(shape, depth).replace("POINT", point)

    objective = rng.choice(["f(x) + g(x)", "mean(h[i](x) for i)", "f(x) + mu*norm(x)^2/2"])
    variance = at("X[t]", rng.choice(["mu^2", "mu^2", "0", "<K>", "<N>"]), 1)
    lines = [f"let X[t+1] = {at('X[t]', '<S>', 2)}"]
    lines += [line for line, chance in zip(FIXED, (0.5, 0.5, 0.1, 0.1), strict=True) if rng.random() < chance]
    hypotheses = [usual for usual in USUAL if rng.random() < 0.8]
    hypotheses += [at("x0", "<H>", 2) for _ in range(rng.randrange(3))]
    hypotheses += [at("x", rng.choice(CLASSES), 2) for _ in range(rng.choice([1, 1, 2]))]
    lines += [f"assume a{n}: {hypothesis}" for n, hypothesis in enumerate(hypotheses)]
    shape = rng.choice(
        ["<C>", "<N> <= <N>", "E(<N>) <= <K>*E(<N>)", "E(f(POINT) - f(x_star)) <= <K>*norm(x0 - x_star)^2"]
    )
    claim = at(rng.choice(["X[T]", "X[T]", "X[t+1]", "y"]), shape, rng.choice([1, 2, 3]))
    return PREAMBLE.format(objective=objective, variance=variance) + "\n".join(
        [*lines, f"claim c: {claim}\n"]
    )


def trial(seed, out, **choices):
    """The result of the whole of `check`, its seconds, and the internal errors of its methods and its report."""
    theorem, start = verify.parse(statement(seed), name=f"fuzz{seed}"), time.monotonic()
    result = theorem.check(out=out, **choices)["c"]
    errors = [setback.error for setback in result.setbacks if setback.error]
    errors += re.findall(
        "left out: there was an internal error.*", (out / f"fuzz{seed}.md").read_text("utf-8")
    )
    return result, time.monotonic() - start, errors
