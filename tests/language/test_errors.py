"""Bad input gets its file, line, column and cause."""

import pytest
from support import statement

from verify.errors import InputError
from verify.language.load import load, loads
from verify.language.tree import Kind

RUN = "index t < 3\nlet X[0] = 0\n"


@pytest.mark.parametrize(
    ("source", "line", "column", "cause"),
    [
        ("real beta\nclaim c: bta > 0", 2, 10, "unknown name `bta`; did you mean `beta`?"),
        ("real mu, h\nclaim c: muh > 0", 2, 10, "write `mu*h`"),
        ("real x\nclaim c: 2x > 0", 2, 11, "write `*` before `x`"),
        ("integer K, r\nclaim c: K(r+1) > 0", 2, 10, "write `*` before `(`"),
        ("integer E, r\nclaim c: E(r+1) > 0", 2, 10, "write `*` before `(`"),
        ("vector v\nclaim c: norm(v + 1) > 0", 2, 17, "cannot add a vector and a number"),
        ("vector v\nclaim c: v*v > 0", 2, 11, "dot(u, v)"),
        ("vector v\nclaim c: v^2 > 0", 2, 10, "norm"),
        ("real x\nclaim c: x + 1", 2, 12, "a condition is needed"),
        ("real x\nclaim c: (x > 0", 2, 16, "`)` is missing"),
        ("real x\n  real y", 2, 3, "indented line"),
        ("lemma c: 1 > 0", 1, 1, "a line cannot start with `lemma`"),
        ("claim c: 1 $ 2", 1, 12, "unexpected character '$'"),
        ("index t < 3\nlet X[t+1] = X[t]\nclaim c: X[2] > 0", 2, 14, "no rule gives `X[0]`"),
        ("let a = b\nlet b = a\nclaim c: a > 0", 1, 9, "circular"),
        (RUN + "let X[t+1] = X[t+1]\nclaim c: X[1] > 0", 3, 14, "circular"),
        (RUN + "let X[t] = 1", 3, 5, "overlaps"),
        (RUN + "let X[t-1] = 1", 3, 8, "`0`, `r` or `r+1`"),
        (RUN + "claim c: X > 0", 3, 10, "takes 1 index"),
        (RUN + "let a = t", 3, 9, "nothing binds the index `t`"),
        ("draw Z ~ {1: 1/2, -1: 1/3}", 1, 10, "sum to 5/6"),
        ("let p = 2/3\ndraw Z ~ {1: p, -1: p}", 2, 10, "sum to 4/3"),
        ("draw Z ~ {1: 2, -1: -1}", 1, 14, "between 0 and 1"),
        ("draw Z ~ 3", 1, 10, "a law is needed"),
        ("let Z = 1 + coin(1/2)", 1, 13, "a law goes after"),
        ("draw Z ~ coin(1/2)\nnoise Z = {0: 1}", 2, 7, "not an oracle"),
        ("integer N\nlet N = 3/2", 2, 10, "`N` is an integer"),
        ("vector x\nlet d = 1\nlet x = [1, 2]", 3, 9, "d is 1"),
        ("real d", 1, 6, "reserved"),
        ("real a\nlet abs(u) = u + 5\nclaim c: |a| > 0", 3, 10, "means the built-in `abs`"),
        ("real x\nvector x", 2, 8, "already declared"),
        ("claim c: 1 > 0\nclaim c: 2 > 0", 2, 7, "is taken"),
        ("claim c: 1 > 0\nexpect c true", 2, 10, "a verdict is one of"),
        ("claim c: 1 > 0\nexpect cc proved", 2, 8, "did you mean `c`"),
        ("real x\nclaim c: O(x) <= x", 2, 10, "greater side"),
        ('use "scaffold/convex"\ndrop stepp', 2, 6, "did you mean `step`"),
        ('use "nowhere"', 1, 5, "no file `nowhere`"),
        (
            'use "scaffold/convex"\nnoise G[r,k,i] = {if i in B[r] then x0 else -x0: 1}',
            2,
            27,
            "strictly earlier",
        ),
        ('use "scaffold/convex"\nnoise G[r,k,i] = {G[r,k,0]: 1}', 2, 19, "in the same step"),
        ("claim c: 1e99999999 > 0", 1, 10, "at most"),
        ("let X[t] = X[t+1]/2", 1, 12, "never ends"),
        ("let a[0] = 1\nclaim c: a[1e9000] > 0", 2, 10, "no rule gives `a[1000"),
        ("vector x\nlet d = 1e9000\nlet x = [1]", 3, 9, "d is 1000"),
        ("claim c: 0,5 < 1", 1, 11, "decimal point"),
        ("real a\nassume h: a > 0, a < 1", 2, 16, "with `and`"),
        ("real a\nassume a > 0", 2, 10, "one-word name"),
        ("vector x_*", 1, 10, "`x_star`"),
        ("vector x\nclaim c: ‖x − x*‖ > 0", 2, 19, "`x_star`"),
        ("real q, T\nclaim c: qᵀ > 0", 2, 11, "with `^`"),
        ("real q, T\nclaim c: (1 - q)ᵀ > 0", 2, 17, "with `^`"),
        ("real σ²", 1, 7, "`sigma2`"),
        ("real x\u0304", 1, 7, "`x_bar`"),
        ("claim c: ½ > 0", 1, 10, "`1/2`"),
        ("claim c: ⅓ > 0", 1, 10, "`1/3`"),
        ("claim c: \\gamma > 0", 1, 10, "LaTeX"),
        ("vector u\nclaim c: 2‖u‖ > 0", 2, 11, "write `*`"),
        ("vector u\nclaim c: <u, u> > 0", 2, 10, "`dot(u, v)`"),
        ("vector u\nclaim c: |u| > 0", 2, 11, "norm"),
        ("real a\nclaim c: 0 < |a", 2, 16, "`|` is missing"),
        ("index t ∈ 0..3", 1, 9, "`index i < N`"),
        ("assum h: 1 > 0", 1, 1, "did you mean `assume`"),
        (RUN + "claim c: Xₜ > 0", 3, 10, "write `X[t]`"),
        (RUN + "claim c: E(X[0] | t) > 0", 3, 17, "given"),
        ("draw Z ~ Bernoulli(1/2)", 1, 10, "`coin(p)`"),
        ("draw Z ~ coin(1/2)\nlet a = if Z then 1 else 0", 2, 12, "== 1"),
        ("function f\nassume h: convex(f)", 2, 11, "`convex(f, 0)`"),
        ("integer T,\nindex t < T", 1, 10, "this comma"),
        ("real a, b,  # sizes\n\n# more\nreal c", 1, 10, "this comma"),
        ("real a,\n  b,\nclaim c: a > b", 2, 4, "this comma"),
        ("index t < 3,\nlet X[0] = 1", 1, 12, "this comma"),
        ('real a,\ntitle "A"', 1, 7, "this comma"),
        ("real a,", 1, 7, "this comma"),
        ("real a,\n", 1, 7, "this comma"),
        ("real a\nassume h: a > 0,\nclaim c: a > 0", 2, 16, "this comma"),
        ("let a = 1,\nlet b = 2", 1, 10, "this comma"),
        ("real a\nclaim c: a > 0 AND a < 1", 2, 16, "write `and` for `AND`"),
        ("real a\nclaim c: a > 0 Or a < 1", 2, 16, "write `or` for `Or`"),
        ("real a\nclaim c: a > 0 IMPLIES a < 1", 2, 16, "write `implies`"),
        ("real a\nclaim c: NOT a > 0", 2, 10, "write `not`"),
        ("real a\nclaim c: NOT (a > 0)", 2, 10, "write `not`"),
        ("real a\nlet b = IF a > 0 THEN 1 ELSE 0", 2, 9, "write `if`"),
        ("real a\nlet b = if a > 0 THEN 1 else 0", 2, 18, "write `then`"),
        (RUN + "claim c: sum(t FOR t) > 0", 3, 16, "write `for`"),
        (RUN + "claim c: sum(q for q IN 0..2) > 0", 3, 22, "write `in`"),
        (RUN + "claim c: E(X[0] GIVEN t) > 0", 3, 17, "write `given`"),
        ("CLAIM c: 1 > 0", 1, 1, "did you mean `claim`"),
        ("real a\nclaim c: a > 0\nand a < 1", 3, 1, "indent it"),
        ("vector x\ndraw Z ~ oracle(0, 1)\nclaim c: E(x + Z) == x", 3, 14, "`Z` is a number, since"),
        ("draw Z ~ oracle(0, 1)\nlet Y = 2*Z\nclaim c: norm(Y) > 0", 3, 15, "`Z` is a number, since"),
        ("draw Z ~ oracle(0, 1)\nnoise Z = {[1]: 1/2, [-1]: 1/2}", 2, 11, "`[0 for j in 0..d-1]`"),
        ("real L\nclaim c: ℒ <= L", 2, 10, "it looks like `L`"),
        ("real ℓ\nclaim c: l > 0", 2, 10, "did you mean `ℓ`"),
        ("real ε\nclaim c: ϵ > 0", 2, 10, "it looks like `ε`"),
        ("real ε, ϵ\nclaim c: epsilon > 0", 2, 10, "could be `ε` or `ϵ`"),
        ("real epsilon\nclaim c: ε <= ϵ", 2, 15, "would both mean `epsilon`"),
    ],
)
def test_place_and_cause(source, line, column, cause):
    with pytest.raises(InputError) as raised:
        loads(source)
    assert cause in raised.value.cause
    assert raised.value.place == ("<statement>", line, column)


