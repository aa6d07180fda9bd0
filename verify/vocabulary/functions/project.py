from verify.vocabulary.functions import Builtin
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Expr, Printer


class Project(Builtin):
    takes, gives, usage = (), Kind.VECTOR, "C, x"
    meanings = {"set C, vector x": "argmin(norm(y - x)^2/2 for y in C)"}

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.subscripted(r"{\Pi}", write.formula(args[0]), args[1:])
