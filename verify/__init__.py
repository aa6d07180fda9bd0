"""Check convergence theorems of stochastic and federated optimisation."""
