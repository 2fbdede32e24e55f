"""The queries behind the dashboard. Each returns no more than a page can show."""

MOST_ROWS = 1000
"""The most rows that one table of a page shows."""
