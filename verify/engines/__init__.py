"""Engines that compute expectations on one instance."""
