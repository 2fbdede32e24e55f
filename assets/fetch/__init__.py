"""Fetching: one module per kind of source. A fetcher keeps bytes; it does not read them."""
