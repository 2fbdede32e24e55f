"""From kernel tables to the TTFT and TPOT of a model. docs/explain.md gives the method."""
