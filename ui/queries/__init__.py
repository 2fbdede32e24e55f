"""The queries behind the dashboard. Each returns no more than a page can show."""
