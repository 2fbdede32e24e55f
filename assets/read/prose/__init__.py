"""Results as people write them up: tables of any layout, and prose."""
