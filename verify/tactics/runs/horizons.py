"""From a lemma about one step to a bound at the end of a run: unrolling, and telescoping with weights.

The potential, the weights and what flows in are guessed from the lemma as it was written. One step of the guess is
then proved like any other goal, and the kernel's `unrolling` adds the steps up.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, product, zip_longest

from verify.algebra import build
from verify.algebra.build import between, both, ge, ne, substitute
from verify.algebra.factors import factored
from verify.algebra.terms import ONE, ZERO, Atom, Poly, add, from_monomial, multiply, subatoms
from verify.errors import Unsupported
from verify.kernel import series
from verify.kernel.runs.calculation import Steering
from verify.language.tree import Expr
from verify.tactics.context import Context, Range
from verify.tactics.facts import cite, follows, instances_of
from verify.tactics.runs.cells import simplified
from verify.tactics.runs.offers import Offers
from verify.tactics.runs.patterns import patterns
from verify.tactics.runs.summands import Comparison, Reader, Summand, comparisons
from verify.tactics.runs.terms import by_moment, is_plain, occurrences, renamed
from verify.tactics.runs.theory import Knowledge
from verify.tactics.runs.uses import Use

_SHIFTS = 6
_GUESSES = 8


@dataclass(frozen=True)
class Guess:
    """The next `value` is at most `factor * value + inflow`. All are terms in the time."""

    value: Poly
    factor: Poly
    inflow: Poly
    # Whether the last step is left to the lemma itself, which then gives more than the potential does.
    stops_short: bool = False
    # Whether each step is a whole inner loop.
    is_nested: bool = False


class Horizon:
    """`goal` is to be at least 0, and is about the steps from `low` to `high` or the state after them."""

    def __init__(self, known: Knowledge, goal: Poly, low: Poly, high: Poly, tree: Expr) -> None:
        self.known, self.goal, self.tree = known, goal, tree
        self.range: Range = known.context.inside(low, high, goal)
        self.time, self.inner = self.range.index, known.theory.at(self.range.context)
        self.calculation = self.inner.calculation(Steering())
        paths = [variable.poly for variable in goal.free if variable.op == "outcome"]
        self.reader = Reader(known.theory.run, self.time, paths[0] if paths else None)

    def at(self, poly: Poly, time: Poly) -> Poly:
        return substitute(poly, {self.time: time})

    def _moments(self, poly: Poly) -> dict[Poly, Poly]:
        """The weights of the terms that move."""
        found = by_moment(self.calculation.normal(poly))
        return {term: weight for term, weight in found.items() if self.time in term.free}

    def _states(self, poly: Poly) -> dict[Poly, Poly]:
        """Without those that read only the data of a step, such as its loss at a fixed point."""
        return {term: w for term, w in self._moments(poly).items() if _is_step(self.known, term, self.time)}

    def _ratio(self, above: Poly, below: Poly) -> Poly:
        return self.calculation.normal(
            simplified(self.calculation.normal(above), self.calculation.normal(below))
        )

    def lemmas(self) -> Iterator[list[Summand]]:
        """Each fact about a step of this run, with its latest summands one step ahead."""
        statement = self.known.theory.run.statement
        trees = [*self.known.theory.lemmas.values(), *[h.tree for h in statement.hypotheses.values()]]
        for comparison in (own for tree in trees if statement.reach(tree) for own in comparisons(tree)):
            for name, _ in comparison.indices:
                with suppress(Unsupported):
                    for found in self._read(comparison, name):
                        steps = {summand.step for summand in found if summand.step is not None}
                        if len(steps) > 1 and (ahead := max(steps) - 1):
                            back = self.time.poly - ahead
                            found = [
                                Summand(self.at(w, back), self.at(t, back), s if s is None else s - ahead)
                                for w, t, s in found
                            ]
                        if steps:
                            yield found

    def _read(self, comparison: Comparison, time: str) -> Iterator[list[Summand]]:
        """Its other indices are the goal's own, or are averaged over."""
        calculation, options = self.calculation, []
        own = [v.poly for v in sorted(self.goal.free) if v.op == "integer" and v.name.startswith("%")]
        for name, domain in comparison.indices:
            if name == time:
                options.append([self.time.poly])
            elif name == domain.name:
                low, high = (calculation.normal(self.reader.term(limit, {})) for limit in domain.args)
                general = calculation.variable(
                    "integer", (low, high), *[option[-1] for option in options]
                ).poly
                options.append([*(v for v in own if self.known(between(low, v, high))), general])
            else:
                return
        for values in product(*options):
            scope = dict(zip([name for name, _ in comparison.indices], values, strict=True))
            statement, lowering = self.reader.statement, self.reader.lowering
            plain = [lowering.lower(p, scope) for p in comparison.premises if not statement.is_random(p)]
            if any(calculation.holds(build.negation(premise)) for premise in plain if is_plain(premise)):
                continue
            opened = calculation.opened_in(*values)
            found = self.reader.of(comparison, scope)
            if not any(calculation.opened_in(summand.weight) for summand in found):
                yield [s._replace(term=calculation.totals(opened, calculation.normal(s.term))) for s in found]

    def summand(self) -> Poly:
        """What the goal adds up over time, of the terms that move."""
        calculation, parts = self.calculation, []
        for term, weight in by_moment(calculation.normal(self.goal)).items():
            variables, core = calculation.core(term)
            for variable in variables:
                is_time = calculation.ranges[variable] == (self.range.low, self.range.high)
                if is_time and _is_step(self.known, core, variable):
                    others = [other for other in variables if other != variable]
                    parts.append(
                        weight * substitute(calculation.totals(others, core), {variable: self.time.poly})
                    )
                    break
        return add(parts)

    def guesses(self) -> list[Guess]:
        lemmas, summand = list(self.lemmas()), self.summand()
        steps = [lemma for lemma in reversed(lemmas) if len({s.step for s in lemma} - {None}) > 1]
        bounds = [lemma for lemma in lemmas if lemma not in steps]
        wanted = {*self._moments(summand), *self._moments(self._at_end())}
        steps.sort(key=lambda lemma: wanted.isdisjoint(self._moments(_total(lemma))))
        closed = (self._closed(lemma, bounds, wanted) for lemma in steps)
        found = [self._telescoped(own, summand) if summand.terms else self._unrolled(own) for own in closed]
        found.append(self._nested(summand))
        # The best guess from each lemma comes before the second best from any.
        in_turn = filter(None, chain.from_iterable(zip_longest(*found)))
        return list(dict.fromkeys(in_turn))[:_GUESSES]

    def _nested(self, summand: Poly) -> Iterator[Guess]:
        """From the guesses for an inner loop, each added up over one round."""
        for low, high in self._inner_loops():
            # The goal tells the inner loop which round it is in.
            inner = Horizon(self.inner, summand if summand.terms else self._at_end(), low, high, self.tree)
            for guess in inner.guesses():
                value, steps = inner.at(guess.value, low), inner.range
                if self.time not in value.free or inner.time in guess.factor.free or guess.stops_short:
                    continue
                if guess.factor == ONE:
                    yield Guess(value, ONE, steps.total(guess.inflow), is_nested=True)
                elif not guess.inflow.terms:
                    factor = build.power(guess.factor, steps.size)
                    yield replace(self._decayed(value) or Guess(value, factor, ZERO), is_nested=True)

    def _inner_loops(self) -> list[tuple[Poly, Poly]]:
        """The ranges of the indices that a rule steps after one that has this range."""
        run, found = self.known.theory.run, dict[tuple[Poly, Poly], None]()
        for rule in (rule for rules in run.statement.rules.values() for rule in rules if rule.stepped):
            names = [slot.variable for slot in rule.pattern[: rule.stepped[0] + 1]]
            if len(names) > 1 and all(name in run.statement.indices for name in names[-2:]):
                outer, inner = (run.lowering.size(str(name)) - 1 for name in names[-2:])
                found |= {(ZERO, inner): None} if outer == self.range.high != inner else {}
        return list(found)

    def _at_end(self) -> Poly:
        """The goal, with the time in place of the end."""
        end = self.range.high + 1
        atom = next((atom for atom in end.atoms if (line := end.linear_in(atom)) and line[0] == ONE), None)
        return substitute(self.goal, {atom: self.time.poly - end + atom.poly}) if atom else ZERO

    def _closed(
        self, lemma: list[Summand], bounds: Sequence[list[Summand]], wanted: set[Poly]
    ) -> list[Summand]:
        """With multiples of other lemmas, so that terms such as a drift cancel."""
        own = self._moments(self.at(_total(lemma, 1), self.time.poly - 1)).keys() | wanted
        for bound in bounds:
            present, other = self._moments(_total(lemma, 0)), self._moments(_total(bound))
            for term in (term for term in other if term in present and term not in own):
                if self.inner(ge(weight := self._ratio(-present[term], other[term]))):
                    lemma = [*lemma, *[summand._replace(weight=summand.weight * weight) for summand in bound]]
                break
        return lemma

    def _rates(self, lemma: list[Summand]) -> list[Poly]:
        """The factors by which the terms of the potential shrink."""
        value, present = (
            self._moments(-self.at(_total(lemma, 1), self.time.poly - 1)),
            self._moments(_total(lemma, 0)),
        )
        rates = [self._ratio(present[term], weight) for term, weight in value.items() if term in present]
        return sorted(dict.fromkeys(rates), key=lambda rate: -rates.count(rate))

    def _unrolled(self, lemma: list[Summand]) -> Iterator[Guess]:
        value, inflow = -self.at(_total(lemma, 1), self.time.poly - 1), _total(lemma, None)
        bases = [atom.args[0] for atom in subatoms(self.goal) if atom.op == "power" and is_plain(atom)]
        rates = self._rates(lemma)
        if (guess := self._decayed(value, inflow)) and guess.factor not in bases:
            yield guess
        for rate in dict.fromkeys([*rates[:1], *bases[:1], *rates[1:3], ONE]):
            if self.time not in rate.free | inflow.free and self.known(ne(rate, 1)):
                yield Guess(value - inflow * build.inverse(1 - rate), rate, ZERO)
            elif self.time in rate.free and (weight := self._weights(rate)):
                yield Guess(value * self.at(weight, self.time.poly - 1), ONE, inflow * weight)
            else:
                yield Guess(value, rate, inflow)
        if rates[1:] or (rates and self.time in rates[0].free):
            yield Guess(self._kept(lemma), ONE, inflow, stops_short=True)
        # A term that the steps pay for, and that falls, has been paid for with all their weights.
        kept, earlier = self._kept(lemma), Atom("integer", name="%earlier")
        paid = [
            s
            for s in lemma
            if s.step is not None and self._moments(s.term).keys() and self.inner(ge(-s.weight))
        ]
        for weight, term, step in paid if kept.terms else ():
            if (now := self.at(term, self.time.poly - (step or 0))) not in [
                s.term for s in lemma if s.step == 0 and s not in paid
            ]:
                total = build.series(
                    "sum", earlier, self.at(weight, earlier.poly), self.range.low, self.time.poly - 1
                )
                yield Guess(kept - total * now, ONE, inflow)

    def _decayed(self, value: Poly, inflow: Poly = ZERO) -> Guess | None:
        """With the goal's own power for the product of the factors, which may be spelled otherwise."""
        powers = self._at_end().grouped(lambda atom: atom.op == "power" and self.time in atom.free)
        for decay in [from_monomial(monomial) for monomial in powers if monomial][:1]:
            rate = self._ratio(self.at(decay, self.time.poly + 1), decay)
            if self.time not in rate.free | inflow.free and (not inflow.terms or self.known(ne(rate, 1))):
                above = value - inflow * build.inverse(1 - rate)
                return Guess(above - decay * self.at(above, self.range.low), rate, ZERO)
        return None

    def weights_for(self, term: Poly) -> Iterator[Poly]:
        """Those that the lemmas' sums give a term in the time, where they vary."""
        for lemma in self.lemmas():
            stated = self._moments(_total(lemma))
            own = next((stated[moment] for moment in self._moments(term) if moment in stated), None)
            if own:
                shape = next(filter(None, map(self._weights, self._rates(lemma)[:1])), ONE)
                weight = shape * multiply(f**n for f, n in factored(own)[1] if self.time in f.free)
                if self.time in weight.free:
                    yield weight if self.inner(ge(weight)) else -weight

    def _kept(self, lemma: list[Summand]) -> Poly:
        """The potential as it stands before the step."""
        ahead = self._moments(self.at(_total(lemma, 1), self.time.poly - 1)).keys()
        return _total(
            [s for s in lemma if s.step is not None and s.step < 1 and self._moments(s.term).keys() <= ahead]
        )

    def _weights(self, rate: Poly) -> Poly | None:
        """w with w(t)·rate(t) = w(t - 1), if it is a product of shifted factors of the rate, times a power."""
        time = self.time.poly
        denominators = multiply(a.args[0] ** max(rate.by_power(a)) for a in rate.atoms if a.op == "inverse")
        above = simplified(rate * denominators)
        (scale, over), (other, under) = factored(above), factored(denominators)
        tops, bottoms = ([f for f, n in own for _ in range(n)] for own in (over, under))
        constant, weight = ONE * (scale / other), ONE
        for top in tops:
            shifts = (n for size in range(_SHIFTS) for n in (size, -size))
            pairs = ((n, b) for n in shifts for b in bottoms if simplified(self.at(top, time + n), b).value)
            if self.time not in top.free:
                constant *= top
            elif pair := next(pairs, None):
                bottoms.remove(pair[1])
                constant *= simplified(self.at(top, time + pair[0]), pair[1])
                weight *= multiply(self.at(top, time + n) for n in range(1, pair[0] + 1))
                weight *= build.inverse(multiply(self.at(top, time + n) for n in range(pair[0] + 1, 1)))
            else:
                return None
        if not scale or any(self.time in bottom.free for bottom in bottoms):
            return None
        constant = simplified(constant, multiply(bottoms))
        weight *= build.power(constant, -time - 1)
        return weight if self.inner(ge(weight)) else -weight

    def _telescoped(self, lemma: list[Summand], summand: Poly) -> Iterator[Guess]:
        time, wanted, stated = self.time.poly, self._moments(summand), self._moments(_total(lemma))
        payload = self._completed(summand, lemma)
        matched = [self._ratio(wanted[term], stated[term]) for term in wanted if term in stated]
        shapes = [
            multiply(f**n for f, n in factored(w)[1] if self.time in f.free)
            for w in (*matched[:1], *list(wanted.values())[:1])
        ]
        shapes = [*filter(None, map(self._weights, self._rates(lemma)[:2])), *shapes, ONE]
        kept = self._kept(lemma)
        start = by_moment(self.known.calculation(Steering(self.known.theory.iterates)).normal(self.goal))
        for shape in dict.fromkeys(s if self.inner(ge(s)) else -s for s in shapes):
            for value in dict.fromkeys([shape * kept, -self.at(shape * _total(lemma, 1), time - 1)]):
                left = self._moments(shape * _total(lemma) - value + self.at(value, time + 1))
                scales = [self._ratio(wanted[term], left[term]) for term in wanted if term in left]
                first = self.known.calculation(Steering(self.known.theory.iterates)).normal(
                    self.at(value, self.range.low)
                )
                scales += [
                    self._ratio(start[t], w) for t, w in by_moment(first).items() if t in start and t != ONE
                ][:2]
                for scale in dict.fromkeys(
                    scale for scale in scales if self.time not in scale.free and value.terms
                ):
                    yield Guess(value * scale, ONE, payload + scale * shape * _total(lemma, None))

    def _completed(self, summand: Poly, lemma: list[Summand]) -> Poly:
        """With the constants that belong to its terms."""
        written: list[Summand] = []
        for comparison in comparisons(self.tree):
            scope = {
                name: self.known.theory.run.lowering.variable("integer").poly
                for name, _ in comparison.indices
            }
            with suppress(Unsupported):
                written += [
                    s
                    for side in (comparison.greater, comparison.lesser)
                    for s in self.reader.summed(side, scope)
                ]
        terms = [s.term for s in (*written, *lemma) if s.step is not None]
        terms.sort(key=lambda term: len(self._moments(term)) == len(by_moment(self.calculation.normal(term))))
        terms += [self.at(term, self.time.poly + n) for term in terms for n in (1, -1)]
        whole, rest = ZERO, summand
        for term in terms:
            own, wanted = self._states(term), self._states(rest)
            weights = {self._ratio(wanted[m], w) if m in wanted else None for m, w in own.items()}
            if len(weights) == 1 and (weight := weights.pop()):
                whole, rest = whole + weight * term, rest - weight * term
        return whole + add(
            term * weight for term, weight in self._states(rest).items() if simplified(weight).terms
        )

    def unrolled(self, guess: Guess, prove: Callable[[Context, Poly], Use | None]) -> Use | None:
        """What the guess says of the end, if one step of it is proved."""
        steps = self.range
        if guess.stops_short:
            steps = self.known.context.inside(steps.low, steps.high - 1, self.goal)
        low, high = steps.low, steps.high
        gap = guess.factor * guess.value + guess.inflow - self.at(guess.value, self.time.poly + 1)
        sign = self.known.theory.at(steps.context).proved(ge(guess.factor))
        order = self.known.fact(ge(high + 1, low))
        if not sign or not order or not (step := prove(steps.context, gap)):
            return None
        arguments = steps.span, guess.value, guess.factor, guess.inflow
        (lemma,) = instances_of(series.unrolling, *arguments)
        each = steps.always(follows(both(ge(guess.factor), ge(gap)), sign, step.proof))
        last = lemma.condition.args[-1] if lemma.condition.op == "or" else lemma.condition
        return Use("ge", last.args[0], follows(last, lemma, each, order)) if last.op == "ge" else None


