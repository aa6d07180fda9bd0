"""What hooks are handed. It all lies above this package, so the names mean something only to a type checker."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from verify.algebra.terms import Poly
    from verify.calculus.curve import Curve
    from verify.calculus.function import Function
    from verify.calculus.regions import Region
    from verify.calculus.scalars import Scalar
    from verify.engines.formulas import Scope
    from verify.engines.laws import Drawing
    from verify.engines.simulator import Simulator
    from verify.engines.trace import Tracer
    from verify.engines.vectorised.enclosures import Enclosure, Enclosures
    from verify.graph.builder import Graph
    from verify.graph.node import Fault, Node, Value
    from verify.graph.numbers import Balls, Real
    from verify.kernel.definitions import Definitions as Lowering
    from verify.kernel.lower import Drawn
    from verify.kernel.run import Entry
    from verify.language.tree import Expr
    from verify.report.latex import Printer
    from verify.search.constraints import Candidate, Recorder
else:
    Curve = Scalar = Function = Drawing = Simulator = Scope = Tracer = Enclosure = Enclosures = Graph = Any
    Fault = Node = Value = Balls = Real = Expr = Printer = Candidate = Lowering = Poly = Drawn = Entry = Any
    Recorder = Region = Any
