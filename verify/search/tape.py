"""Floats whose arithmetic runs in one compiled loop, for a graph that is evaluated many times."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
lazy from numba import njit

from verify.engines.program import last_uses
from verify.graph.floats import Array, Floats, Routine, kernel
from verify.graph.node import Node, Value, dependencies, prerequisites
from verify.rationals import to_float
from verify.vocabulary import UNARY

_CONSTANT, _AFFINE, _ADD, _MUL, _MIN, _MAX, _LT, _LE, _EQ, _ABS, _INVERSE, _ROOT, _CASE = range(13)
_PLAIN = {"mul": _MUL, "min": _MIN, "max": _MAX, "lt": _LT, "le": _LE, "eq": _EQ, "abs": _ABS}
_POWERS = {2: _MUL, -1: _INVERSE, 0.5: _ROOT}
_LEAVES = ("input", "expect", "opaque")
# The effort of writing one instruction, and how many entries are worked out for one unit.
_WRITING = 3
_ENTRIES = 2000
_UNDERFLOW = 1e-300
_JITTER = 1 + 1e-15 * np.sin(np.arange(257.0) ** 2)


def _run(code: Any, numbers: Any, registers: Any, jitter: Any) -> None:
    """A row of `code` is an operation, its result and two arguments. Only a case that is not taken stops a NaN."""
    for n in range(len(code)):
        op, out, x, y = code[n, 0], registers[code[n, 1]], registers[code[n, 2]], registers[code[n, 3]]
        a, b = numbers[n, 0], numbers[n, 1]
        if op == _ADD:
            for j in range(len(out)):
                out[j] += a * x[j]
        elif op == _AFFINE:
            for j in range(len(out)):
                out[j] = a * x[j] + b
        elif op == _MUL:
            for j in range(len(out)):
                out[j] = x[j] * y[j]
        elif op in (_MIN, _MAX):
            side = 1.0 if op == _MIN else -1.0
            for j in range(len(out)):
                out[j] = x[j] if (side * x[j] < side * y[j]) | (x[j] != x[j]) else y[j]
        elif op == _CASE:
            for j in range(len(out)):
                out[j] = y[j] if x[j] == a else out[j]
        elif op == _CONSTANT:
            for j in range(len(out)):
                out[j] = a
        elif op == _ABS:
            for j in range(len(out)):
                out[j] = abs(x[j])
        elif op == _INVERSE:
            for j in range(len(out)):
                out[j] = 1.0 / x[j]
        elif op == _ROOT:
            for j in range(len(out)):
                out[j] = np.sqrt(x[j])
        else:
            below, at = op != _EQ, op != _LT
            for j in range(len(out)):
                out[j] = (1.0 if (below & (x[j] < 0)) | (at & (x[j] == 0)) else 0.0) + 0.0 * x[j]
        if len(jitter) and op in (_ADD, _MUL):
            for j in range(len(out)):
                # A whole number may be an index.
                out[j] *= (
                    1.0
                    if out[j] == np.floor(out[j]) and abs(out[j]) < 1e9
                    else jitter[(j * 31 + n * 17) % len(jitter)]
                )


@cache
def _compiled() -> Callable[..., None]:
    """It takes most of a second, which a claim that is never searched should not wait for."""
    # Without a folder of the user's choice, numba would write into the package, and fail where it cannot.
    is_kept = bool(os.environ.get("NUMBA_CACHE_DIR"))
    return njit("void(i4[:, ::1], f8[:, ::1], f8[:, ::1], f8[::1])", error_model="numpy", cache=is_kept)(_run)


class Tape:
    """The instructions for some values. A register is used again once its node has had its last reader."""

    def __init__(
        self, values: Sequence[Value], is_leaf: Callable[[Node], bool], kernel: Callable[[Node], Routine]
    ) -> None:
        """`kernel` gives the function for a node that has no instruction."""
        nodes = dependencies(values, reads=lambda node: () if is_leaf(node) else node.args)
        self.leaves, self._kernel = list(filter(is_leaf, nodes)), kernel
        self._homes = {node: n for n, node in enumerate(self.leaves)}
        self.height = len(self.leaves)
        self._free: list[int] = []
        self._code: list[tuple[int, int, int, int, float, float]] = []
        # What numpy does: after how many instructions, the function, its result, its arguments and whether it is whole.
        self.calls: list[tuple[int, Routine, int, list[int], bool]] = []
        inner = [node for node in nodes if not is_leaf(node)]
        for node, spent in zip(inner, last_uses(inner, values, lambda arg: type(arg) is Node), strict=True):
            args = [self._home(arg) for arg in node.args]
            self._homes[node] = self._register()
            self._write(node, self._homes[node], args)
            self._free += [home for home, arg in zip(args, node.args, strict=True) if type(arg) is not Node]
            self._free += [self._homes[arg] for arg in spent]
        self.outputs = np.array([self._home(value) for value in values], dtype=int)
        table = np.array(self._code, dtype=float).reshape(-1, 6)
        self.code, self.numbers = table[:, :4].astype(np.int32), table[:, 4:].copy()

    def _register(self) -> int:
        if self._free:
            return self._free.pop()
        self.height += 1
        return self.height - 1

    def _home(self, value: Value) -> int:
        if type(value) is Node:
            return self._homes[value]
        home = self._register()
        self._code.append((_CONSTANT, home, home, home, to_float(value), 0))
        return home

    def _write(self, node: Node, out: int, args: list[int]) -> None:
        code, op = self._code, _POWERS.get(node.data) if node.op == "pow" else _PLAIN.get(node.op)
        if op is not None:
            code.append((op, out, args[0], args[-1], 0, 0))
        elif node.op == "linear":
            constant, weights = node.data
            code.append((_AFFINE, out, args[0], out, to_float(weights[0]), to_float(constant)))
            code += [(_ADD, out, x, out, to_float(w), 0) for x, w in zip(args[1:], weights[1:], strict=True)]
        elif node.op == "pick":
            code.append((_CONSTANT, out, out, out, np.nan, 0))
            code += [(_CASE, out, args[0], option, n, 0) for n, option in enumerate(args[1:])]
        else:
            self.calls.append(
                (
                    len(code),
                    self._kernel(node),
                    out,
                    args,
                    node.op in UNARY and bool(UNARY[node.op].is_whole or UNARY[node.op].values),
                )
            )

    @property
    def writing(self) -> int:
        """The effort that it took to make."""
        return _WRITING * len(self.code)

    def work(self, size: int) -> int:
        edges = (len(self.leaves) + len(self.outputs)) * (size + 600) // _ENTRIES
        return 8 + edges + len(self.calls) * (3 + size // 200) + len(self.code) * (size + 30) // _ENTRIES

    def run(self, leaves: Iterable[Array], size: int, is_rough: bool = False) -> Array:
        """If `is_rough`, each result is off by a few roundings, which shows what is lost beside a large term."""
        jitter = _JITTER[: len(_JITTER) * is_rough]
        registers, run, done = np.empty((self.height, size)), _compiled(), 0
        for n, leaf in enumerate(leaves):
            registers[n] = leaf
        for end, function, out, args, is_whole in self.calls:
            run(self.code[done:end], self.numbers[done:end], registers, jitter)
            registers[out], done = function(*[registers[arg] for arg in args]), end
            if is_rough and args and not is_whole:
                # What has underflowed may yet meet a huge factor.
                registers[out][(registers[out] == 0) & (registers[args[0]] != 0)] = _UNDERFLOW
                registers[out] *= np.resize(np.roll(jitter, end), size)
        run(self.code[done:], self.numbers[done:], registers, jitter)
        return registers[self.outputs]


def _waves(roots: list[Node]) -> list[list[Node]]:
    """The expectations and opaque constants behind `roots`, in groups that wait only for earlier groups."""
    depths: dict[Value, int] = {}
    for node in dependencies(roots, reads=prerequisites):
        depths[node] = max([depths.get(arg, 0) for arg in prerequisites(node)], default=0) + (
            node.op == "expect"
        )

    def wave(node: Node) -> tuple[int, str]:
        return depths[node], node.op

    waiting = sorted((node for node in depths if node.op in ("expect", "opaque")), key=wave)
    return [list(group) for _, group in groupby(waiting, wave)]


class CompiledFloats(Floats):
    is_rough = False

    def rounded(self, table: Array) -> Array:
        # Weights that cancel, as in a variance, leave the same error at every nudge unless they are off too.
        return table * np.resize(_JITTER, table.shape) if self.is_rough else table

    def values(self, values: Sequence[Value]) -> list[Array]:
        rows = list(self.matrix(values))
        self.known.update(pair for pair in zip(values, rows, strict=True) if type(pair[0]) is Node)
        return rows

    def matrix(self, values: Sequence[Value]) -> Array:
        known, tapes, asked = self.known, self.recipes, tuple(values)
        if not asked:
            return np.zeros((0, self.size))
        if (recipe := tapes.get(asked)) is None:
            tape = Tape(asked, lambda node: node.op in _LEAVES, kernel)
            recipe = tapes[asked] = tape, _waves([node for node in tape.leaves if node.op != "input"])
            self.work += tape.writing
        tape, waves = recipe
        with np.errstate(all="ignore"):
            for wave in waves:
                if (nodes := [node for node in wave if node not in known]) and wave[0].op == "expect":
                    self.expect(nodes)
                else:
                    known.update((node, node.data.estimate(self)) for node in nodes)
            self.work += tape.work(self.size * (1 + 3 * self.is_rough))
            return tape.run([known[leaf] for leaf in tape.leaves], self.size, self.is_rough)
