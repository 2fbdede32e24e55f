"""The way in: fetch, read, validate, publish. graph.py wires the stages into Dagster."""
