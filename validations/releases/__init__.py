"""Checks on a candidate release as a whole."""
