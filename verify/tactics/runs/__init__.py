"""The search for proofs about runs, for all horizons, sizes and constants."""
