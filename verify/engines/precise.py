"""The mpmath numbers that the Python API returns."""

from typing import Any

import mpmath


class Precise(mpmath.mpf):
    """An `mpf` that prints its own number of digits, whatever `mp.dps` is. Arithmetic gives a plain `mpf`."""

    digits: int

    def __str__(self) -> str:
        return str(mpmath.nstr(self, self.digits))

    def __repr__(self) -> str:
        return f"mpf('{self}')"

    def __reduce__(self) -> tuple[Any, ...]:
        return precise, (self._mpf_, self.digits)


def precise(raw: tuple[Any, ...], digits: int) -> Precise:
    """From the tuple that mpmath keeps as `_mpf_`, with no rounding."""
    number = Precise()
    number._mpf_, number.digits = raw, digits
    return number
