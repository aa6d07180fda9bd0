"""The semidefinite program of a claim at fixed sizes, and the exact check of a proof in it: the rule `worst_case`."""
