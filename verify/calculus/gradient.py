"""Gradients that are right at every point, seams included."""

from collections.abc import Sequence

from verify.calculus import polynomial as poly
from verify.calculus.derivative import derivative
from verify.calculus.evaluation import variable
from verify.calculus.form import Decomposition, Radial, Ridge
from verify.calculus.scalars import HALF, Point, Scalar, as_value
from verify.graph.builder import Graph
from verify.graph.node import ZERO, Fault, Node, Value
from verify.graph.rewrite import substitute


def shown(point: Point) -> str:
    return f"[{', '.join(map(str, point))}]"


def where(term: Ridge | Radial, position: Scalar) -> str:
    if isinstance(term, Radial):
        return f"where norm(x - {shown(term.centre)}) = {abs(position)}"
    if len(term.direction) == 1:
        return f"at x = [{position}]"
    return f"where dot({shown(term.direction)}, x) = {position}"


def gradient_of(form: Decomposition) -> tuple[Value, ...] | Fault:
    """The function must be defined everywhere."""
    graph, inputs, q = form.graph, form.inputs, form.quadratic
    rest = graph.sum([graph.mul(as_value(graph, weight), term) for weight, term in form.rest])
    entries = [
        [partial, _affine(graph, inputs, row, offset)]
        for partial, row, offset in zip(derivative(graph, rest, inputs), q.hessian, q.slope, strict=True)
    ]
    # The seams of different terms lie on different planes and spheres, so their kinks cannot cancel.
    for term in form.terms:
        if term.curve.slope is None:
            return Fault(f"is not differentiable {where(term, term.curve.kink)}")
    for direction, curve in form.ridges:
        (slope,) = substitute(
            graph, [curve.slope], {variable(graph): _affine(graph, inputs, direction, ZERO)}
        )
        for entry, a in zip(entries, direction, strict=True):
            if a:
                entry.append(graph.mul(as_value(graph, a), slope))
    for centre, curve in form.radials:
        offsets = [graph.sub(x, as_value(graph, c)) for x, c in zip(inputs, centre, strict=True)]
        factor = curve.slope_over_position(graph.pow(graph.dot(offsets, offsets), HALF))
        for entry, offset in zip(entries, offsets, strict=True):
            entry.append(graph.mul(factor, offset))
    return tuple([graph.sum(entry) for entry in entries])


def _affine(graph: Graph, inputs: Sequence[Node], slope: Sequence[Scalar], offset: Scalar) -> Value:
    return poly.collapse(
        graph, poly.constant(offset) | {(x,): a for x, a in zip(inputs, slope, strict=True) if a}
    )
