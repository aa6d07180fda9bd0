"""The parts of one pass of a loop: which rules share an inner loop, and the order of the parts."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, permutations, product
from typing import NamedTuple

from verify.errors import InputError
from verify.keys import identity
from verify.language.axes import Axes
from verify.language.flow import Flow, closure
from verify.language.rules import Rule, Slot
from verify.language.timeline import Axis


class Member(NamedTuple):
    """A draw or a step of a recurrence, with its own variables for the loops around it."""

    rule: Rule
    # Its place among the lines.
    rank: int
    outer: tuple[str, ...] = ()


@dataclass(eq=False)
class Phase:
    """A loop over `classes` of axes or, if there are none, one draw."""

    members: list[Member]
    classes: set[Axis] = field(default_factory=set)
    # Whether some rule might as well run this loop over another of its indices.
    is_contested: bool = False

    @property
    def draws(self) -> list[Rule]:
        return [member.rule for member in self.members if member.rule.is_draw]

    @property
    def is_run(self) -> bool:
        return not all(member.rule.is_draw for member in self.members)


class Phases:
    """Sorts `members` into `items`. `nesting` has the pairs (inner, outer) of classes that data flow shows."""

    def __init__(
        self, flow: Flow, axes: Axes, nesting: set[tuple[Axis, Axis]], members: Sequence[Member]
    ) -> None:
        self.flow, self.axes = flow, axes
        self.is_outermost = not any(member.outer for member in members)
        self.items: list[Phase] = []
        self._members = {identity(member.rule): member for member in members}
        self._sources: dict[Hashable, set[Hashable]] = {}
        # What `ordered` went by, but for the lines: the phases that each waits for, and its tier.
        self._waits: dict[Phase, set[Phase]] = {}
        self._tiers: dict[Phase, int] = {}
        loops: dict[Axis, Phase] = {}
        for member in members:
            if nest := self._nest(member, nesting):
                if nest[0] not in loops:
                    self.items.append(loops.setdefault(nest[0], Phase([], {nest[0]})))
                loops[nest[0]].members.append(member)
            elif member.rule.is_draw:
                self.items.append(Phase([member]))
        self.merge()

    @property
    def loops(self) -> list[Phase]:
        return [phase for phase in self.items if phase.classes]

    def free(self, member: Member) -> list[Axis]:
        """The classes of the indices that no outer loop has taken."""
        return [axis for letter, axis in self.axes.of(member.rule) if letter not in member.outer]

    def inside(self, loop: Phase) -> list[Member]:
        members = []
        for rule, rank, outer in sorted(loop.members, key=lambda member: member.rank):
            letter = next(v for v, axis in self.axes.of(rule) if axis in loop.classes and v not in outer)
            members.append(Member(rule, rank, (*outer, letter)))
        return members

    def candidates(self) -> list[Phase]:
        """The loops that could be made of indices that no rule steps."""
        found: dict[Axis, Phase] = {}
        for phase in self.items:
            for member in phase.members:
                for axis in self.free(member):
                    if axis in phase.classes:
                        break
                    if axis not in self.axes.stepped:
                        found.setdefault(axis, Phase([], {axis})).members.append(member)
        return [phase for phase in found.values() if phase.draws]

    def is_plain(self, candidate: Phase) -> bool:
        """Whether none of its rules is in a loop yet."""
        looped = {identity(member) for loop in self.loops for member in loop.members}
        return looped.isdisjoint(map(identity, candidate.members))

    def add(self, loop: Phase) -> None:
        """Make a loop of these members, wherever they were."""
        moved = set(map(identity, loop.members))
        for phase in self.items:
            phase.members = [member for member in phase.members if identity(member) not in moved]
        self.items = [*(phase for phase in self.items if phase.members), loop]

    def merge(self) -> None:
        """Join loops that run side by side, and put draws in the loops that they go with."""
        while pair := next(self._joinable(), None):
            loop, other = pair
            contested = loop.is_contested or other.is_contested or self._is_a_guess(loop, other)
            self.add(Phase([*loop.members, *other.members], loop.classes | other.classes, contested))

    def reads(self, phase: Phase, other: Phase) -> bool:
        """Whether any rule of `phase` reads one of `other` within one pass of the outer loops."""
        return not self._read_by(phase.members).isdisjoint(identity(member.rule) for member in other.members)

    def is_apart(self, loop: Phase, axis: Axis) -> bool:
        """Whether an index that no rule steps is seen to be something else than the index of `loop`."""
        use, own = self.axes.use(loop.classes - {axis}), self.axes.use([axis])
        if self.axes.share_a_name(loop.classes - {axis}, [axis]):
            return True
        return not use.shares_variable(own) and use.ranges_apart(own)

    def ordered(self, *, strictly: bool, watched: Iterable[tuple[Phase, Phase]]) -> list[Phase]:
        """Data flow first, then the order of the lines. Only draws are waited for.

        Unless `strictly`, a loop may go before a draw that only its bookkeeping reads. Between the `watched`
        pairs, whose order a `given` can tell, bookkeeping always counts.
        """
        waiting = sorted(
            (phase for phase in self.items if phase.draws),
            key=lambda phase: min(member.rank for member in phase.members if member.rule.is_draw),
        )
        self.flow.effort.spend(len(waiting) * len(self._members) // 3)
        needs = {phase: self._needs(phase, waiting, self.is_outermost) for phase in self.items}
        needs |= {loop: self._needs(loop, waiting, True) for loop in self.loops if not loop.draws}
        for pair in watched:
            for later, earlier in (pair, pair[::-1]):
                if self.reads(later, earlier) and not self.reads(earlier, later):
                    needs[later] |= {earlier} if earlier.draws else needs[earlier] - {later}
        runs = [phase for phase in self.items if phase.is_run and self.is_outermost]
        needed = {other for run in runs for other in needs[run]}
        self._waits = needs
        self._tiers = {p: 1 if p in runs else 0 if p in needed else 2 for p in waiting}
        waiting.sort(key=self._tiers.__getitem__)
        done: list[Phase] = []
        while waiting:
            ready = next((phase for phase in waiting if needs[phase].isdisjoint(waiting)), None)
            if ready is None and not strictly:
                ready = next((phase for phase in waiting if not self._needs(phase, waiting, False)), None)
            if ready is None:
                names = ", ".join(dict.fromkeys(f"`{phase.draws[0].name}`" for phase in waiting))
                cause = (
                    f"these draws cannot be ordered: {names}; give each phase of the run an index of its own"
                )
                raise InputError(cause, waiting[0].draws[0].place)
            waiting.remove(ready)
            done.append(ready)
        for loop in (loop for loop in self.loops if not loop.draws):
            done.insert(
                max((n + 1 for n, other in enumerate(done) if self.reads(loop, other)), default=0), loop
            )
        return done

    def by_lines(
        self, loop: Phase, others: Iterable[Phase], noise: Mapping[str, Sequence[Rule]]
    ) -> list[Phase]:
        """Those of `others` that `ordered` might put on the other side of `loop`, if lines were moved."""
        tiers = self._tiers
        # Noise moves no draw, but an order in which it reads ahead is refused.
        waits = {phase: needs | self._heard(phase, noise) for phase, needs in self._waits.items()}
        before = closure([loop], waits)
        last = max((tiers[phase] for phase in before if phase.draws), default=-1)

        def is_settled(other: Phase) -> bool:
            own = closure([other], waits)
            if other in before or tiers[other] > last or ({loop} if loop.draws else waits[loop]) <= own:
                return True
            return bool(loop.draws) and max(map(tiers.__getitem__, own)) < tiers[loop]

        return [other for other in others if not is_settled(other)]

    def _heard(self, phase: Phase, noise: Mapping[str, Sequence[Rule]]) -> set[Phase]:
        """The phases whose draws the noise of `phase` reads within one pass of the outer loops."""
        found = set()
        for rule, _, outer in phase.members:
            for law in noise.get(rule.name, ()) if rule.is_oracle else ():
                at = {
                    own.variable: Slot(slot.variable, slot.offset - own.offset)
                    for own, slot in zip(rule.pattern, law.pattern, strict=True)
                }
                found |= self._in_pass(law, [at[letter] for letter in outer]) if law.overlaps(rule) else set()
        return (
            {other for other in self.items if not found.isdisjoint(map(identity, other.draws))}
            if found
            else set()
        )

    def _nest(self, member: Member, nesting: set[tuple[Axis, Axis]]) -> list[Axis]:
        """The loops of a rule that are still to come, from the outermost in."""
        rule = member.rule
        loops = [axis for axis in self.free(member) if axis in self.axes.stepped]
        depths = {inner: sum((inner, outer) in nesting for outer in loops) for inner in loops}
        loops.sort(key=depths.__getitem__)
        own = {axis for letter, axis in self.axes.of(rule) if letter in self.flow.steps(rule)}
        # A rule that only carries an inner index along is no part of that loop.
        while loops and not rule.is_draw and loops[-1] not in own:
            loops.pop()
        return loops

    def _joinable(self) -> Iterator[tuple[Phase, Phase]]:
        """The pairs that are one loop, those with the most to show for it first.

        Where one only follows the other, that takes both a shared variable and a shared letter.
        """
        loops = self.loops
        candidates = self.candidates() if loops else []
        self.flow.effort.spend(len(loops) * (len(loops) + len(candidates)) // 30)
        uses = {phase: self.axes.use(phase.classes) for phase in (*loops, *candidates)}
        for shares_variable, shares_letter in ((True, True), (True, False), (False, True)):
            for loop, other in chain(permutations(loops, 2), product(loops, candidates)):
                use, own = uses[loop], uses[other]
                if use.shares_variable(own) != shares_variable or use.shares_letter(own) != shares_letter:
                    continue
                if self.axes.share_a_name(loop.classes, other.classes):
                    continue
                by_letter = other not in loops and not shares_variable
                if by_letter and (self.is_apart(loop, *other.classes) or self._is_read(other, loops, loop)):
                    continue
                is_sure = shares_variable and not use.letters.isdisjoint(own.letters)
                if is_sure or self.reads(loop, other) == self.reads(other, loop):
                    yield loop, other

    def _is_read(self, phase: Phase, loops: Sequence[Phase], but: Phase) -> bool:
        return any(self.reads(loop, phase) for loop in loops if loop is not but)

    def _is_a_guess(self, loop: Phase, other: Phase) -> bool:
        """Whether only a letter says by which of its indices `other` joins `loop`."""
        use = self.axes.use(loop.classes)
        rest = {axis for member in other.members for axis in self.free(member)} - other.classes
        if use.shares_variable(self.axes.use(rest)):
            return True
        if use.shares_variable(self.axes.use(other.classes)) or not other.classes.isdisjoint(
            self.axes.stepped
        ):
            return False
        return not all(self.is_apart(loop, axis) for axis in rest - self.axes.stepped)

    def _needs(self, phase: Phase, others: Sequence[Phase], bookkeeping: bool) -> set[Phase]:
        # Inside a round only draws order draws, so that bookkeeping never moves one.
        read = self._read_by(member for member in phase.members if bookkeeping or member.rule.is_draw)
        if not read:
            return set()
        return {
            other
            for other in others
            if other is not phase and not read.isdisjoint(map(identity, other.draws))
        }

    def _read_by(self, members: Iterable[Member]) -> set[Hashable]:
        """The ids of the rules that `members` read within one pass of the outer loops."""
        found: set[Hashable] = set()
        for rule, _, outer in members:
            if identity(rule) not in self._sources:
                self._sources[identity(rule)] = self._in_pass(rule, list(map(Slot, outer)))
            found |= self._sources[identity(rule)]
        return found

    def _in_pass(self, rule: Rule, outer: list[Slot]) -> set[Hashable]:
        return {
            identity(read.rule)
            for read in self.flow.reads(rule)
            if (source := self._members.get(identity(read.rule)))
            and [read.binding[letter] for letter in source.outer] == outer
        }
