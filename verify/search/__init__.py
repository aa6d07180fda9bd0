"""Looking for counterexamples: corner cases, then an optimiser. Only `judge` certifies what they find."""
