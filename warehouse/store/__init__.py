"""Raw files by hash, Delta tables, releases, the journal and the DuckDB file."""
