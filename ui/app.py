"""The dashboard's entry point. `perflake up` serves it; so does `streamlit run` on this file."""

from pathlib import Path

import streamlit as st

from perflake.ui import PAGES
from perflake.ui.components import release, text, url
from perflake.warehouse.errors import PerflakeError

HERE = Path(__file__).parent

page = st.navigation(
    [st.Page(f"views/{title.lower()}.py", title=title) for title in PAGES], position="top"
)
logo = (HERE / "logo.svg").read_text()
st.set_page_config(f"{page.title} · perflake", page_icon=logo, layout="wide")
st.logo(logo)
st.html(HERE / "style.css")

url.follow(page.title)
st.session_state["notes"] = 0
heading, picker = st.columns([3, 1], vertical_alignment="center")
heading.title(page.title)
try:
    with picker:
        release.pick()
    page.run()
except PerflakeError as error:
    text.problem(str(error))
