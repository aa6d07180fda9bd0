"""Which loop a step after `given` names. Where that hangs on a choice of letters, the formula is refused."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from verify.errors import InputError
from verify.keys import identity
from verify.language.axes import Given, Use
from verify.language.phases import Phase, Phases
from verify.language.rules import Rule
from verify.language.sides import Sight
from verify.language.tree import free_variables


class GivenStep(NamedTuple):
    """One step of a `given`. `before` has the positions of the loops that its earlier steps name."""

    given: Given
    # The names that its `E` reads, and those that the noise of each oracle reads.
    reach: frozenset[str]
    noise: Mapping[str, set[str]]
    sight: Sight
    before: tuple[int, ...] = ()

    @property
    def is_last(self) -> bool:
        return len(self.before) + 1 == len(self.given.steps)

    @property
    def use(self) -> Use:
        variables = set(self.given.steps[len(self.before)])
        letters = free_variables(self.given.tree.args[len(self.before) + 1])
        return Use(variables, {variable.over for variable in variables if variable.over}, letters)

    def reads(self, phase: Phase) -> bool:
        return any(member.rule.name in self.reach for member in phase.members)

    def seen(self, phase: Phase) -> list[Rule]:
        """The draws of `phase` that may be read in the very pass that the earlier steps name."""
        return [rule for rule, _, outer in phase.members if rule.is_draw and self.sight.may_read(rule, outer)]

    def error(self, cause: str) -> InputError:
        tree = self.given.tree
        return InputError(cause, tree.args[len(self.before) + 1].place or tree.place)


def make_loops(phases: Phases, steps: Sequence[GivenStep]) -> None:
    """Where no recurrence gives the loop that a step needs, the draws that it counts make one."""
    axes, has_loops = phases.axes, bool(phases.loops)
    # Steps with a variable go first, since they say which index is meant.
    for step in sorted(steps, key=lambda step: not step.use.variables):
        if _indexed(phases, step.use, phases.loops):
            continue
        candidates = [phase for phase in phases.candidates() if phases.is_plain(phase) or not step.is_last]
        found = _indexed(phases, step.use, candidates)
        if not found and not has_loops and not any(map(step.reads, phases.loops)):
            read = list(filter(step.reads, candidates))
            found = _indexed(phases, axes.use(axes.stepped_fixed), read) or [
                phase for phase in read if any(len(phases.free(member)) == 1 for member in phase.members)
            ]
        members = [identity(member) for phase in found for member in phase.members]
        if len(set(members)) < len(members):
            raise step.error(f"`given` is ambiguous: it may count more than one index of {_names(found)}")
        for phase in found:
            phases.add(phase)
        phases.merge()


def named_loop(phases: Phases, step: GivenStep, loops: Sequence[Phase]) -> Phase:
    """Of `loops`, the one whose index the step reaches; else the only one that the formula reads."""
    axes, use = phases.axes, step.use
    found = _indexed(phases, use, loops)
    found = list(filter(step.reads, found)) or found
    if not found:
        inner = axes.use({axis for loop in loops for member in loop.members for axis in phases.free(member)})
        if use.shares_variable(inner):
            raise step.error("after `given`, name the loops from the outermost in, as `r, k`")
        found = list(filter(step.reads, loops)) or list(loops)
        found = [loop for loop in found if loop.is_run] or found
        if use.shares_letter(axes.use(axes.stepped.union(*(loop.classes for loop in phases.loops)))):
            lettered = [loop for loop in found if use.shares_letter(axes.use(loop.classes))]
            # A letter chooses among loops only as the name of one, which all of its rules use.
            if len(found) == 1 or all(len(axes.use(loop.classes).letters) == 1 for loop in lettered):
                found = lettered
    if not found:
        raise step.error(
            "`given` names no loop that this formula reads; name the loops from the outermost in, "
            "with the indices that the formula uses, as in `E(Y[r,k+1] given r, k)`"
        )
    if len(found) > 1:
        raise step.error(
            f"`given` is ambiguous: it may count the steps of {_names(found, ' or of ')}; "
            "use its index for one of them, as in `E(X[t+1] given t)`"
        )
    _refuse_doubt(phases, step, found[0])
    return found[0]


def refuse_ties(phases: Phases, step: GivenStep, loop: Phase, noise: Mapping[str, Sequence[Rule]]) -> None:
    """Refuse a step whose value would change if two `draw` lines changed places."""
    for other in phases.by_lines(loop, filter(step.seen, phases.items), noise):
        own, name = (loop.draws or [loop.members[0].rule])[0].name, step.seen(other)[0].name
        raise step.error(
            f"`given` is ambiguous: only the order of the lines says whether `{name}` is drawn before or "
            f"after the loop of `{own}`; for before, let a rule of that loop read `{name}`, and for after, let "
            f"the law of `{name}` read the loop's end (a term times 0 will do)"
        )


def _indexed(phases: Phases, use: Use, loops: Sequence[Phase]) -> list[Phase]:
    return [loop for loop in loops if use.shares_variable(phases.axes.use(loop.classes))]


def _refuse_doubt(phases: Phases, step: GivenStep, loop: Phase) -> None:
    if loop.is_contested or not loop.classes.isdisjoint(phases.axes.contested):
        raise step.error(
            f"`given` is ambiguous: the loop of {_names([loop])} may run over more than one index of a draw"
        )
    for axis in sorted(loop.classes - phases.axes.stepped):
        if phases.is_apart(loop, axis):
            raise step.error(
                f"`given` is ambiguous: only a letter puts `{axis[0]}` in the loop that it names"
            )
    for other in phases.items:
        if other is loop or not step.reads(other):
            continue
        read = step.seen(other) or _brought(phases, loop, other)
        if read and _is_in_doubt(phases, step, loop, other):
            raise step.error(
                f"`given` is ambiguous: the data flow does not say whether `{read[0].name}` is drawn before, "
                f"in or after the loop of {_names([loop])}; read both at one index if they share a loop, "
                "and else give each phase an index of its own and let the later one read the earlier"
            )


def _brought(phases: Phases, loop: Phase, other: Phase) -> list[Rule]:
    """The draws outside `loop` that go in step with `other`, and so might join `loop` if `other` did."""
    use = phases.axes.use(other.classes)
    return [
        member.rule
        for phase in phases.items
        for member in phase.members
        if phase is not loop and member.rule.is_draw
        if use.shares_variable(phases.axes.use(phases.free(member)))
    ]


def _is_in_doubt(phases: Phases, step: GivenStep, loop: Phase, other: Phase) -> bool:
    """Whether `other` might as well be inside `loop`, or on its other side."""
    axes = phases.axes
    use = axes.use(loop.classes)
    use.variables |= step.use.variables
    is_ordered = phases.reads(loop, other) != phases.reads(other, loop)
    for axis in {axis for member in other.members for axis in phases.free(member)}:
        own = axes.use([axis])
        if axis in loop.classes:
            return True
        if axes.share_a_name(loop.classes, [axis]) or (other.is_run and axis not in other.classes):
            continue
        if use.shares_variable(own) or not own.letters.isdisjoint(use.ranges):
            return True
        is_apart = axis not in axes.stepped and phases.is_apart(loop, axis)
        if not is_apart and (use.shares_letter(own) or not is_ordered):
            return True
    if is_ordered or any(b.name in step.noise.get(a.name, ()) for a in loop.draws for b in other.draws):
        return False
    # Only a run that draws has a place among draws that it neither reads nor is read by.
    return not (loop.is_run and (loop.draws or (phases.is_outermost and _is_last(phases, other))))


def _is_last(phases: Phases, phase: Phase) -> bool:
    return not any(phases.reads(other, phase) for other in phases.items if other.is_run)


def _names(phases: Sequence[Phase], joint: str = " and ") -> str:
    firsts = [min(phase.members, key=lambda member: (member.rule.is_draw, member.rank)) for phase in phases]
    return joint.join(dict.fromkeys(f"`{member.rule.name}`" for member in firsts))