def _total(summands: Sequence[Summand], *steps: int | None) -> Poly:
    """Of those at these steps, or of all. Step 0 includes the earlier ones."""
    return add(s.weight * s.term for s in summands if not steps or (s.step and max(s.step, 0)) in steps)


def _is_step(known: Knowledge, term: Poly, variable: Atom) -> bool:
    return any(variable in index.free for atom in subatoms(term) for index in known.theory.times(atom))


def spans(known: Knowledge, goal: Poly) -> list[tuple[Poly, Poly]]:
    """The ranges of time that a goal sums over, and those that lead to its states."""
    calculation = known.calculation(Steering())
    sums: dict[tuple[Poly, ...], None] = {}
    ends: dict[tuple[Poly, Poly], None] = {}
    for atom in occurrences(calculation, [calculation.normal(goal)]):
        for index in known.theory.times(atom):
            variables = calculation.opened_in(index)
            if len(variables) == 1 and variables[0].op == "integer":
                sums[calculation.ranges[variables[0]]] = None
            elif not variables and index.value is None and index in known.theory.steps(atom):
                ends[ZERO, index - 1] = None
    later = [(start, high) for _, high in ends for start in _phases(known) if known(ge(high + 1, start))]
    return [*[(low, high) for low, high in sums], *later[:1], *reversed(ends)]


