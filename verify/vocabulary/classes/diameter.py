from verify.vocabulary.classes import Property
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Expr, Printer, Recorder, Region, Scope, Tracer, Value


class Diameter(Property):
    takes, usage, shows = (), "C, D", {"bounded": ""}
    bounds_shape = True
    meanings = {"set C, real D": "D >= 0 and all(norm(x - y)^2 <= D^2 for x in C for y in C)"}

    def test(self, tracer: Tracer, args: tuple[Expr, ...], scope: Scope) -> Value | None:
        graph, (region, bound) = tracer.graph, [tracer.trace(arg, scope) for arg in args]

        def holds(own: Region) -> Value:
            width = own.diameter()
            return (
                graph.compare("le", width, bound) if width is not None else graph.compare("lt", bound, bound)
            )

        return tracer.over(region, holds, Kind.TRUTH, args[0].place)

    def steer(self, recorder: Recorder, args: tuple[Expr, ...], scope: Scope) -> bool:
        region, bound = [recorder.trace(arg, scope) for arg in args]
        if (width := recorder.plain(region).diameter()) is not None:
            recorder.require(width, "le", bound, tight=True)
        return width is not None

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.call("diam", args[:1]) + r"\le " + write.formula(args[1], "sum")
