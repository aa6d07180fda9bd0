"""Deciding claims: which methods run, in what order, and on which processes."""
