"""From a source's own names to canonical names and identifiers. What was reported is kept."""
