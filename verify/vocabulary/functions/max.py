from verify.vocabulary.functions import Extreme


class Max(Extreme):
    pick, sympy = max, "Max"
