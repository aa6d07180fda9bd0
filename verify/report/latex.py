"""Formulas as LaTeX, term for term as they were written. Only the subset that latex2mathml reads is used."""

import re
from collections.abc import Iterable
from fractions import Fraction

from verify.language import text
from verify.language.text import ADD, ATOM, BIG, COMPARE, FRACTION, IMPLIES, MUL, NOT, OR, POW
from verify.language.tree import COMPARISONS, REDUCTIONS, Expr, as_written, is_declared_range, noun_of, number
from verify.vocabulary import NOUNS

# The levels by the names that nouns give them.
_BINDINGS = {
    "any": IMPLIES,
    "comparison": COMPARE,
    "sum": ADD,
    "fraction": FRACTION,
    "power": POW,
    "atom": ATOM,
}
# As in the language, but for what is set differently. A big operator reaches to the right over a product.
_LEVELS = {
    **text.LEVELS,
    **{op: _BINDINGS[noun.binds] for op, noun in NOUNS.items()},
    **dict.fromkeys(("all", "any"), IMPLIES),
    **dict.fromkeys(("sum", "mean", "prod", "least", "greatest", "argmin", "if"), BIG),
    "neg": ADD,
    "div": FRACTION,
    "range": ATOM,
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi "
    "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_LETTERS = {name: rf"\{name}" for name in (*_GREEK.split(), "ell")} | {"eps": r"\varepsilon"}
_ACCENTS = ("bar", "hat", "tilde")
_RELATIONS = {"lt": "<", "le": r"\le", "eq": "=", "ne": r"\ne", "ge": r"\ge", "gt": ">"}
_OPERATORS = {
    "sum": r"\sum",
    "prod": r"\prod",
    "least": r"\min",
    "greatest": r"\max",
    "argmin": r"\text{arg}\min",
}
_NAMED = {"O": "O", "Otilde": r"\tilde{O}"}
_TALL = re.compile(r"\\(frac|sum|prod|begin|sqrt)")


def formula(tree: Expr, level: int = IMPLIES) -> str:
    own = _LEVELS.get(noun_of(tree), ATOM)
    if tree.op == "number":
        own = ADD if tree.value < 0 else FRACTION if tree.value.denominator > 1 else ATOM
    elif tree.op == "mul" and _ends_open(tree):
        own = BIG
    return _fenced(_bare(tree)) if own < level else _bare(tree)


def name(spelling: str, indices: Iterable[str] = ()) -> str:
    """`eta_l` as η with a subscript, `x0` as x₀, `x_star` as x* and `x_bar` with a bar."""
    stem = spelling.rstrip("_")
    primes = r"\prime " * (len(spelling) - len(stem))
    base, *tags = stem.split("_")
    is_phrase = _is_word(base) and any(_is_word(tag) and tag not in (*_ACCENTS, "star") for tag in tags)
    if not base or "" in tags or is_phrase:
        base, tags, primes = spelling, [], ""
    elif numbered := re.fullmatch(r"(\D+)(\d+)", base):
        base, tags = numbered[1], [numbered[2], *tags]
    written = _word(base)
    if tags and tags[0] in _ACCENTS:
        written = rf"\{tags.pop(0)}{{{written}}}"
    above = primes
    if tags and tags[-1] == "star":
        tags, above = tags[:-1], r"\ast " + primes
    # A semicolon keeps `c0[i]` apart from `c[0,i]`.
    below = ";".join(filter(None, [",".join(map(_word, tags)), ",".join(indices)]))
    return written + (f"_{{{below}}}" if below else "") + (f"^{{{above}}}" if above else "")


def words(phrase: str) -> str:
    return rf"\text{{{phrase}}}"


class Printer:
    """What a noun writes itself with."""

    words = staticmethod(words)

    def formula(self, tree: Expr, binding: str = "any") -> str:
        """In brackets, unless it binds at least so tightly."""
        return formula(tree, _BINDINGS[binding])

    def fenced(self, trees: tuple[Expr, ...], left: str, right: str) -> str:
        return _fenced(_list(trees), left, right)

    def call(self, function: str, trees: tuple[Expr, ...]) -> str:
        return words(function) + _fenced(_list(trees))

    def subscripted(self, function: str, below: str, trees: tuple[Expr, ...]) -> str:
        return f"{function}_{{{below}}}" + _fenced(_list(trees))

    def cases(self, rows: Iterable[tuple[str, str]]) -> str:
        return _braced(rows)

    def is_a(self, subject: Expr, constant: Expr, adjective: str) -> str:
        """As "f is L-smooth"."""
        return formula(subject) + words(" is ") + formula(constant, FRACTION) + words(f"-{adjective}")


def _is_word(part: str) -> bool:
    return len(part) > 1 and part.isalpha() and part not in _LETTERS


def _word(word: str) -> str:
    if word in _LETTERS:
        return f"{{{_LETTERS[word]}}}"
    # Whatever a name holds, no character of it becomes a command.
    safe = re.sub(r"\W", "?", word)
    return safe if safe.isdigit() or (len(safe) == 1 and safe.isalpha()) else words(safe)


def _bare(tree: Expr) -> str:
    op, args = tree.op, tree.args
    match op:
        case "number":
            return _number(tree.value)
        case "zero" | "inf":
            return "0" if op == "zero" else r"\infty "
        case "var" | "ref" | "input":
            return name(tree.name, map(formula, args))
        case "call" | "grad":
            return r"\nabla " * (op == "grad") + formula(args[0]) + _fenced(_list(args[1:]))
        case "add":
            first = formula(args[0], ADD if args[0].op == "neg" else BIG)
            return first + "".join(map(_term, args[1:]))
        case "neg":
            return f"{{{_term(tree)}}}"  # in a group of its own, the sign is set close
        case "mul":
            return _product(*args)
        case "div":
            return rf"\frac{{{formula(args[0])}}}{{{formula(args[1])}}}"
        case "pow":
            base = formula(args[0], ATOM)
            # The exponent of a name sits above its subscript.
            is_name = args[0].op in ("ref", "var") and "^" not in base
            return (base if is_name else f"{{{base}}}") + f"^{{{_exponent(args[1])}}}"
        case "vector":
            return _fenced(_list(args), "[", "]")
        case "defined":
            return NOUNS[tree.name].latex(Printer(), args[:-1])
        case "matrix":
            return name(tree.name)
        case "item":
            return name(args[0].name, [formula(args[1])])
        case "component":
            return formula(args[0], ATOM) + _fenced(formula(args[1]), "[", "]")
        case "expect":
            given = rf"\mid \mathcal{{F}}_{{{_list(args[1:])}}}" if args[1:] else ""
            letter, inside = ("P", args[0].args[0]) if tree.name else ("E", args[0])
            return rf"\mathbb{{{letter}}}" + _fenced(formula(inside) + given, "[", "]")
        case "if":
            return _cases(tree)
        case "range":
            return _fenced(rf"{formula(args[0])},\ldots ,{formula(args[1])}", r"\{", r"\}")
        case "integers":
            return r"\mathbb{Z}"
        case "vectors" | "reals" | "families":
            return r"\mathbb{R}" + "^{d}" * (op == "vectors" or tree.name == "vector")
    if op in NOUNS:
        return NOUNS[op].latex(Printer(), args)
    if op in REDUCTIONS:
        return _reduction(tree)
    return _condition(tree) or _NAMED.get(op, words(op)) + _fenced(_list(args))


def _condition(tree: Expr) -> str | None:
    op, args = tree.op, tree.args
    if op in COMPARISONS or op == "chain":
        links = args if op == "chain" else (tree,)
        rest = "".join(f" {_RELATIONS[link.op]} {formula(link.args[1], ADD)}" for link in links)
        return formula(links[0].args[0], ADD) + rest
    match op:
        case "and" | "or":
            # Brackets around every nested connective spare the reader a rule of precedence.
            return rf"\;{words(f' {op} ')}\;".join(formula(arg, NOT) for arg in args)
        case "not":
            return words("not ") + formula(args[0], ATOM)
        case "implies":
            return rf"{formula(args[0], OR)}\;\Longrightarrow \;{formula(args[1])}"
        case "member":
            return rf"{formula(args[0], ADD)}\in {formula(args[1], ADD)}"
    return None


def _reduction(tree: Expr) -> str:
    body, domain = as_written(tree)
    variable = name(tree.name, [name(domain.args[0].name)] if domain.op == "families" else ())
    is_range = domain.op == "range"
    member = rf"{variable}\in {formula(domain)}"
    count = _count(domain)
    if count and is_declared_range(tree):
        member = f"{variable}<{formula(count, ADD)}"
    if tree.op in ("all", "any"):
        quantifier = r"\forall" if tree.op == "all" else r"\exists"
        return rf"{quantifier} {member}{words(':')}\;\;{formula(body)}"
    if tree.op in ("collect", "listed"):
        return f"{{{_fenced(formula(body), '[', ']')}}}_{{{member}}}"
    limits = f"_{{{member}}}"
    if is_range and tree.op in ("sum", "prod", "mean"):
        limits = f"_{{{variable}={formula(domain.args[0])}}}^{{{formula(domain.args[1])}}}"
    if tree.op != "mean":
        return rf"{_OPERATORS[tree.op]}\limits{limits}{formula(body, BIG)}"
    size = formula(count) if count else _fenced(formula(domain), "|", "|")
    return rf"\frac{{1}}{{{size}}}\sum\limits{limits}{formula(body, BIG)}"


def _count(domain: Expr) -> Expr | None:
    """How many numbers a range has, where that can be read off: n for `0..n-1` and for `1..n`."""
    if domain.op != "range" or domain.args[0].op != "number":
        return None
    low, high = domain.args[0].value, domain.args[1]
    if high.op == "number" and high.value >= low:
        return number(high.value - low + 1)
    minus_one = Expr("neg", (number(1),))
    if low == 0 and high.op == "add" and high.args[1:] == (minus_one,):
        return high.args[0]
    return high if low == 1 else None


def _term(tree: Expr) -> str:
    return f"-{formula(tree.args[0], BIG)}" if tree.op == "neg" else f"+{formula(tree, BIG)}"


def _product(left: Expr, right: Expr) -> str:
    first, second = formula(left, MUL), formula(right, BIG if right.op != "mul" else FRACTION)
    # Side by side, `2*3` would read as 23, and `2*(1/2)` as a mixed number.
    is_clear = not re.match(r"\{*(\d|\\frac)", second) and right.op != "vector"
    return first + (r"\," if is_clear else r"\cdot ") + second


def _ends_open(product: Expr) -> bool:
    """Whether it ends in a big operator, which would take in a factor written after it."""
    return _LEVELS.get(product.args[1].op) == BIG


def _cases(tree: Expr) -> str:
    rows = []
    while tree.op == "if":
        rows.append((formula(tree.args[1]), words("if ") + formula(tree.args[0])))
        tree = tree.args[2]
    return _braced([*rows, (formula(tree), words("otherwise"))])


def _braced(rows: Iterable[tuple[str, str]]) -> str:
    return (
        r"\begin{cases}" + r" \\ ".join(f"{{{value}}} & {{{when}}}" for value, when in rows) + r"\end{cases}"
    )


def _exponent(tree: Expr) -> str:
    if tree.op == "div":
        return f"{formula(tree.args[0], MUL)}/{formula(tree.args[1], POW)}"
    return text.fraction(tree.value) if tree.op == "number" else formula(tree)


def _number(value: Fraction) -> str:
    top, _, bottom = text.fraction(abs(value)).partition("/")
    size = rf"\frac{{{top}}}{{{bottom}}}" if bottom else top
    return f"{{-{size}}}" if value < 0 else size


def _list(trees: tuple[Expr, ...]) -> str:
    return ",".join(map(formula, trees))


def _fenced(inside: str, left: str = "(", right: str = ")") -> str:
    if _TALL.search(inside):
        return rf"\left{left} {inside}\right{right} "
    return f"{{{left} {inside}{right} }}"