def _phases(known: Knowledge) -> Iterator[Poly]:
    """The steps from which on some lemma holds."""
    for pattern in known.patterns:
        for guard in pattern.conditions if pattern.fact.sources else ():
            for variable in pattern.variables if guard.op == "ge" else ():
                start = variable.poly - guard.args[0]
                if start.is_whole and start.free.isdisjoint(pattern.variables):
                    yield start


def reductions(known: Knowledge, goal: Poly, tree: Expr) -> list[tuple[Poly, list[Use]]]:
    """Goals with means over time in place of an averaged or a best iterate, each with the fact that links them."""
    found: dict[Poly, list[Use]] = {}
    calculation = known.calculation(Steering())
    normal = calculation.normal(goal)
    offers = Offers(calculation, known, [normal])
    own, means = by_moment(normal), offers.means()
    uses = (offers.about_averages(means, tangents=True) or offers.about_averages(means)) + list(
        _best(known, normal, tree)
    )
    for use in uses:
        stated = by_moment(calculation.normal(use.poly))
        heavy = [term for term in own if term in stated and _is_heavy(known, term)]
        if heavy and known.proved(ge(weight := simplified(own[heavy[0]], stated[heavy[0]]))):
            rest = calculation.normal(normal - weight * use.poly)
            rest = add(term * simplified(factor) for term, factor in by_moment(rest).items())
            if not _is_heavy(known, rest):
                found.setdefault(rest, [use])
    return list(found.items())[:2]


