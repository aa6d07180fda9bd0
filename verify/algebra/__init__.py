"""Polynomials over atoms, their normal forms, and the one way in which they reach z3."""
