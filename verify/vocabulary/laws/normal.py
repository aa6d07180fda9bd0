from itertools import product
from math import prod
from typing import Any

from gmpy2 import mpq

from verify.vocabulary.laws import Law, Outcomes
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Drawing, Drawn, Entry, Expr, Lowering, Poly, Printer, Scope, Simulator

# A law of whole numbers with the normal law's moments up to the fifth.
_FIVE = {0: mpq(1, 2), 1: mpq(1, 6), -1: mpq(1, 6), 2: mpq(1, 12), -2: mpq(1, 12)}
# The pairings of more factors are too many.
_HIGHEST = 8


class Normal(Law):
    """Its covariance is s²I. An instance draws from a finite law with all the moments that the statement needs."""

    takes, gives, verb, usage = (None, Kind.NUMBER), None, "add noise to", "mean, deviation"
    isotropic = is_normal = True

    def trace(self, drawing: Drawing, tree: Expr, scope: Scope) -> Any:
        graph, (mean, deviation) = drawing.graph, drawing.arguments(tree, scope)
        entries = mean if type(mean) is tuple else (mean,)
        if drawing.degree() > 3:
            graph.effort.spend(len(_FIVE) ** min(len(entries), 20), "the moments of a normal law")
            points = [
                (z, prod(map(_FIVE.__getitem__, z), start=mpq(1)))
                for z in product(_FIVE, repeat=len(entries))
            ]
        else:
            # The rows of a Hadamard matrix and their opposites.
            rows = 1 << max(len(entries) - 1, 0).bit_length()
            signs = [[(-1) ** (row & j).bit_count() for j in range(len(entries))] for row in range(rows)]
            points = [(tuple([side * s for s in row]), mpq(1, 2 * rows)) for row in signs for side in (1, -1)]
        errors = [(tuple([graph.mul(mpq(n), deviation) for n in z]), p) for z, p in points]
        value = tuple(map(graph.add, entries, drawing.choice(errors, tree.place), strict=True))
        return drawing.tracer.called(value if type(mean) is tuple else value[0], (deviation,))

    def simulate(self, simulator: Simulator, args: list[Any], noise: Any) -> Outcomes:
        """By Gauss-Hermite nodes."""
        mp, (mean, deviation) = simulator.mp, args
        nodes = [(mp.zero, mp.mpf(2) / 3), (mp.sqrt(3), mp.one / 6), (-mp.sqrt(3), mp.one / 6)]
        nodes = nodes if simulator.degree() > 3 else [(mp.one, mp.one / 2), (-mp.one, mp.one / 2)]
        if type(mean) is not tuple:
            return [(mean + deviation * z, p) for z, p in nodes]
        simulator.effort.spend(len(nodes) ** min(len(mean), 30), "the simulator")
        return [
            (
                tuple([m + deviation * z for m, (z, _) in zip(mean, own, strict=True)]),
                mp.fprod(p for _, p in own),
            )
            for own in product(nodes, repeat=len(mean))
        ]

    def require(self, terms: Lowering, tree: Expr, args: list[Poly]) -> None:
        """It always exists."""

    def lower(self, terms: Lowering, drawn: Drawn, args: list[Poly]) -> Poly:
        return args[0] + args[1] * drawn.value()

    def facts(self, entry: Entry) -> list[Any]:
        build, error = entry.build, entry.drawn.value()
        square, size = (build.dot(error, error), entry.dimension) if error.is_vector else (error**2, error**0)
        return [build.eq(size, entry.expected(square))]

    def average(self, entry: Entry, term: Poly, reads: list[Poly]) -> Poly | None:
        """By Isserlis's theorem. The plain square is left to `facts`, so that it can bound a product."""
        build, error = entry.build, reads[0].atoms[0]
        if any(error in side.inside for side in build.sides(term)):
            return None
        if (degree := build.sides(term).count(error)) % 2:
            return term * 0
        if error.is_vector and degree > _HIGHEST:
            return None
        if not error.is_vector:
            return entry.at(term, reads, [1]) * prod(range(1, degree, 2)) if degree > 2 else None
        # The length of the error is independent of its direction.
        square = build.dot(reads[0], reads[0]).atoms[0]
        factors = [atom for atom, n in term.ordered[0][0] for _ in range(n)]
        lengths = factors.count(square)
        if degree == 2 and lengths:
            return None
        partners = [build.add(a.args) - reads[0] for a in factors if error in a.inside and a != square]
        rest = build.multiply(a.poly for a in factors if a != error and error not in a.inside)
        scale = build.multiply(entry.dimension + degree - 2 * n for n in range(1, lengths + 1))
        if error not in factors:
            return term.ordered[0][1] * rest * scale * _pairings(build, partners)
        ways = [v * _pairings(build, partners[:n] + partners[n + 1 :]) for n, v in enumerate(partners)]
        return term.ordered[0][1] * rest * scale * build.add(ways)

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        identity = r"\,I" * (args[0].kind is Kind.VECTOR)
        return (
            rf"\mathcal{{N}}({write.formula(args[0])},{{{write.formula(args[1], 'atom')}}}^{{2}}{identity})"
        )


def _pairings(build: Any, vectors: list[Poly]) -> Poly:
    """The mean of the product of their inner products with a standard normal vector."""
    if not vectors:
        return build.multiply([])
    first, *rest = vectors
    return build.add(
        build.dot(first, other) * _pairings(build, rest[:n] + rest[n + 1 :]) for n, other in enumerate(rest)
    )
