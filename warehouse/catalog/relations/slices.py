"""The relation that only a slice has. No lake has it, so the data dictionary does not list it."""

from perflake.warehouse.catalog.relation import Relation, integer, moment, text

SLICE = Relation(
    "lineage.slice",
    "This file holds part of a release: the rows that meet every key here, with any of its values.",
    (
        integer("release", "The release that it was cut from."),
        moment("created_at", "When that release was published."),
        text("key", "A key of the filter, as it was typed."),
        text("value", "A value of that key, as it was typed."),
    ),
)
