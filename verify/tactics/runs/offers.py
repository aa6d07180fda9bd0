"""The facts that may serve a goal: hypotheses, laws and lemmas, at the points and the steps that occur in it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, permutations, product

from verify.algebra import build, lemmas
from verify.algebra.build import ge, substitute
from verify.algebra.terms import ONE, RELATIONS, ZERO, Atom, Condition, Poly, add, multiply, subatoms
from verify.kernel import functions, schemas, series
from verify.kernel.runs.calculation import OPENED, Calculation
from verify.tactics.facts import cite, instances_of, sum_of_products
from verify.tactics.runs.patterns import Pattern, patterns
from verify.tactics.runs.terms import by_moment, function_name, is_noise, is_plain, occurrences, renamed
from verify.tactics.runs.theory import BEFORE, Knowledge
from verify.tactics.runs.uses import Use, applied, averaged

_INSTANCES = 60
_POINTS = 7
_SHARES = 3
Values = dict[Atom, Poly]
# A function's name, its indices, and a point. Indices are None where any would do.
Site = tuple[str, tuple[Poly, ...] | None, Poly]


class Offers:
    """`terms` are the goal, in normal form and as written."""

    def __init__(self, calculation: Calculation, knowledge: Knowledge, terms: Sequence[Poly]) -> None:
        self.calculation, self.knowledge = calculation, knowledge
        self.context, self.known = knowledge.context, knowledge.patterns
        # Further points at which to read every function.
        self.points: Sequence[Poly] = ()
        # The premises of lemmas that could be used in some cases.
        self.undecided: list[Condition] = []
        self.goal = terms[0] if terms else ZERO
        self.atoms, self.states = occurrences(calculation, terms), occurrences(calculation, terms[:1])
        before = occurrences(
            calculation, [p.relation.args[0] for p in self.known if BEFORE in p.fact.sources]
        )
        self.steps = {index for atom in (*self.atoms, *before) for index in self._indices(atom)}

    def _indices(self, atom: Atom) -> list[Poly]:
        """The indices of an iterate or a draw that are neither numbers nor opened."""
        run = self.calculation.run
        if not (atom.name in run.draws or self.knowledge.theory.moves(atom)):
            return []
        return [n for n in atom.args if n.is_whole and n.value is None and not self.calculation.opened_in(n)]

    def see(self, uses: Iterable[Use]) -> None:
        """Their points become points of the goal."""
        polys = [self.calculation.normal(use.poly) for use in uses]
        self.atoms = list(dict.fromkeys([*self.atoms, *occurrences(self.calculation, polys)]))

    def reach(self, uses: Iterable[Use]) -> None:
        """So do their steps."""
        self.see(uses)
        self.steps |= {index for atom in self.atoms for index in self._indices(atom)}

    def use(self, pattern: Pattern, values: Values, weight: Poly = ONE) -> list[Use]:
        use = applied(pattern, values, self.calculation, self.knowledge, weight)
        return [use] if use else []

    def about_the_run(self) -> list[Use]:
        """The facts that are about no arbitrary vector."""
        found = []
        for pattern in self.known:
            moves = not is_plain(pattern.relation) or any(
                map(self.knowledge.theory.moves, pattern.relation.inside)
            )
            if moves and all(v.op in ("integer", "outcome") for v in pattern.variables):
                own = occurrences(self.calculation, [pattern.relation.args[0]])
                drawn = [a for a in own if a.name in self.calculation.run.draws and not pattern.fact.sources]
                # A law is of use for the draws that occur, and not for all those that read an iterate which does.
                for values in islice(self._matches(pattern, _latest(drawn) or own), _INSTANCES):
                    indices = {substitute(n, values) for atom in own for n in self._indices(atom)}
                    if (
                        not pattern.fact.sources
                        or not pattern.variables
                        or all(
                            n in self.steps or n.value is not None or self.calculation.opened_in(n)
                            for n in indices
                        )
                    ):
                        uses = self.use(pattern, values)
                        found += [replace(use, is_law=bool(drawn)) for use in uses]
                        found += [
                            use
                            for w in self._weights
                            if drawn and uses
                            for use in self.use(pattern, values, w)
                        ]
                        self.undecided += self._open_guards(pattern, values) if not uses else []
        return found

    @cached_property
    def _weights(self) -> list[Poly]:
        """What multiplies the square of an oracle's error in the goal, such as an earlier coin or a client's share."""
        calculation, found = self.calculation, dict[Poly, None]()
        for term in by_moment(self.goal):
            core = calculation.core(term)[1]
            sides = build.sides(core) if len(core.terms) == 1 else []
            errors = [side for side in sides if is_noise(calculation, side.poly)]
            others = [side.poly for side in sides if side not in errors]
            weight = ONE if any(other.is_vector for other in others) else multiply(others)
            if len(errors) == 2 and weight != ONE and (own := renamed(calculation, [weight])):
                is_binary = bool(own[0].atom and calculation.is_binary(own[0].atom))
                found |= dict.fromkeys([own[0], 1 - own[0]][: 1 + is_binary])
        return list(found)

    def _open_guards(self, pattern: Pattern, values: Values) -> list[Condition]:
        """The one premise of a lemma that keeps it from use here, if it holds in some cases."""
        holds = self.calculation.holds
        failing = [guard for guard in pattern.guards if not holds(substitute(guard, values))]
        if len(failing) != 1 or failing[0] not in pattern.conditions or not pattern.fact.sources:
            return []
        guard = substitute(failing[0], values)
        is_case = is_plain(guard) and guard.op in RELATIONS and not self.calculation.opened_in(guard)
        return [guard] if is_case and not holds(build.negation(guard)) else []

    def _matches(self, pattern: Pattern, own: Sequence[Atom]) -> Iterator[Values]:
        calculation = self.calculation
        options: dict[Atom, dict[Poly, None]] = {variable: {} for variable in pattern.variables}
        is_met = not options
        for wanted, atom in product([a for a in own if a.is_entry], [a for a in self.atoms if a.is_entry]):
            if (wanted.name, len(wanted.args)) == (atom.name, len(atom.args)):
                is_met = True
                for slot, value in zip(wanted.args, atom.args, strict=True):
                    for variable in slot.free & options.keys():
                        rest = slot - variable.poly
                        if (
                            not rest.free
                            and (name := renamed(calculation, [value - rest]))
                            and schemas.suits(variable, name[0])
                        ):
                            options[variable][name[0]] = None
        paths = [
            name[0] for a in self.atoms if a.op == "outcome" and (name := renamed(calculation, [a.poly]))
        ]
        for variable, found in options.items():
            limits = pattern.limits[variable]
            if variable.op == "outcome":
                found |= dict.fromkeys(paths)
            elif not found and limits and not options.keys() & {v for limit in limits for v in limit.free}:
                found[
                    calculation.variable("integer", [calculation.normal(limit) for limit in limits]).poly
                ] = None
        for values in product(*options.values()) if is_met else ():
            yield dict(zip(options, values, strict=True))

    def sites(self, level: int = 0) -> list[Site]:
        """Where functions are read. At level 1 also at the means of those points, and at 2 at the iterates."""
        calculation = self.calculation
        stated = [
            p.relation.args[0]
            for p in self.known
            if any(v.is_vector for v in p.variables) and len(p.variables) == 1
        ]
        fixed = [
            a for a in occurrences(calculation, stated) if not any(v.name.startswith("%?") for v in a.free)
        ]
        functions = [
            name for name, symbol in calculation.run.statement.symbols.items() if symbol.sort == "function"
        ]
        found: dict[Site, None] = {(name, None, point): None for name in functions for point in self.points}
        for atom in (*self.atoms, *fixed):
            if name := function_name(calculation.run, atom):
                *indices, point = atom.args
                is_any = all(n.atom in calculation.ranges and n.atom not in point.free for n in indices)
                if own := renamed(calculation, [point] if is_any else atom.args):
                    found[name, None if is_any else own[:-1], own[-1]] = None
        for name, _, point in list(found) if level else ():
            iterates = [a for a in self.states if level > 1 and a.is_vector and calculation.run.is_iterate(a)]
            others = [own[0] for atom in iterates if (own := renamed(calculation, [atom.poly]))]
            for variable in calculation.opened_in(point):
                limits = calculation.ranges[variable]
                if variable.op == "integer":
                    mean = calculation.total(variable, point) * build.inverse(limits[1] + 1 - limits[0])
                    others.append(calculation.normal(mean))
            found |= dict.fromkeys((name, None, other) for other in others)
        return list(found)

    def is_within(self, use: Use, sites: Sequence[Site]) -> bool:
        """Whether a fact reads functions only at these points."""
        own = Offers(self.calculation, self.knowledge, [self.calculation.normal(use.poly)])
        return {point for _, _, point in own.sites()} <= {point for _, _, point in sites}

    def means(self) -> list[Site]:
        """Where functions are read at a mean over time."""
        is_over_time = self.knowledge.theory.is_over_time
        return [s for s in self.sites() if any(a.op == "sum" and is_over_time(a) for a in subatoms(s[2]))]

    def about_functions(
        self, sites: Sequence[Site], most: int, alike: bool = False, is_guarded: bool = True
    ) -> list[Use]:
        """The facts about this many arbitrary vectors. If `alike`, only those about just the goal's functions.

        Unless `is_guarded`, only those that are not for the points of some set.
        """
        found, names = [], self._functions(self.states)
        for pattern in self.known:
            if alike and self._functions(pattern.relation.inside) != names:
                continue
            vectors = [variable for variable in pattern.variables if variable.is_vector]
            if not is_guarded and any(not guard.free.isdisjoint(vectors) for guard in pattern.guards):
                continue
            if len(vectors) == most and all(v.op in ("vector", "integer") for v in pattern.variables):
                instances = self._at_sites(pattern, vectors, sites)
                if (tangent := self._tangent(pattern)) is not None:
                    instances = (values for values in instances if not values[tangent].atom)
                found += [
                    use for values in islice(instances, _INSTANCES) for use in self.shared(pattern, values)
                ]
        return found

    def shared(self, pattern: Pattern, values: Values) -> list[Use]:
        """As it is, and with each of the goal's weights for its indices."""
        opened = {*self.calculation.opened_in(*values.values())}
        weights = [w for w in self._shares if opened.issuperset(self.calculation.opened_in(w))]
        return [use for weight in (ONE, *weights) for use in self.use(pattern, values, weight)]

    @cached_property
    def _shares(self) -> list[Poly]:
        """The weights of the goal's sums over an index, as in importance sampling."""
        calculation, found = self.calculation, dict[Poly, None]()
        for term in by_moment(self.goal):
            core = calculation.core(term)[1]
            if len(core.terms) == 1 and not any(map(self.knowledge.theory.is_over_time, term.atoms)):
                weight = multiply(side.poly for side in build.sides(core) if is_plain(side))
                if len(calculation.opened_in(weight)) == 1 and (own := renamed(calculation, [weight])):
                    found[own[0]] = None
        return list(found)[:_SHARES]

    def _tangent(self, pattern: Pattern) -> Atom | None:
        """The point at which it reads a subgradient that nothing bounds. That helps only at a combination of points."""
        reads = [
            a
            for a in pattern.relation.inside
            if a.name.startswith(functions.GRADIENT) and a.args[-1].atom in pattern.variables
        ]
        is_rough = len(reads) == 1 and not any(
            a.name.startswith("?differentiable") for a in pattern.fact.condition.inside
        )
        name = function_name(self.calculation.run, reads[0]) if is_rough else None
        classes = self.calculation.run.lowering.solutions.classes
        return (
            reads[0].args[-1].atom
            if name and not classes.is_differentiable(name, reads[0].args[:-1])
            else None
        )

    def _functions(self, atoms: Iterable[Atom]) -> set[str]:
        return {name for atom in atoms if (name := function_name(self.calculation.run, atom))}

    @cached_property
    def has_unlike(self) -> bool:
        """Whether some facts are about just the goal's functions, and others about their parts or their sums."""
        names = self._functions(self.states)
        read = [
            self._functions(p.relation.inside)
            for p in self.known
            if sum(v.is_vector for v in p.variables) > 1
        ]
        return names in read and any(own != names and own & names for own in read)

    def _at_sites(self, pattern: Pattern, vectors: list[Atom], sites: Sequence[Site]) -> Iterator[Values]:
        calculation = self.calculation
        reads = [
            a
            for a in pattern.relation.inside
            if function_name(calculation.run, a) and not a.free.isdisjoint(vectors)
        ]
        names = {function_name(calculation.run, atom) for atom in reads}
        sites = [site for site in sites if site[0] in names]
        indices = [variable for variable in pattern.variables if variable.op == "integer"]
        slots = next((atom.args[:-1] for atom in reads if all(v in atom.free for v in indices)), None)
        if slots is None or any(not pattern.limits[v] for v in indices):
            return
        general: list[Poly] = []
        for variable in indices:
            limits = [calculation.normal(limit) for limit in pattern.limits[variable]]
            general.append(calculation.variable("integer", limits, *general).poly)
        choices = {tuple(general): None}
        for _, own, _ in sites:
            if own and all(v.poly in slots for v in indices):
                choices[tuple([own[slots.index(v.poly)] for v in indices])] = None
        for choice in choices:
            values = dict(zip(indices, choice, strict=True))
            wanted = tuple([substitute(slot, values) for slot in slots])
            points = list(dict.fromkeys(point for _, own, point in sites if own in (None, wanted)))[:_POINTS]
            for chosen in product(points, repeat=len(vectors)):
                paths = {v for v in calculation.opened_in(*chosen) if v.op == "outcome"}
                if len(set(chosen)) == len(chosen) and len(paths) < 2:
                    yield values | dict(zip(vectors, chosen, strict=True))

    def about_lines(self, sites: Sequence[Site]) -> list[Use]:
        """The facts about a point and a step of any length from it, such as along one coordinate."""
        found = []
        for pattern in self.known:
            vectors, reals = ([v for v in pattern.variables if v.op == op] for op in ("vector", "real"))
            reads = [a for a in pattern.relation.inside if function_name(self.calculation.run, a)]
            lines = [a.args[-1].linear_in(reals[0]) for a in reads if len(vectors) == len(reals) == 1]
            if line := next((line for line in lines if line and line[1] == vectors[0].poly), None):
                points = dict.fromkeys(point for name, _, point in sites if name in self._functions(reads))
                for start, end in permutations(points, 2):
                    for values, length in self._steps_along(pattern, line[0], end - start):
                        found += self.use(pattern, {**values, vectors[0]: start, reals[0]: length})
        return found

    def about_linear_maps(self, sites: Sequence[Site]) -> Iterator[Use]:
        """The facts about a point plus any multiple of another, until each point is taken apart into its terms."""
        for pattern in self.known:
            reads = [a for a in pattern.relation.inside if function_name(self.calculation.run, a)]
            reals = [v for v in pattern.variables if v.op == "real"]
            lines = [a.args[-1].linear_in(reals[0]) for a in reads if len(reals) == 1]
            for y, x in (line for line in lines if line and all(p.atom in pattern.variables for p in line)):
                own = [site for site in sites if site[0] in self._functions(reads)]
                anywhere = [x.atoms[0], y.atoms[0], *reals]
                indices = {
                    k: v for values in self._at_sites(pattern, anywhere[:1], own) for k, v in values.items()
                }
                for point in dict.fromkeys(point for _, _, point in own if not point.atom):
                    for term, factor in by_moment(point).items():
                        point -= term * factor
                        yield from self.use(
                            pattern, indices | dict(zip(anywhere, (point, term, factor), strict=True))
                        )
                    yield from self.use(
                        pattern, indices | dict(zip(anywhere, (ZERO, ZERO, ONE), strict=True))
                    )

    def about_vectors(self) -> Iterator[Use]:
        """The facts about one arbitrary vector that read no function, at the iterates less each named point."""
        run = self.calculation.run
        atoms = [a for a in self.states if a.is_vector and not self.calculation.opened_in(a)]
        named = [a.poly for a in atoms if a.name in run.statement.symbols and not a.args]
        points = [a.poly - start for a in atoms if run.is_iterate(a) for start in (ZERO, *named)]
        for pattern in self.known:
            is_alone = (
                len(pattern.variables) == 1 and pattern.variables[0].is_vector and not pattern.conditions
            )
            if is_alone and not any(function_name(run, a) or a.is_opaque for a in pattern.relation.inside):
                for point in points[:_POINTS]:
                    yield from self.use(pattern, {pattern.variables[0]: point})

    def _steps_along(self, pattern: Pattern, direction: Poly, step: Poly) -> Iterator[tuple[Values, Poly]]:
        """Indices at which the step is a multiple of the direction, with that multiple."""
        indices = [variable for variable in pattern.variables if variable.op == "integer"]
        units = [atom.args[0] for atom in step.atoms if atom.op == "unit"]
        for chosen in product(units, repeat=len(indices)):
            values = dict(zip(indices, chosen, strict=True))
            own = self.calculation.normal(substitute(direction, values))
            if own.atom and (parts := build.coordinates(step)).keys() == {own.atom}:
                yield values, parts[own.atom]

    def about_builtins(self) -> list[Use]:
        found = []
        for atom in self.atoms:
            if (
                atom.is_opaque
                and atom.name[1:] in functions.FUNCTIONS
                and (own := renamed(self.calculation, [atom.poly]))
            ):
                for fact in instances_of(functions.builtin, own[0].atoms[0]):
                    found += [use for pattern in patterns(fact) for use in self.use(pattern, {})]
        return found

    def about_events(self) -> Iterator[Use]:
        """Markov's inequality, for each probability that a value which is never negative reaches a level."""
        calculation = self.calculation
        for atom in filter(None, (calculation.core(term)[1].atom for term in by_moment(self.goal))):
            test = atom.args[0] if atom.op == "if" and calculation.is_binary(atom) else None
            if (
                test
                and test.op in ("ge", "gt")
                and any(v.op == "outcome" for v in calculation.opened_in(atom))
            ):
                value = test.args[0] - by_moment(test.args[0]).get(ONE, ZERO)
                gap = value - (value - test.args[0]) * atom.poly
                if sign := self.knowledge.fact(ge(value)):
                    known = sign, *instances_of(lemmas.definition, atom)
                    fact = self.context.session.arithmetic(ge(gap), *known)
                    yield averaged(calculation, Use("ge", gap, fact), self.context)

    def about_quadratics(self, sites: Sequence[Site]) -> list[Use]:
        """The gradient of a quadratic at a combination of points is that combination of its gradients."""
        flags = {atom.name for fact in self.context.facts for atom in fact.condition.inside if atom.is_opaque}
        found = []
        for name, indices, point in (
            site for site in sites if f"?quadratic {site[0]}" in flags and not site[2].atom
        ):
            symbol = self.calculation.run.statement.symbols[name]
            sizes = [self.calculation.run.lowering.size(index) for index in symbol.indices]
            general = [self.calculation.variable("integer", (ZERO, size - 1), point).poly for size in sizes]
            for fact in instances_of(functions.affine_gradient, name, indices or tuple(general), point):
                found += [use for pattern in patterns(fact) for use in self.use(pattern, {})]
        return found

    def about_averages(self, sites: Sequence[Site], tangents: bool = False) -> list[Use]:
        """Jensen's inequality: the facts between a point that is a weighted mean and each of its terms.

        With `tangents`, only those that say that a function lies above its tangent at the mean.
        """
        found = []
        for point in dict.fromkeys(point for _, _, point in sites):
            for weight, term in self._terms_of(point):
                own = [(name, None, at) for name, _, other in sites if other == point for at in (point, term)]
                for pattern in self.known:
                    vectors = [variable for variable in pattern.variables if variable.is_vector]
                    for values in self._at_sites(pattern, vectors, own) if len(vectors) == 2 else ():
                        moving = next(v for v in vectors if values[v] == term)
                        if not tangents or _is_tangent(pattern.relation.args[0], moving):
                            found += self.use(pattern, values, weight)
        return found

    def _terms_of(self, point: Poly, is_outer: bool = True) -> Iterator[tuple[Poly, Poly]]:
        """For each range that it is summed over: a weight, and points of which it is the mean with those weights."""
        calculation, parts = self.calculation, dict[tuple[Poly, ...], list[Poly]]()
        for part in point.parts():
            for variable in calculation.opened(
                part, lambda atom, _: atom.op == "sum" and atom.is_vector, *point.free
            )[0]:
                if not calculation.opened_in(*calculation.ranges[variable]):
                    parts.setdefault(calculation.ranges[variable], []).append(part)
        for limits, own in parts.items():
            index = calculation.variable("integer", limits, point)
            bodies = []
            for part in dict.fromkeys(own):
                variables, core = calculation.opened(
                    part, lambda atom, _: atom.op == "sum" and atom.is_vector, *point.free
                )
                chosen = next(v for v in variables if calculation.ranges[v] == limits)
                bodies.append(
                    substitute(
                        calculation.totals([v for v in variables if v != chosen], core), {chosen: index.poly}
                    )
                )
            body = add(bodies)
            first = next(iter(by_moment(body).values()), ZERO)
            weight = multiply(f**n for f, n in build.factored(first)[1] if index in f.free)
            weight = weight if calculation.holds(ge(weight)) else -weight
            term = body * build.inverse(weight) * calculation.total(index, weight)
            term = calculation.normal(point - add(dict.fromkeys(own)) + term)
            yield weight, term
            if any(map(self.knowledge.theory.is_over_time, term.atoms)) and is_outer:
                # A mean over two loops.
                yield from ((weight * other, inner) for other, inner in self._terms_of(term, is_outer=False))

    def about_prefixes(self) -> list[Use]:
        """How far the iterates of an inner loop stray from its start. The oracles' errors are set apart."""
        calculation, found = self.calculation, {}
        for atom in self.atoms:
            if not (
                atom.is_vector
                and calculation.run.is_iterate(atom)
                and (own := renamed(calculation, [atom.poly]))
            ):
                continue
            rules, indices = (
                calculation.run.statement.rules[atom.name],
                calculation.run.parts(own[0].atoms[0])[1],
            )
            for n, index in enumerate(indices):
                if (k := index.atom) in calculation.ranges and any(n in rule.stepped for rule in rules):
                    assert k
                    step = calculation.normal(substitute(own[0], {k: index + 1}) - own[0])
                    noise = add(part for part in step.parts() if is_noise(calculation, part))
                    earlier, (low, high) = Atom("integer", name="%earlier"), calculation.ranges[k]
                    value = own[0] - build.series(
                        "sum", earlier, substitute(noise, {k: earlier.poly}), low, index - 1
                    )
                    found[k, value] = (k, low, high)
        uses = []
        for (_, value), span in found.items():
            (fact,) = instances_of(series.prefixes, span, value)
            if fact.condition.op == "ge":
                size = build.inverse(span[2] + 1 - span[1])
                uses.append(
                    averaged(calculation, Use("ge", fact.condition.args[0], fact, scale=size), self.context)
                )
        return uses

    def square(self, term: Poly, variables: Sequence[Atom]) -> Use:
        if term.is_vector:
            use = Use("ge", build.dot(term, term), cite(schemas.square, term))
        else:
            use = Use("ge", term**2, sum_of_products("ge", term**2, [(ONE, (("square", term),))]))
        return averaged(self.calculation, use, self.context, variables)


def _latest(drawn: list[Atom]) -> list[Atom]:
    """Of the draws in a law, those that it is the law of: they lie inside an expectation, if any do."""
    return [atom for atom in drawn if atom.args[0].atoms[0].name.startswith(OPENED)] or drawn


def _is_tangent(poly: Poly, point: Atom) -> bool:
    """Whether it is linear in the point, but for the values of functions there."""
    dots = [[side for side in atom.args if point in side.free] for atom in subatoms(poly) if atom.op == "dot"]
    return all(sides in ([], [point.poly]) for sides in dots)
