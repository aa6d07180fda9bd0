"""Summing a round's draws out of a formula that is at most quadratic, without listing their outcomes."""

from collections import Counter
from collections.abc import Hashable
from itertools import groupby
from operator import itemgetter

from verify.engines.moments.expansion import Expansion
from verify.engines.moments.polynomial import UNIT, Factor, Poly, Sum
from verify.errors import Unsupported
from verify.graph.node import ONE, Node, Value

# A polynomial split so that the mean of a product is the sum of the products in equal channels.
type Channels = dict[Hashable, Poly]

_NESTING = 100
_CHAIN = 16
_NOT_QUADRATIC = "a formula is not quadratic in the state"


class _TooDeep(Exception):
    pass


class Average:
    """The expectation given the state and every draw before `stamp`. With `noise_only`, given all indicators."""

    def __init__(self, expansion: Expansion, stamp: tuple[int, ...] = (), noise_only: bool = False) -> None:
        self.expansion = expansion
        self.graph = expansion.graph
        self.stamp = stamp
        self.noise_only = noise_only
        self._of_noise = self if noise_only else Average(expansion, stamp, noise_only=True)
        self._covariances: dict[tuple[int, int, int], Poly] = {}
        # How many covariances wait for the one being worked out.
        self._chain = 0
        self._splits: dict[Hashable, list[tuple[Hashable, tuple[Factor, ...], Value]]] = {}

    def mean(self, value: Value) -> Poly:
        total = Sum(self.graph)
        self._add_mean(total, value, {UNIT: ONE}, 0)
        return total.result()

    def covariance(self, draw: int, first: int, second: int) -> Poly:
        """Of two entries of one draw's noise, with the earlier noise that it reads averaged out."""
        if self._of_noise is not self:
            return self._of_noise.covariance(draw, first, second)
        key = (draw, min(first, second), max(first, second))
        # A long chain of noise: set the deepest covariance aside, work it out first, and come back.
        waiting = [key]
        while key not in self._covariances:
            try:
                self._covariances[waiting[-1]] = self._covariance(*waiting[-1])
                waiting.pop()
            except _TooDeep as error:
                if self._chain:
                    raise
                waiting.append(error.args)
        return self._covariances[key]

    def _covariance(self, draw: int, first: int, second: int) -> Poly:
        if self._chain >= _CHAIN:
            raise _TooDeep(draw, first, second)
        graph, law = self.graph, self.expansion.laws[draw]
        assert law.noise is not None
        outcomes = zip(law.chances, law.noise[first], law.noise[second], strict=True)
        self._chain += 1
        try:
            poly = self.mean(graph.sum([graph.mul(p, graph.mul(x, y)) for p, x, y in outcomes]))
        finally:
            self._chain -= 1
        if self.expansion.has_weights(poly):
            raise Unsupported("the variance of some noise reads a sum over a group of clients")
        return poly

    def left(self, poly: Poly, depth: int) -> Channels:
        """`depth` is at least that of the polynomial on the right."""
        expansion, total = self.expansion, Sum(self.graph)
        for (factors, atoms), coefficient in expansion.unfolded(poly).items():
            noise = expansion.noise_in(factors)
            if noise is None or not self._averages(noise[0]):
                total.add((factors, atoms), coefficient)
                continue
            draw, entry = noise
            rest: Poly = {(tuple(factor for factor in factors if factor != noise), atoms): coefficient}
            for other in range(len(expansion.laws[draw].noise or ())):
                for (more, moment), weight in expansion.product(
                    rest, self.covariance(draw, entry, other)
                ).items():
                    total.add((tuple(sorted((*more, (draw, other)))), moment), weight)
        return self._channels(total.result(), depth)

    def right(self, poly: Poly) -> Channels:
        return self._channels(self.expansion.unfolded(poly), None)

    def depth(self, poly: Poly) -> int:
        """The most items of one draw that a term has."""
        products = {factors for factors, _ in self.expansion.unfolded(poly) if len(factors) > 1}
        return max((max(Counter(draw for draw, _ in factors).values()) for factors in products), default=1)

    def add_product(self, total: Sum, left: Channels, right: Channels) -> None:
        for channel in left if len(left) < len(right) else right:
            if channel in left and channel in right:
                self.expansion.add_product(total, left[channel], right[channel])

    def _add_mean(self, total: Sum, value: Value, weight: Poly, nesting: int) -> None:
        """Add the mean of `value` times `weight`, which reads only indicators."""
        expansion = self.expansion
        if nesting > _NESTING:
            raise Unsupported(_NOT_QUADRATIC)
        if (poly := expansion.poly(value)) is not None:
            total.extend(self._mean_of(expansion.product(weight, poly)))
            return
        if group := expansion.group_sums.get(value):
            if self.stamp or self.noise_only or weight.keys() - {UNIT}:
                raise Unsupported("the terms of a sum over like clients need not have the same mean")
            weight = expansion.combination([(ONE * group.size, weight)])
            self._add_mean(total, group.terms[0], weight, nesting + 1)
            return
        for scale, part in self._summands(value):
            if scale:
                self._add_mean(total, part, expansion.product(weight, scale), nesting + 1)
        if value.op in ("linear", "pick"):
            return
        scale, factors = self._factors(value)
        weight = expansion.product(weight, scale)
        if len(factors) == 1 and factors[0] is not value:
            self._add_mean(total, factors[0], weight, nesting + 1)
            return
        polys = [poly for factor in factors if (poly := expansion.poly(factor)) is not None]
        if len(factors) != 2 or len(polys) != 2:
            raise Unsupported(_NOT_QUADRATIC)
        left = self.left(expansion.product(weight, polys[0]), self.depth(polys[1]))
        self.add_product(total, left, self.right(polys[1]))

    def _summands(self, node: Node) -> list[tuple[Poly, Value]]:
        if node.op == "linear":
            parts = [(node.data[0], ONE), *zip(node.data[1], node.args, strict=True)]
            return [({UNIT: weight}, arg) for weight, arg in parts if weight]
        if node.op != "pick":
            return []
        expansion, (index, *options) = self.expansion, node.args
        live = [(n, option) for n, option in enumerate(options) if getattr(option, "op", "") != "fault"]
        if len(live) == 1:
            return [({UNIT: ONE}, live[0][1])]
        summands = []
        for position, option in live:
            if len(options) == 2:
                indicator = expansion.poly(index if position else self.graph.sub(ONE, index))
            else:
                indicator = expansion.indicator(index, position)
            if indicator is None or not expansion.is_indicator(indicator):
                raise Unsupported(_NOT_QUADRATIC)
            summands.append((indicator, option))
        return summands

    def _factors(self, node: Node) -> tuple[Poly, list[Value]]:
        """A product as what reads only indicators, and the other factors."""
        expansion = self.expansion
        scale, powers = expansion.factored(node)
        weight: Poly = {UNIT: scale}
        factors: list[Value] = []
        for base, exponent in powers.items():
            if exponent.denominator != 1 or not 0 <= exponent <= 4:
                raise Unsupported(_NOT_QUADRATIC)
            if base.op == "abs" and exponent % 2 == 0:
                base = base.args[0]
            poly = expansion.poly(base)
            for _ in range(int(exponent)):
                if poly is not None and expansion.is_indicator(poly):
                    weight = expansion.product(weight, poly)
                else:
                    factors.append(base)
        return weight, factors or [ONE]

    def _mean_of(self, poly: Poly) -> Poly:
        total = Sum(self.graph)
        for (factors, atoms), coefficient in self.expansion.unfolded(poly).items():
            channel, kept, weight = self._split(factors, None)[0]
            if not channel:
                total.add((kept, atoms), coefficient, weight)
        return total.result()

    def _channels(self, poly: Poly, depth: int | None) -> Channels:
        total = Sum(self.graph)
        for (factors, atoms), coefficient in poly.items():
            for channel, kept, weight in self._split(factors, depth):
                total.add((channel, kept, atoms), coefficient, weight)
        channels: Channels = {}
        for (channel, kept, atoms), coefficient in total.result().items():
            channels.setdefault(channel, {})[kept, atoms] = coefficient
        if self.noise_only:
            return channels
        return {channel: self.expansion.narrowed(form) for channel, form in channels.items()}

    def _split(
        self, factors: tuple[Factor, ...], depth: int | None
    ) -> list[tuple[Hashable, tuple[Factor, ...], Value]]:
        """The channels of a product, the mean first, each with the factors that are given and a weight.

        Draws are independent, so these are the products of each draw's channels.
        """
        if (factors, depth) not in self._splits:
            kept: tuple[Factor, ...] = ()
            channels: list[tuple[tuple[Hashable, ...], Value]] = [((), ONE)]
            for draw, group in groupby(factors, itemgetter(0)):
                if not self._averages(draw):
                    kept += tuple(group)
                    continue
                own = self.expansion.laws[draw].channels(self.graph, tuple(item for _, item in group), depth)
                self.expansion.reserve(4 * len(channels) * len(own))
                channels = [
                    (channel if more is None else (*channel, draw, more), self.graph.mul(weight, scale))
                    for channel, weight in channels
                    for more, scale in own
                ]
            self._splits[factors, depth] = [(channel, kept, weight) for channel, weight in channels]
        split = self._splits[factors, depth]
        self.graph.effort.spend(2 * len(split), "expanding a round")
        return split

    def _averages(self, draw: int) -> bool:
        law = self.expansion.laws[draw]
        return law.draw.stamp >= self.stamp and (law.noise is not None or not self.noise_only)