def _is_heavy(known: Knowledge, poly: Poly) -> bool:
    """Whether it has a least term over time, or a function at a mean over time."""
    inside = (
        own
        for atom in subatoms(poly)
        for own in (atom.inside if atom.is_entry else [atom] * (atom.op == "least"))
    )
    return any(map(known.theory.is_over_time, inside))


def _best(known: Knowledge, goal: Poly, tree: Expr) -> Iterator[Use]:
    """The least term is at most a weighted mean. The weights are those that the goal adds up, a lemma's, or equal."""
    calculation = known.calculation(Steering())
    for atom in occurrences(calculation, [goal]):
        if atom.op == "least" and not is_plain(atom) and (own := renamed(calculation, [atom.poly])):
            least, limits = own[0].atoms[0], atom.args[2:]
            index = calculation.variable("integer", limits, least)
            sums = [
                a
                for a in subatoms(goal, bound=False)
                if a.op == "sum" and is_plain(a) and a.args[2:] == limits
            ]
            term, other = build.at(least, index.poly), Atom("integer", name="%other")
            lemma = cite(series.one_term, "least", (other, *limits), build.at(least, other.poly), index.poly)
            fact = follows(
                build.implies(between(limits[0], index.poly, limits[1]), ge(term, least.poly)), lemma
            )
            horizon = Horizon(known, goal, limits[0], limits[1], tree)
            stated = [
                horizon.at(w, index.poly) for w in horizon.weights_for(build.at(least, horizon.time.poly))
            ]
            for weight in dict.fromkeys([*stated[:1], *[build.at(a, index.poly) for a in sums], ONE]):
                for pattern in patterns(fact):
                    yield from Offers(calculation, known, []).use(pattern, {}, weight)
