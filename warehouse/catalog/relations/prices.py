"""What clouds rent out, and the prices per GPU that follow from it."""

from dataclasses import replace

from perflake.warehouse.catalog.relation import (
    FILE_ID,
    HARDWARE,
    SOURCE_ROW,
    Column,
    Relation,
    boolean,
    integer,
    real,
    text,
)

INSTANCES = Relation(
    "upstream.instances",
    "Each row of a cloud's price list, whether or not it has GPUs.",
    (
        text("provider", "The cloud, from the name of the list's folder."),
        text("region", "The cloud's name for the region."),
        text("instance", "The type of machine; NULL where GPUs are priced without their host."),
        text("accelerator", "The accelerator as the list names it."),
        replace(HARDWARE, description="Canonical name of its GPU; NULL if it has none."),
        real("accelerator_count", "How many it has. A share of one is a fraction."),
        real("usd_per_hour", "For the whole instance, on demand.", "USD/h"),
        real("spot_usd_per_hour", "For the whole instance, when it may be taken away.", "USD/h"),
        FILE_ID,
        SOURCE_ROW,
    ),
    ("lineage.files",),
)

PRICES = Relation(
    "catalog.prices",
    "The prices of this release: your own from perflake.toml, which win, and every offer in each "
    "cloud's newest list. serving.points says which one a run is costed by.",
    (
        HARDWARE,
        real("usd_per_gpu_hour", "What one device costs for an hour.", "USD/h"),
        text("provider", "The cloud; NULL for a price of your own."),
        *INSTANCES.copied("region", "instance"),
        integer("gpus", "The devices that the instance has."),
        boolean("spot", "Whether the cloud may take the instance away."),
        Column("as_of", "DATE", "The day on which the list was first fetched with these prices."),
        *INSTANCES.copied("file_id", "source_row"),
    ),
    (INSTANCES.name,),
)
