"""Ops, metrics, hardware, names and relations, each declared once."""
