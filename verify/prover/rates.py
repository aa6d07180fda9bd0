"""Rates."""

from verify.prover import Finding


class Rates:
    def __init__(self, inquiry):
        pass

    def decide(self):
        return Finding("open", "the prover does not decide rates")