@pytest.mark.parametrize(
    "formula", ["-" * 5000 + "1", "2^" * 5000 + "1", "1" + "*1" * 5000, "abs(" * 5000 + "1" + ")" * 5000]
)
def test_deep_nesting_is_refused(formula):
    with pytest.raises(InputError, match="nest at most"):
        loads(f"claim c: {formula} > 0")


def repeated(piece, count, joint="\n"):
    return joint.join(piece.format(n=n, next=n + 1) for n in range(count))


LARGE = {
    "names, numbers and signs": "claim c: 0 < " + "1+" * 400_000 + "1",
    "would not fit": "claim c: 0 < " + "1e9999+" * 300 + "1",
    "formula is too large": "claim c: " + "(if 0 < " * 28 + "1" + " < 1 then 1 else 0)" * 28 + " >= 0",
    "at most 20 indices": f"let X[{repeated('i{n}+1', 21, ',')}] = 1",
    "at most 20 free indices": f"index {repeated('i{n} < 2', 21, ',')}\nclaim c: {repeated('i{n}', 21, '+')} > 0",
    "steps to read": repeated("draw Z{n} ~ coin(1/2)", 1200),
}


@pytest.mark.parametrize("cause", LARGE)
def test_input_past_a_limit_is_refused(cause):
    with pytest.raises(InputError, match=cause):
        loads(LARGE[cause])


