"""Expectations of a run with symbolic sizes, and the combinations of facts about them."""
