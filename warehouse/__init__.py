"""The lake: catalog, storage and analyses. It knows nothing of Dagster or the dashboard."""
