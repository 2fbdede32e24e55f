"""The steps that say how far estimates can be trusted. Fitting is slow, so no ingest runs them."""
