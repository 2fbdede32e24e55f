"""The dashboard. It imports only the warehouse, and reads the lake through a Snapshot."""

QUESTIONS = {
    "": ("Overview",),
    "What should I deploy?": ("Serving", "Plan"),
    "What got slower?": ("Trends", "Compare"),
    "Where does the time go?": ("Explain", "Kernels", "Estimate", "Sweeps"),
    "What is in the lake?": ("Runs", "Quality", "History", "SQL"),
}
"""The pages, under the reader's question."""

PAGES = tuple(title for titles in QUESTIONS.values() for title in titles)


def script_of(title: str) -> str:
    return f"views/{title.lower()}.py"
