from verify.vocabulary.functions import Extreme


class Min(Extreme):
    pick, sympy = min, "Min"
