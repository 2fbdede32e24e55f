"""The way in: fetch, read, stage, release. Only `defs` knows of Dagster."""
