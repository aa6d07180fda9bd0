"""Proving properties of fixed functions."""
