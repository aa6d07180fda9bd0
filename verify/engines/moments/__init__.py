"""Expectations from first and second moments, where each round is affine in the state."""

from verify.engines.moments.tracer import MomentTracer

__all__ = ["MomentTracer"]
