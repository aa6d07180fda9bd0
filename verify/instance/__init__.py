"""Certified verdicts on one instance: a statement with every symbol fixed."""
