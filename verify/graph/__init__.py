"""Exact scalar expression graphs, and the number systems that evaluate them."""
