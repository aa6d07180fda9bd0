from verify.vocabulary.functions import Builtin
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Expr, Printer


class Lmo(Builtin):
    """The linear minimisation oracle of a set."""

    takes, gives, usage = (), Kind.VECTOR, "C, v"
    meanings = {"set C, vector v": "argmin(dot(v, y) for y in C)"}

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.subscripted(write.words("lmo"), write.formula(args[0]), args[1:])
