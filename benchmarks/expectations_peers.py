"""The peers of expectations.py. Each prints the left side of `bound` on a SCAFFOLD instance with N, S, K = 3, 2, 2.

Usage: expectations_peers.py simulator|storm FILE T
"""

import sys
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path
from tempfile import TemporaryDirectory

SUBSETS = list(combinations(range(3), 2))


def simulator(path: Path, rounds: int) -> str:
    from verify.engines.simulator import Simulator
    from verify.language.load import load

    statement = load(path, settings=[f"T={rounds}"])
    return str(Simulator(statement).value(statement.claims["bound"].tree.args[0]))


def storm(path: Path, rounds: int) -> str:
    """Storm's exact mode, on `huber` alone."""
    import stormpy

    with TemporaryDirectory() as folder:
        file = Path(folder, f"{path.stem}.pm")
        file.write_text("\n".join(_huber_chain(rounds)))
        program = stormpy.parse_prism_program(str(file))
    properties = stormpy.parse_properties(f"R=? [C<={rounds}]", program)
    model = stormpy.build_model[stormpy.Rational](program, properties)
    return str(stormpy.model_checking(model, properties[0]).get_value(model.initial_states[0]))


def _huber_chain(rounds: int) -> Iterator[str]:
    """A PRISM model. Its variables must be small integers, so a state is the draws so far, not the iterate."""
    yield from ("dtmc", "module scaffold", f"r : [0..{rounds - 1}] init 0;")
    for r in range(rounds - 1):
        yield f"b{r} : [0..2] init 0;"
        yield from (f"n{r}_{slot} : [-1..1] init 0;" for slot in range(4))
    for r in range(rounds - 1):
        updates = [
            f"1/48 : (r'={r + 1}) & (b{r}'={b})"
            + "".join(f" & (n{r}_{slot}'={n})" for slot, n in enumerate(noise))
            for b, *noise in product(range(3), *[(-1, 1)] * 4)
        ]
        yield f"[] r={r} -> {' + '.join(updates)};"
    yield from (f"[] r={rounds - 1} -> true;", "endmodule", "rewards")
    for r in range(rounds):
        for history in product(range(3), repeat=r):
            guard = "".join(f" & b{t}={b}" for t, b in enumerate(history))
            x = _iterate(history)
            yield f"r={r}{guard} : pow(({'+'.join(_gradient(i, x) for i in range(3))})/3, 2)/{rounds};"
    yield "endrewards"


def _gradient(client: int, x: str) -> str:
    return f"({client + 1}/3*max(-1, min(1, {x}-({client - 1}))))"


def _iterate(history: tuple[int, ...]) -> str:
    """The server's iterate after these subsets, as a formula in the noise."""
    x = "(1/100)"
    controls = [_gradient(i, x) for i in range(3)]
    for r, subset in enumerate(history):
        mean, moves = f"(({'+'.join(controls)})/3)", []
        for place, i in enumerate(SUBSETS[subset]):
            correction = f"({mean}-{controls[i]})"
            first = f"({_gradient(i, x)}+n{r}_{2 * place})"
            second = f"({_gradient(i, f'({x}-({first}+{correction})/100)')}+n{r}_{2 * place + 1})"
            moves.append(f"{first}+{second}+2*{correction}")
            controls[i] = f"(({first}+{second})/2)"
        x = f"({x}-({'+'.join(moves)})/200)"
    return x


if __name__ == "__main__":
    peer, file, length = sys.argv[1:]
    print({"simulator": simulator, "storm": storm}[peer](Path(file), int(length)))
