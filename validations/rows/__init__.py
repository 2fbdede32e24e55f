"""Checks on the rows of one file: pandera schemas, physics and neighbours."""
