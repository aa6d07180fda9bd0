from typing import Any

from gmpy2 import mpq

from verify.vocabulary.functions import Builtin
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Expr, Lowering, Poly, Simulator, Tracer, Value


class Top(Builtin):
    """The vector with all but its k largest entries set to 0. Ties go to the lower index."""

    takes, gives = (Kind.VECTOR, Kind.NUMBER), Kind.VECTOR

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        graph, vector = tracer.graph, args[0]

        def top(keep: int) -> tuple[Value, ...]:
            if not 0 <= keep <= len(vector):
                raise tracer.undefined(f"the top {keep} of {len(vector)} entries", tree.place)
            graph.effort.spend(len(vector) ** 2)
            sizes = list(enumerate([graph.apply("abs", entry) for entry in vector]))
            ranks = [
                graph.sum([graph.compare("ge" if i < j else "gt", y, x) for i, y in sizes if i != j])
                for j, x in sizes
            ]
            kept = zip([graph.compare("lt", rank, mpq(keep)) for rank in ranks], vector, strict=True)
            return tuple([graph.select(test, entry, graph.mul(mpq(0), entry)) for test, entry in kept])

        return tracer.cases(args[1], top, Kind.VECTOR, tree.place)

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        entries, keep = list(enumerate(args[0])), simulator.whole(args[1], len(args[0]) + 1)
        ranks = [sum((simulator.order(abs(y), abs(x)), j) > (0, i) for i, y in entries) for j, x in entries]
        return tuple([x if ranks[j] < keep else simulator.mp.zero for j, x in entries])

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        kept = terms.limit(args[1], tree.args[1])
        terms.need("value", terms.build.between(0, kept, terms.dimension()), "0 <= {} <= d", tree.args[1])
        return terms.unknown(f"?{self.name}", Kind.VECTOR, (kept, args[0]))

    def facts(self, build: Any, value: Poly, args: tuple[Poly, ...], dimension: Poly) -> list[Any]:
        """It is an orthogonal projection, and keeps at least its share of the squared length."""
        kept, vector = args
        if kept.is_vector or not vector.is_vector:
            return [build.eq(value)] * (not vector.terms)
        rest = vector - value
        lost = build.ge((dimension - kept) * build.dot(vector, vector), dimension * build.dot(rest, rest))
        parts = lost, build.eq(build.dot(value, rest))
        return [build.implies(build.between(0, kept, dimension), part) for part in parts]
