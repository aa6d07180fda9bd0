"""Certified answers from arrays. The work is cut into the same jobs however many threads share them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from math import isfinite
from threading import Event

import numpy as np
from flint import arb
from gmpy2 import mpq

from verify.engines.vectorised.enclosures import Enclosure, Enclosures
from verify.engines.vectorised.plan import WalkPlan
from verify.engines.vectorised.walk import OutcomeTables, Seen, Walk, WalkJob, mean
from verify.graph.node import ZERO, Fault
from verify.graph.numbers import Number, ball
from verify.graph.valuation import Valuation

# The operations of one job: about a twentieth of a second.
GRAIN = 50_000_000
# A job is done again with a radius for each entry, if its error is a larger part of its sum than this.
_LOOSE = 2.0**-34
_RESERVE = 30 << 20
_UNKNOWN = Fault("a value may be undefined on some path, or is too large for a float", certain=False)


@dataclass
class _Share:
    """Part of an expectation, and of the expectation of its absolute value. Exact sums come out alike in any order."""

    mid: mpq = ZERO
    rad: mpq = ZERO
    size: float = 0.0
    known: bool = True

    def add(self, other: _Share) -> None:
        self.mid += other.mid
        self.rad += other.rad
        self.size += other.size
        self.known &= other.known


def expectations(
    plan: WalkPlan, count: int, valuation: Valuation, jobs: int, fine: bool = False
) -> list[Number]:
    """A ball for each of the `count` groups of `plan`. If `fine`, coarse bounds are not tried."""
    pool = _Pool(plan, valuation, jobs, fine)

    def shares(seen: Iterable[Seen[Enclosure]], numbers: Enclosures) -> dict[int, _Share]:
        found: dict[int, _Share] = {}
        for part in seen:
            found.setdefault(part.group, _Share()).add(_share(part, numbers))
        return found

    totals = [_Share() for _ in range(count)]
    for found in pool.results(shares, lambda found: all(map(_is_tight, found.values()))):
        for group, share in found.items():
            totals[group].add(share)
    with valuation.numbers.precision():
        return [ball(t.mid) + ball(t.rad) * arb(0, 1) if t.known else _UNKNOWN for t in totals]


def certainly(plan: WalkPlan, valuation: Valuation, jobs: int) -> bool:
    """Whether every group of `plan`, a condition, is shown to hold on every path."""

    def hold(seen: Iterable[Seen[Enclosure]], numbers: Enclosures) -> bool:
        return all(np.all((part.value.mid > 0.75) & (part.value.rad < 0.25)) for part in seen)

    return all(_Pool(plan, valuation, jobs).results(hold, bool))


def _share(seen: Seen[Enclosure], numbers: Enclosures) -> _Share:
    parts = mean(numbers, seen)
    total = numbers.careful.total(parts)
    mid, rad = total.mid.item(), np.asarray(total.rad).item()
    if not (isfinite(mid) and isfinite(rad)):
        return _Share(known=False)
    return _Share(mpq(mid), mpq(rad), float(np.abs(parts.mid).sum()))


def _is_tight(share: _Share) -> bool:
    return share.known and share.rad <= _LOOSE * share.size + 2.0**-800


class _Stopped(Exception):
    pass


class _Pool:
    """numpy lets go of the interpreter's lock, so threads use every core, and they end with the process."""

    def __init__(self, plan: WalkPlan, valuation: Valuation, jobs: int, fine: bool = False) -> None:
        self.plan = plan
        self.effort = valuation.effort
        self.jobs = jobs
        self.stop = Event()
        # Once it has freed a block this large, glibc keeps freed arrays for reuse and stops asking for new pages.
        np.empty(_RESERVE, np.uint8)
        valuation.values(list(plan.program.constants))
        self.first, outcomes = Enclosures(valuation, fine), OutcomeTables()
        # Arb is not used from threads, so every ball is rounded now.
        with valuation.numbers.precision():
            for numbers in (self.first, self.first.careful):
                for node in plan.program.constants:
                    numbers.constant(node)
        self.walks = {n: Walk(plan, n, outcomes) for n in (self.first, self.first.careful)}

    def results[T](
        self,
        read: Callable[[Iterable[Seen[Enclosure]], Enclosures], T],
        good: Callable[[T], bool],
    ) -> Iterator[T]:
        """What `read` makes of each part of the paths: with coarse bounds if that is `good`, else with fine."""
        fine = self.first.careful

        def do(job: WalkJob[Enclosure]) -> T:
            with np.errstate(all="ignore"):
                result = read(self._seen(job, self.first), self.first)
                return result if self.first.fine or good(result) else read(self._seen(job, fine), fine)

        running: dict[Future[T], int] = {}
        done = 0

        def finished(leaving: int) -> Iterator[T]:
            nonlocal done
            while len(running) > leaving:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    done += running.pop(future)
                    self.effort.progress("enumerating", done / self.plan.work)
                    yield future.result()

        top = self.walks[fine]
        with ThreadPoolExecutor(self.jobs) as threads, np.errstate(all="ignore"):
            try:
                for item in top.run(top.starts(), GRAIN):
                    self.effort.spend(0)
                    if isinstance(item, Seen):
                        yield read([item], fine)
                    else:
                        running[threads.submit(do, item)] = item.work
                        yield from finished(2 * self.jobs)
                yield from finished(0)
            finally:
                self.stop.set()

    def _seen(self, job: WalkJob[Enclosure], numbers: Enclosures) -> Iterator[Seen[Enclosure]]:
        walk = self.walks[numbers]
        for seen in walk.run([replace(job, block=walk.joined([job.block]))]):
            assert isinstance(seen, Seen)
            self.effort.spend(0)
            if self.stop.is_set():
                raise _Stopped
            yield seen
