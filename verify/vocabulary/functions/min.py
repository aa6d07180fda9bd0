from verify.vocabulary.functions import Extreme


class Min(Extreme):
    pick, sympy = staticmethod(min), "Min"
