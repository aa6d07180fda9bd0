"""Working out the order of the draws that some formulas read. Nothing that they do not read has a say."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from verify.errors import InputError, Place, TooMuchWork
from verify.keys import identity
from verify.language.axes import Axes, Scan
from verify.language.flow import Flow
from verify.language.given import GivenStep, make_loops, named_loop, refuse_ties
from verify.language.phases import Member, Phase, Phases
from verify.language.rules import Rule, Slot
from verify.language.sides import Sight
from verify.language.timeline import Axis, Loop, StampPattern, Timeline
from verify.language.tree import Expr

if TYPE_CHECKING:
    from verify.language.statement import Statement

# By the place of a `given`, its number of steps and the left side of a draw: what `Sight.side` says.
_Sides = dict[tuple[Place | None, int, str, tuple[Slot, ...]], tuple[str, ...]]


class Planner:
    def __init__(self, statement: Statement, flow: Flow) -> None:
        self.statement, self.flow = statement, flow
        self._scans: dict[Hashable, Scan] = {}
        self._sights: dict[Hashable, Sight] = {}
        self._alone: dict[Hashable, list[_Sides | None]] = {}

    def timeline(self, formulas: Sequence[Expr]) -> Timeline:
        timeline = self.checked(formulas)
        if unread := [r for r in self.statement.draw_lines if (r.name, r.pattern) not in timeline.routes]:
            return replace(timeline, routes={**self._after(timeline, unread), **timeline.routes})
        return timeline

    def checked(self, formulas: Sequence[Expr]) -> Timeline:
        """As `timeline`, with no routes for the draws that are not read. The last formula is the claim."""
        plan = self._plan(formulas)
        self._refuse_foresight(plan.timeline)
        for formula in formulas if plan.sides else ():
            for sides in self._by_parts(formula):
                # A part that is in doubt by itself may lean on its own formula and the claim, and on no other.
                own = self._plan([formula, formulas[-1]]).sides if sides is None else sides
                if moved := next((key for key, side in own.items() if plan.sides[key] != side), None):
                    raise InputError(
                        f"`given` is ambiguous: when `{moved[2]}` is drawn depends on what another hypothesis "
                        "or condition reads; let this formula read that too (a term times 0 will do)",
                        moved[0],
                    )
        return plan.timeline

    def whole(self) -> Timeline:
        """The order of all the draws, for a file with no claim."""
        timeline = self._of_rules(self.statement.rules)
        self._refuse_foresight(timeline)
        return timeline

    def scan(self, rule: Rule) -> Scan:
        if identity(rule) not in self._scans:
            self._scans[identity(rule)] = Scan(rule.body, rule)
        return self._scans[identity(rule)]

    def sight(self, given: Expr) -> Sight:
        if identity(given) not in self._sights:
            self._sights[identity(given)] = Sight(self.statement, given, self.flow.effort)
        return self._sights[identity(given)]

    def _plan(self, formulas: Sequence[Expr]) -> _Plan:
        names = self.statement.reach(*formulas)
        return _Plan(self, names, [(None, Scan(tree)) for tree in formulas], conditions=True)

    def _by_parts(self, formula: Expr) -> list[_Sides | None]:
        """What each part with a `given` means by itself, or None if it is in doubt."""
        if identity(formula) not in self._alone:
            found = self._alone[identity(formula)] = []
            for part in _parts(formula):
                names = self.statement.reach(part) & self.statement.random
                rules = [rule for name in names for rule in self.statement.rules.get(name, ())]
                if Scan(part).givens or any(self.scan(rule).givens for rule in rules):
                    try:
                        found.append(self._plan([part]).sides)
                    except InputError:
                        found.append(None)
        return self._alone[identity(formula)]

    def _of_rules(self, names: Iterable[str]) -> Timeline:
        read = self.statement.reach(*[Expr("ref", name=name) for name in names])
        return _Plan(self, read, [], conditions=False).timeline

    def _after(
        self, timeline: Timeline, draws: Sequence[Rule]
    ) -> dict[tuple[str, tuple[Slot, ...]], StampPattern]:
        """Routes for unread draws, whose noise is still checked. They need not have an order."""
        end = len(timeline.run.items)
        with suppress(InputError, TooMuchWork):
            routes = self._of_rules({rule.name for rule in draws}).routes
            return {key: (end, *route) for key, route in routes.items()}
        return {(rule.name, rule.pattern): (end, n) for n, rule in enumerate(draws)}

    def _refuse_foresight(self, timeline: Timeline) -> None:
        for rule in self.statement.draw_lines:
            if (rule.name, rule.pattern) in timeline.routes:
                _refuse_foresight(timeline, self.flow, rule, None)
                for law in self.statement.noise.get(rule.name, ()) if rule.is_oracle else ():
                    if law.covers(rule):
                        _refuse_foresight(timeline, self.flow, rule, law.body_at(rule.pattern, ()))


def _parts(tree: Expr) -> Iterator[Expr]:
    """The comparisons of a formula, each inside its quantifiers."""
    if tree.op in ("all", "any"):
        yield from (replace(tree, args=(part, tree.args[1])) for part in _parts(tree.args[0]))
    elif tree.op in ("and", "chain", "or", "not", "implies"):
        yield from (part for arg in tree.args for part in _parts(arg))
    else:
        yield tree


def _refuse_foresight(timeline: Timeline, flow: Flow, draw: Rule, noise: Expr | None) -> None:
    own = timeline.routes[draw.name, draw.pattern]
    for other, _, binding, origin, _ in flow.upstream(draw, noise) if noise else flow.reads(draw):
        if not other.is_draw:
            continue
        for mine, theirs in zip(own, timeline.routes[other.name, other.pattern], strict=False):
            if isinstance(mine, int) and isinstance(theirs, int):
                ahead = theirs - mine
            elif (index := binding[str(theirs)]) and index.variable == mine:
                ahead = index.offset
            else:
                ahead = -1  # not known until the run is evaluated, which checks it again
            if ahead:
                break
        if ahead >= 0:
            what, when = "its noise" if noise else "its law", "later" if ahead else "in the same step"
            cause = f"`{draw.name}` may read only strictly earlier steps, but {what} reads `{other.name}`, drawn {when}"
            raise InputError(cause, origin.place)


class _Plan:
    """The timeline of the rules of `names`. With `conditions`, each `given` is tied to its loops."""

    def __init__(
        self, planner: Planner, names: set[str], formulas: list[tuple[Rule | None, Scan]], *, conditions: bool
    ) -> None:
        statement = self.statement = planner.statement
        flow = self.flow = planner.flow
        rules = [rule for name, group in statement.rules.items() if name in names for rule in group]
        noise = [rule for name in sorted(names) for rule in statement.noise.get(name, ())]
        scans = [*formulas, *((rule, planner.scan(rule)) for rule in (*rules, *noise))]
        flow.effort.spend(len(scans) // 4)
        stepping = [rule for rule in rules if not rule.is_draw and flow.steps(rule)]
        timed = [rule for rule in statement.draw_lines if rule.name in names]
        timed += sorted(
            (rule for rule in stepping if rule.name in statement.random), key=lambda rule: rule.name
        )
        self.axes = Axes(flow, timed, [rule for rule in stepping if rule.name not in statement.random], scans)
        self.nesting = self._nesting(timed)
        self.letters = {letter for rule in stepping for letter in flow.steps(rule)}
        self.routes: dict[tuple[str, tuple[Slot, ...]], StampPattern] = {}
        self.given: dict[tuple[Place | None, int], tuple[int, ...]] = {}
        givens = [given for _, scan in scans for given in scan.givens] if conditions else []
        noisy = names & statement.noise.keys() if givens else ()
        heard = {name: statement.reach(*(law.body for law in statement.noise[name])) for name in noisy}
        steps = [
            GivenStep(given, reach, heard, planner.sight(given.tree))
            for given in givens
            if (reach := frozenset(statement.reach(given.tree.args[0]))) & statement.draws
        ]
        # Only `given` and an oracle's terms can tell in which step a draw is made.
        self.cut = [r for r in timed if r.cut and r.is_draw and (steps or r.is_oracle)]
        members = [Member(rule, rank) for rank, rule in enumerate(timed)]
        items = self._arrange(members, steps, ())
        if not any(isinstance(item, Loop) and item.steps for item in items):
            items += self._fixed_loops(stepping)
        for tree, variables in givens:
            # Those that are left read no draw, so any moment will do.
            self.given.setdefault((tree.place, len(variables)), (len(items),) * len(variables))
        self.timeline = Timeline(Loop("", items), frozenset(self.letters), self.routes, self.given)
        self.sides: _Sides = {}
        for step, rule in ((step, rule) for step in steps for rule in timed if rule.is_draw):
            if step.sight.may_read(rule, ()):
                key, left = (step.given.tree.place, len(step.given.steps)), (rule.name, rule.pattern)
                self.sides[(*key, *left)] = step.sight.side(rule, self.routes[left], self.given[key])

    def _fixed_loops(self, stepping: Sequence[Rule]) -> tuple[Loop, ...]:
        """The outer loops of a run that reads no draw. They order nothing, but say how long the run is."""
        outer = [next(v for v, _ in rule.pattern if v and v in self.letters) for rule in stepping]
        return tuple(Loop(letter, ()) for letter in dict.fromkeys(outer))

    def _nesting(self, timed: Sequence[Rule]) -> set[tuple[Axis, Axis]]:
        """The pairs (inner, outer) of loops.

        A rule for whole rounds reads the rules of the inner steps. Failing that, those read the round's.
        """
        known = set(map(identity, timed))
        ends, starts = set(), set()
        for rule in timed:
            own, steps = dict(self.axes.of(rule)), self.flow.steps(rule)
            for read in self.flow.reads(rule) if steps else ():
                if identity(read.rule) not in known:
                    continue
                theirs = dict(self.axes.of(read.rule))
                stepped = {theirs[letter] for letter in self.flow.steps(read.rule)}
                for letter in {index.variable for index in read.binding.values() if index and index.variable}:
                    if letter in steps:
                        ends |= {(axis, own[letter]) for axis in stepped - set(own.values())}
                    if own[letter] in stepped:
                        starts |= {(own[v], own[letter]) for v in steps if own[v] not in theirs.values()}
        return ends | {(inner, outer) for inner, outer in starts if (outer, inner) not in ends}

    def _arrange(
        self, members: Sequence[Member], steps: Sequence[GivenStep], positions: tuple[int, ...]
    ) -> tuple[Loop | Rule, ...]:
        phases = Phases(self.flow, self.axes, self.nesting, members)
        make_loops(phases, steps)
        loops = phases.loops
        self._add_warm_ups(phases)
        named = [(step, named_loop(phases, step, loops)) for step in steps]
        items: list[Loop | Rule] = []
        watched = [(loop, other) for step, loop in named for other in filter(step.seen, phases.items)]
        ordered = phases.ordered(strictly=bool(steps), watched=dict.fromkeys(watched))
        for step, loop in named:
            refuse_ties(phases, step, loop, self.statement.noise)
        for position, phase in enumerate(ordered):
            here = (*positions, position)
            if not phase.classes:
                ((rule, _, outer),) = phase.members
                route = [part for pair in zip(positions, outer, strict=True) for part in pair]
                self.routes[rule.name, rule.pattern] = (*route, position)
                items.append(rule)
                continue
            self._refuse_cut(phase)
            own = [step for step, loop in named if loop is phase]
            for step in (step for step in own if step.is_last):
                if self.given.setdefault((step.given.tree.place, len(here)), here) != here:
                    raise step.error("`given` is ambiguous: it names a different loop for different entries")
            inner = [step._replace(before=here) for step in own if not step.is_last]
            inside = phases.inside(phase)
            self.letters.add(index := self._index(phase, inside))
            self.letters.update(member.outer[-1] for member in inside)
            items.append(
                Loop(index, self._arrange(inside, inner, here), phase.is_run, self.axes.inside(phase.classes))
            )
        return tuple(items)

    def _refuse_cut(self, loop: Phase) -> None:
        """What is left of `G[t,0]` beside an older `G[0,i]` is `G[t+1,0]`, which would come a step early."""
        for rule in self.cut:
            if not self.axes.inside(loop.classes).isdisjoint((rule.name, n) for n in rule.cut):
                raise InputError(
                    f"this draw replaces part of an older rule for `{rule.name}` and reaches past it along a "
                    "loop, which leaves its steps in doubt; replace the whole of the older rule",
                    rule.place,
                )

    def _add_warm_ups(self, phases: Phases) -> None:
        """A draw over the index of a loop that it is no part of, as in a warm-up, is still made step by step."""
        axes = self.axes
        counters = [axes.use([axis]) for axis in axes.stepped | axes.stepped_fixed]
        # A variable that runs a random loop may also work out an index of a draw, as in `G[t, mod(t, n)]`.
        weights = axes.use(axes.stepped_fixed).variables - axes.use(axes.stepped).variables
        for candidate in phases.candidates():
            use = axes.use(candidate.classes)
            is_counted = not weights.isdisjoint(use.variables) or any(
                use.shares_letter(counter) and not use.ranges_apart(counter) for counter in counters
            )
            if is_counted and phases.is_plain(candidate):
                phases.add(candidate)

    def _index(self, loop: Phase, inside: Sequence[Member]) -> str:
        """What to call a loop: by a declared index if it has one, as that gives its length."""
        letters = [member.outer[-1] for member in inside]
        names = [*letters, *sorted(self.axes.use(loop.classes).ranges)]
        return next((name for name in names if name in self.statement.indices), letters[0])
