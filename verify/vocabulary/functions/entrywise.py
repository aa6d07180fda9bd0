from verify.vocabulary.functions import Builtin
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Expr, Printer


class Entrywise(Builtin):
    """Inside it each vector stands for its entry. The language works out its meaning, as a `[… for j]`."""

    takes, gives, usage, isotropic = (None,), Kind.VECTOR, "m/(sqrt(v) + eps)", True

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return f"{{{write.fenced(args, '[', ']')}}}_{{{write.words('entrywise')}}}"
