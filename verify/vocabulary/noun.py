"""What every noun has: a signature, and ways to be printed."""

from enum import Enum

from verify.errors import Unsupported
from verify.vocabulary.types import Expr, Printer


class Kind(Enum):
    """What a formula stands for. A law has the kind of its outcomes; a permutation is a vector."""

    NUMBER = "a number"
    VECTOR = "a vector"
    TRUTH = "a condition"
    SET = "a set"
    FUNCTION = "a function"


class Noun:
    """A hook that a noun leaves out raises `Unsupported`, and an attribute that it leaves out asserts nothing."""

    # None is a number or a vector, the same wherever it stands. `verb` says what is done to it, for errors.
    takes: tuple[Kind | None, ...] = (Kind.NUMBER,)
    gives: Kind | None = Kind.NUMBER
    verb = "use"
    # Whether `takes` may repeat, and whether it is written `name(…)` and not by a rule of the grammar.
    repeats = False
    is_call = True
    # For errors: an example of its arguments, and what to write where one has the wrong kind.
    usage = advice = ""
    # Whether it uses vectors only through sums, multiples and inner products, and so suits any dimension.
    isotropic = False
    # Its name in sympy, if it has one, and the brackets that LaTeX writes in place of its name.
    sympy = ""
    fences: tuple[str, str] | None = None
    # How tightly its LaTeX binds.
    binds = "atom"

    def __init__(self, name: str) -> None:
        self.name = name

    def lacks(self, what: str) -> Unsupported:
        return Unsupported(f"`{self.name}` has no {what}")

    def kind_at(self, position: int) -> Kind | None:
        return self.takes[position % len(self.takes)]

    @property
    def needs_entries(self) -> bool:
        return not self.isotropic and not {*self.takes, self.gives} <= {Kind.NUMBER, Kind.TRUTH, Kind.SET}

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.fenced(args, *self.fences) if self.fences else write.call(self.name, args)
