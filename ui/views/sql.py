"""Your own questions, read-only."""

import streamlit as st

from perflake.ui.components import filters, release, tables, text, url
from perflake.ui.queries import guarded, overview
from perflake.ui.queries.examples import EXAMPLES
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.words import counted

LIMITS = guarded.Limits()


@st.cache_data(max_entries=4, ttl=60, show_spinner="Running…")
def run(stamp: str, query: str) -> guarded.Result:
    """Kept for a moment, so that ticking a row does not run the query again."""
    return guarded.run(snapshot, query, LIMITS)


snapshot = release.current()
editor, browser = st.columns([3, 2], gap="large")
with editor:
    if example := st.session_state.get("example"):
        url.write("q", EXAMPLES[example])
        st.session_state["example"] = None
    st.selectbox("Examples", EXAMPLES, None, placeholder="Start from an example", key="example")
    query = filters.passage("Query", "q", next(iter(EXAMPLES.values())))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Run", type="primary", on_click=run.clear)
        text.note(
            f"Reads only. At most {LIMITS.rows:,} rows, "
            f"{LIMITS.seconds:g} s and {LIMITS.memory_mb} MiB."
        )
with browser:
    schema = release.ask(overview.schema)
    relation = filters.choice(
        "Schema", "relation", schema["relation"].unique(maintain_order=True), "serving.results"
    )
    columns = schema.filter(relation=relation)
    st.dataframe(
        columns.select("column", "type", "meaning"), hide_index=True, height=210, row_height=28
    )
    text.note(columns["about"][0])

try:
    rows, has_more = run(snapshot.stamp(), query)
except PerflakeError as error:
    text.answer("The query did not run.")
    text.problem(str(error))
else:
    more = (
        f"more than {LIMITS.rows:,} rows; these are the first"
        if has_more
        else counted(rows.height, "row")
    )
    text.answer(
        f"In release {snapshot.release.number}, the query gives {more}."
        if snapshot.release.number
        else "The lake is empty, so every table is. Run perflake ingest to fill it."
    )
    if rows.height:
        tables.show(rows, "query", as_is=True)
