from verify.vocabulary.classes import OfOperators
from verify.vocabulary.types import Expr, Printer, Recorder, Scope


class Linear(OfOperators):
    usage, shows = "A", {"linear": "", "Lipschitz": ""}
    meanings = {"operator A": "all(A(x + s*y) == A(x) + s*A(y) for vector x, y for real s)"}

    def steer(self, recorder: Recorder, args: tuple[Expr, ...], scope: Scope) -> bool:
        return recorder.through_zero(args[0], scope)

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.formula(args[0]) + write.words(" is linear")
