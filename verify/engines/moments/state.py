"""Cutting off what a round reads of earlier rounds as its state, until the state is closed."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from gmpy2 import mpq

from verify.engines.moments.expansion import Label
from verify.engines.moments.outputs import Outputs
from verify.engines.moments.shapes import scalars
from verify.engines.trace import Tracer
from verify.engines.values import Members, entrywise, shaped
from verify.errors import Unsupported
from verify.graph.node import Fault, Node, Value

# How many rounds back, and ahead, a formula may read.
_BEHIND, _AHEAD = 64, 3


class Ahead(Unsupported):
    """An entry of `name` reads a draw of a later round, so the state must stop one round sooner for it."""

    def __init__(self, name: Hashable) -> None:
        super().__init__("a round reads the draws of later rounds")
        self.name = name


class Absolute(Unsupported):
    """A formula names a round by its number. It can be traced again with that round as the origin."""

    def __init__(self, origin: int) -> None:
        super().__init__("a formula reads rounds that are far apart")
        self.origin = origin


@dataclass(frozen=True)
class _Cut:
    """A scalar or vector of the state, with how to trace its first value and its value one round later."""

    name: Hashable
    atoms: tuple[int, ...]
    first: Callable[[], Any]
    following: Callable[[], Any]


class StateTracer(Tracer):
    """An index may be a node that reads the clock. Where `origin` is set, the clock is known to show
    that number, or the value of the draw of that name.
    """

    def __init__(self, outputs: Outputs) -> None:
        run, main = outputs.run, outputs.run.clients.main
        super().__init__(main.statement, main.graph)
        self.outputs, self.run, self.main, self.roles, self.clock = outputs, run, main, run.roles, run.clock
        self.origin: int | str | None = None
        self.state: dict[Hashable, Any] = {}
        self.outside = self.graph.fault(Fault("an index out of range"))
        self._cuts: list[_Cut] = []
        self._closed = 0

    @contextmanager
    def pinned(self, origin: int | str | None) -> Iterator[None]:
        outer, self.origin = self.origin, origin
        try:
            yield
        finally:
            self.origin = outer

    def offset(self, index: Any) -> int:
        """How many rounds from now `index` is."""
        if type(index) is Node:
            slope, offset = self.clock.line(index) or (0, 0)
            if slope != 1 or not -_BEHIND <= offset <= _AHEAD:
                raise Unsupported("an index is not a few rounds from the current one")
            return offset
        number = self.whole(mpq(index), None)
        if type(self.origin) is not int or number - self.origin > _AHEAD:
            raise Absolute(number)
        return self.offset(self.clock.after(number - self.origin))

    def only_from(self, start: int, value: Any, otherwise: Value) -> Any:
        """`value` from round `start` on."""
        if start <= 0:
            return value
        return self._where(self.graph.compare("ge", self.clock.now, mpq(start)), value, otherwise)

    def _where(self, condition: Value, value: Any, otherwise: Value) -> Any:
        if isinstance(value, Members):
            raise Unsupported("a set is read outside its round")
        return entrywise(lambda entry: self.graph.select(condition, entry, otherwise), (value,), None)

    def cut(
        self,
        name: Hashable,
        indices: tuple[Any, ...],
        shape: Any,
        first: Callable[[], Any],
        following: Callable[[], Any],
    ) -> Any:
        """New state with the shape of `shape`."""
        if shape == ():
            raise Unsupported("the state has no coordinates")
        inputs, atoms = zip(
            *[self.run.state(Label(name, indices, n)) for n in range(len(scalars(shape)))], strict=True
        )
        self._cuts.append(_Cut(name, atoms, first, following))
        return shaped(inputs, shape)

    def close(self) -> None:
        """Trace the updates of all state read so far, and make sure that the moments then form a closed system."""
        cuts, position = self._cuts, self._closed
        firsts: dict[int, Value] = {}
        nexts: dict[int, Value] = {}
        while position < len(cuts):
            cut = cuts[position]
            position += 1
            with self.pinned(None):
                first, following = scalars(cut.first()), scalars(cut.following())
            if not len(first) == len(following) == len(cut.atoms):
                raise Unsupported("a vector of the state is not a point")
            later = any(type(part) is Node and part.stamp >= (self.roles.position, 1) for part in following)
            if later or not self.run.is_early(first):
                raise Ahead(cut.name)
            firsts.update(zip(cut.atoms, first, strict=True))
            nexts.update(zip(cut.atoms, following, strict=True))
        if nexts:
            if self.outputs.reads_moments(list(nexts.values())):
                raise Unsupported("a round reads an expectation")
            self.run.add_state(firsts, nexts)
        self.outputs.close()
        self._closed = position

    def is_closed(self) -> bool:
        return self._closed == len(self._cuts) and self.outputs.is_closed()
