"""What every noun has: a signature, and ways to be printed."""

from collections.abc import Mapping
from enum import Enum

from verify.errors import Unsupported
from verify.vocabulary.types import Expr, Printer, Recorder, Scope, Tracer, Value


class Kind(Enum):
    """What a formula stands for. A law has the kind of its outcomes; a permutation is a vector."""

    NUMBER = "a number"
    VECTOR = "a vector"
    TRUTH = "a condition"
    SET = "a set"
    REGION = "a convex set"
    FUNCTION = "a function"
    # Only a noun asks for these, and only a quantifier binds a family.
    OPERATOR = "an operator"
    MATRIX = "a matrix"
    NUMBERS = "a family of numbers"
    VECTORS = "a family of vectors"


# By the words that declare them.
KINDS = frozendict(
    {
        "integer": Kind.NUMBER,
        "real": Kind.NUMBER,
        "vector": Kind.VECTOR,
        "set": Kind.REGION,
        "function": Kind.FUNCTION,
        "operator": Kind.OPERATOR,
    }
)


def parameters(declared: str) -> dict[str, Kind]:
    """Of a meaning, from "function f, real L"."""
    return {name: KINDS.get(sort, Kind.MATRIX) for sort, name in map(str.split, declared.split(","))}


class Noun:
    """A hook that a noun leaves out raises `Unsupported`, and an attribute that it leaves out asserts nothing."""

    # None is a number or a vector, the same wherever it stands. `verb` says what is done to it, for errors.
    takes: tuple[Kind | None, ...] = (Kind.NUMBER,)
    gives: Kind | None = Kind.NUMBER
    verb = "use"
    # What it means in the language itself, by its parameters. If it has only these forms, `takes` is empty.
    meanings: Mapping[str, str] = frozendict()
    # What a hypothesis in such a form shows of its first argument, if its last passes this comparison with 0.
    shows: Mapping[str, str] = frozendict()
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
    def forms(self) -> list[tuple[Kind | None, ...]]:
        """The kinds of the arguments, for each way to write it."""
        return [self.takes] * bool(self.takes) + [tuple(parameters(own).values()) for own in self.meanings]

    @property
    def needs_entries(self) -> bool:
        kinds = {*self.takes, self.gives} if self.takes else set()
        return not self.isotropic and not kinds <= {Kind.NUMBER, Kind.TRUTH, Kind.SET}

    def test(self, tracer: Tracer, args: tuple[Expr, ...], scope: Scope) -> Value | None:
        """For a condition with a meaning: its truth on an instance, where a quantifier would be slow to decide."""
        return None

    def steer(self, recorder: Recorder, args: tuple[Expr, ...], scope: Scope) -> bool:
        """For the same: whether it has told the search what should make it true. No verdict rests on that."""
        return False

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.fenced(args, *self.fences) if self.fences else write.call(self.name, args)
