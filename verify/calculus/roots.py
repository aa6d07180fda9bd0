"""The real zeros of polynomials and rational functions in one variable."""

from typing import Any

from flint import arb, ctx, fmpq_mat, fmpq_poly
from gmpy2 import mpq

from verify.calculus.evaluation import BITS, enclosed, variable
from verify.calculus.scalars import HALF, Scalar, power
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import ONE, Node, Value, dependencies
from verify.rationals import as_fmpq, as_mpq

_DEGREE = 120

# A numerator and a denominator with no common factor.
Ratio = tuple[fmpq_poly, fmpq_poly]


def quadratic_roots(graph: Graph, c: Scalar, b: Scalar, a: Scalar) -> list[Scalar]:
    """The isolated roots of c + bt + at², in order."""
    if not a:
        return [-c / b] if b else []
    middle = -b / (2 * a)
    square = middle * middle - c / a
    if square <= 0:
        return [] if square else [middle]
    radius = power(graph, square, HALF)
    return [middle - radius, middle + radius]


def rational_coefficients(p: fmpq_poly) -> list[mpq]:
    return [as_mpq(c) for c in p.coeffs()]


def real_roots(graph: Graph, p: fmpq_poly) -> list[Scalar]:
    """Each isolated root once. Those of degree above 2 are enclosed constants."""
    roots: list[Scalar] = []
    graph.effort.spend(p.degree() ** 2 * (10 + p.numer().height_bits() // 64), "finding roots")
    for factor, _ in p.factor()[1]:
        if factor.degree() <= 2:
            roots += quadratic_roots(graph, *[*rational_coefficients(factor), 0 * ONE][:3])
            continue
        with ctx.workprec(BITS):
            count = len(_isolated(factor))
        for n in range(count):
            roots.append(enclosed(graph, lambda bits, p=factor, n=n: _isolated(p)[n]))  # type: ignore[misc]
    return sorted(roots)


def least_eigenvalue(graph: Graph, matrix: list[list[Scalar]]) -> Scalar:
    """Of a symmetric matrix that is not empty."""
    if any(type(x) is not mpq for row in matrix for x in row):
        raise Undecided("the eigenvalues of an irrational matrix were not found")
    graph.effort.spend(len(matrix) ** 4, "finding eigenvalues")
    return real_roots(graph, fmpq_mat([list(map(as_fmpq, row)) for row in matrix]).charpoly())[0]


def _isolated(p: fmpq_poly) -> list[arb]:
    # Arb gives disjoint balls, and an imaginary part of exactly 0 to the real roots alone.
    roots: Any = p.complex_roots()
    return sorted((root.real for root, _ in roots if root.imag.is_zero()), key=arb.mid)


def as_ratio(graph: Graph, value: Value) -> Ratio | None:
    """`value` as a rational function of `variable` over ℚ, if it is one of moderate degree."""
    one = fmpq_poly([1])
    known: dict[Any, Ratio] = {variable(graph): (fmpq_poly([0, 1]), one)}

    def ratio(x: Value) -> Ratio:
        return known[x] if type(x) is Node else (one * as_fmpq(x), one)

    for node in dependencies([value], lambda node: node not in known):
        args = [ratio(arg) for arg in node.args]
        if node.op == "linear":
            top, bottom = ratio(node.data[0])
            for weight, (p, q) in zip(node.data[1], args, strict=True):
                top, bottom = _reduced(top * q + ratio(weight)[0] * p * bottom, bottom * q)
                if bottom.degree() > _DEGREE:
                    return None
        elif node.op == "mul":
            top, bottom = _reduced(args[0][0] * args[1][0], args[0][1] * args[1][1])
        elif node.op == "pow" and node.data.denominator == 1 and abs(node.data) <= _DEGREE:
            top, bottom = [p ** int(abs(node.data)) for p in args[0][:: 1 if node.data > 0 else -1]]
        else:
            return None
        if bottom == 0 or max(top.degree(), bottom.degree()) > _DEGREE:
            return None
        known[node] = top, bottom
    return ratio(value)


def _reduced(top: fmpq_poly, bottom: fmpq_poly) -> Ratio:
    common = top.gcd(bottom)
    return top // common, bottom // common
