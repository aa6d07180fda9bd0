"""The points that a statement leaves to be solved for: each is a new atom, with the condition that it meets.

Each is declined unless the hypotheses so far show that it exists.
"""

from collections.abc import Callable, Hashable
from typing import Any

from verify.algebra.sparse import combine, difference
from verify.engines.values import label
from verify.errors import Unsupported
from verify.graph.node import ONE, ZERO
from verify.kernel.programs.constants import Coefficient
from verify.kernel.programs.forms import (
    ARGUMENT,
    Basis,
    Form,
    Named,
    Objective,
    Query,
    Solution,
    SymbolEntry,
    key_of,
)
from verify.kernel.programs.hypotheses import Hypotheses


class Solutions:
    def __init__(self, space: Basis, given: Hypotheses) -> None:
        self.space, self.given = space, given
        # The points that are known to lie in each set.
        self.members: dict[SymbolEntry, dict[int, None]] = {}
        # The subgradients and normals that are as integrable as the rest of their equation.
        self.tame: set[int] = set()
        # For the variable of each line search: its direction, and the atom of the whole step.
        self._strides: dict[Any, tuple[Form, int]] = {}

    def subgradient(self, function: Objective, point: Form, name: SymbolEntry) -> Form:
        self.given.require_regular(function)
        if self.given.convexity(function) not in (0, 1):
            raise Unsupported(f"`{label(*name)}` is not assumed convex before a subgradient is taken")
        return function.gradient(point, name)

    def minimiser(self, function: Objective, region: SymbolEntry | None, noun: Hashable) -> Form:
        space, given = self.space, self.given
        given.require_regular(function)
        side = given.convexity(function)
        if side is None or (side <= 0 and (region, "bounded") not in given.shown):
            raise Unsupported("a minimiser is not known to exist: it needs strong convexity, or a `diameter`")
        key = noun, function.shape, key_of(function.slope), key_of(function.level), region
        atom = space.atom(Named("chosen", key), space.reads(function.slope) | space.behind(function.level))
        if atom not in space.solutions:
            point = {atom: ONE}
            vector = function.gradient(point, atom)
            if region:
                vector[space.atom(Query(region, space.number(point), atom))] = ONE
                self.members.setdefault(region, {})[space.number(point)] = None
            space.solutions[atom] = Solution(vector)
            tagged = [
                own
                for own in vector
                if space.atoms[own][2:3] == (atom,) and isinstance(space.atoms[own], Query)
            ]
            loose = [own for own in tagged if not given.is_lipschitz(space.atoms[own].function)]
            self.tame.update(loose if len(loose) == 1 else ())
        return {atom: ONE}

    def resolvent(
        self, name: SymbolEntry, gamma: Coefficient, point: Form, image: Callable[[Form], Form]
    ) -> Form:
        is_solvable = {(name, "monotone"), (name, "Lipschitz")} <= {*self.given.shown}
        if not is_solvable or self.given.constants.sign(gamma) < 0:
            raise Unsupported(
                f"a resolvent of `{label(*name)}` is not known to exist: it must be monotone and Lipschitz"
            )
        atom = self.space.atom(Named("chosen", (name, gamma, key_of(point))), self.space.reads(point))
        if atom not in self.space.solutions:
            self.space.solutions[atom] = Solution(
                combine([(ONE, {atom: ONE}), (gamma, image({atom: ONE})), (-ONE, point)])
            )
        return {atom: ONE}

    def line(self, direction: Form, depth: Hashable) -> Form:
        """A vector times the variable of a line search."""
        sources = self.space.reads(direction) | {ARGUMENT}
        return (
            {self.space.atom(Named("line", (self.space.number(direction), depth)), sources): ONE}
            if direction
            else {}
        )

    def length(self, formula: Form, depth: Hashable) -> Form:
        """The s at which a strongly convex function is least on a line. Only s times the direction is known."""
        space, given = self.space, self.given
        moving = {key: weight for key, weight in formula.items() if ARGUMENT in space.behind({key: weight})}
        queries = [space.variables[key[0]] if len(key) == 1 else None for key in moving]
        points = {query.point if isinstance(query, Query) else None for query in queries}
        point = space.vectors[number] if len(points) == 1 and (number := points.pop()) is not None else {}
        lines = [atom for atom in point if ARGUMENT in space.sources[atom]]
        if len(lines) != 1 or space.atoms[lines[0]][0] != "line" or space.atoms[lines[0]].label[1] != depth:
            raise Unsupported("a line search is not of a free function along one direction")
        direction, start = (
            space.vectors[space.atoms[lines[0]].label[0]],
            difference(point, {lines[0]: point[lines[0]]}),
        )
        parts = zip(moving.values(), filter(None, queries), strict=True)
        function = Objective(
            space, combine((weight, space.variable(Query(q.function, ARGUMENT))) for weight, q in parts)
        )
        if (
            ARGUMENT in space.reads(direction)
            or given.convexity(function) != 1
            or not all(map(given.is_smooth, function.parts))
        ):
            raise Unsupported("a line search needs a smooth and strongly convex function")
        sources = space.reads(start) | space.reads(direction)
        stride = space.atom(Named("chosen", key_of(formula)), sources)
        gradient = function.gradient(combine([(ONE, start), (point[lines[0]], {stride: ONE})]))
        space.solutions[stride] = Solution(
            {}, (space.dot(gradient, direction), space.dot(gradient, {stride: ONE}))
        )
        length = space.variable(Named("length", (sources, stride)))
        self._strides[next(iter(length))] = direction, stride
        return length

    def stride(self, scalar: Form, vector: Form) -> Form | None:
        """Their product, if they are multiples of a line search's length and of its direction."""
        if len(scalar) != 1 or (found := self._strides.get(next(iter(scalar)))) is None:
            return None
        (direction, stride), (weight,) = found, scalar.values()
        atom = next(iter(direction))
        ratio = vector.get(atom, ZERO) * self.given.constants.inverse(direction[atom])
        return combine([(weight * ratio, {stride: ONE})]) if combine([(ratio, direction)]) == vector else None
