"""The dashboard. It imports only the warehouse, and reads the lake through a Snapshot."""

PAGES = (
    "Overview",
    "Serving",
    "Kernels",
    "Compare",
    "Estimate",
    "Explain",
    "Quality",
    "History",
    "Sweeps",
    "SQL",
)
