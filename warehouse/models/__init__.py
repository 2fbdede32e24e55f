"""Estimates of what was not measured."""
