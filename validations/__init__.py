"""Checks on rows (pandera), on physics and neighbours, and on whole releases."""
