from itertools import product
from math import prod
from typing import Any

from gmpy2 import mpq

from verify.vocabulary.laws import Law, Outcomes
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Drawing, Drawn, Entry, Expr, Lowering, Poly, Printer, Scope, Simulator

# A law of whole numbers with the normal law's moments up to the fifth.
_FIVE = {0: mpq(1, 2), 1: mpq(1, 6), -1: mpq(1, 6), 2: mpq(1, 12), -2: mpq(1, 12)}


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
        value = tuple(map(graph.add, entries, drawing.choice(errors, tree.place)))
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
        if not error.is_vector:
            return entry.at(term, reads, [1]) * prod(range(1, degree, 2)) if degree > 2 else None
        square = build.dot(reads[0], reads[0]).atoms[0]
        pairs = [
            atom for atom, n in term.ordered[0][0] for _ in range(n) if atom == error or error in atom.inside
        ]
        if term.is_vector or (degree == 2 and square in pairs) or (degree > 2 and {*pairs} != {square}):
            return None
        rest = build.substitute(term, dict.fromkeys(pairs, term**0))
        if degree > 2:
            return rest * build.multiply(entry.dimension + n for n in range(0, degree, 2))
        return rest * build.dot(*[build.add(pair.args) - reads[0] for pair in pairs])

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        identity = r"\,I" * (args[0].kind is Kind.VECTOR)
        return (
            rf"\mathcal{{N}}({write.formula(args[0])},{{{write.formula(args[1], 'atom')}}}^{{2}}{identity})"
        )
