"""The place of the dashboard, which may import only the warehouse. It has no pages yet."""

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
