"""Estimating the latency of shapes that no table holds. docs/estimates.md gives the method."""
