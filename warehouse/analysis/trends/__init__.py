"""Serving runs over time: where a set-up got faster or slower. docs/trends.md has the method."""
