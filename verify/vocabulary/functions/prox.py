from verify.vocabulary.functions import Builtin
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Expr, Printer


class Prox(Builtin):
    takes, gives, usage = (), Kind.VECTOR, "g, gamma, x"
    meanings = {
        "function g, real gamma, vector x": "argmin(g(y) + norm(y - x)^2/(2*gamma) for vector y)",
        "function g, real gamma, vector x, set C": "argmin(g(y) + norm(y - x)^2/(2*gamma) for y in C)",
    }

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        below = rf"{write.formula(args[1], 'fraction')}\,{write.formula(args[0])}"
        below = ",".join([below, *map(write.formula, args[3:])])
        return write.subscripted(write.words("prox"), below, args[2:3])