@pytest.mark.parametrize(
    ("base", "top", "cause"),
    [
        ("let a[i] = 1", repeated("let a[{n}] = 2", 300), "too many entries"),
        ("let a[1e9,j+1] = 1", "let a[i,0] = 2\nlet a[i,j+2] = 2", "would split"),
    ],
    ids=["branches", "pieces"],
)
def test_replacements_that_would_blow_up(tmp_path, base, top, cause):
    (tmp_path / "base.thm").write_text(base)
    (tmp_path / "top.thm").write_text(f'use "base"\n{top}')
    with pytest.raises(InputError, match=cause):
        load(tmp_path / "top.thm")


def test_a_long_chain_of_definitions_is_within_the_limits():
    chain = loads(repeated("let a{n} = 2*a{next}", 1000) + "\nvector a1000")
    assert chain.rules["a0"][0].body.kind is Kind.VECTOR


def test_a_circle_of_use(tmp_path):
    (tmp_path / "a.thm").write_text('use "b"')
    (tmp_path / "b.thm").write_text('use "a.thm"')
    with pytest.raises(InputError, match="circle"):
        load(tmp_path / "a.thm")


def test_a_file_past_the_size_limit(tmp_path):
    (tmp_path / "a.thm").write_text("#" * 1_000_001)
    with pytest.raises(InputError, match="at most 1,000,000"):
        load(tmp_path / "a.thm")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_file_that_is_not_utf8(tmp_path, encoding):
    (tmp_path / "a.thm").write_text("\ufeffreal μ", encoding=encoding)
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(tmp_path / "a.thm")


@pytest.mark.parametrize("setting", ["h=1", "W=2", "bta=1"])
def test_only_declared_symbols_can_be_set(setting):
    with pytest.raises(InputError, match="only a declared symbol"):
        loads('use "scaffold/convex"', settings=[setting])


def test_text_is_never_run():
    with pytest.raises(InputError):
        statement("claim c: __import__('os').system('true') > 0")
