"""The dashboard's entry point. `perflake up` serves it; so does `streamlit run` on this file."""

from contextlib import suppress
from pathlib import Path

import streamlit as st

from perflake.ui import QUESTIONS, script_of
from perflake.ui.components import release, text, url
from perflake.warehouse.errors import PerflakeError

HERE = Path(__file__).parent

menus = {
    question: [st.Page(script_of(title), title=title) for title in titles]
    for question, titles in QUESTIONS.items()
}
page = st.navigation(menus, position="top")
logo = (HERE / "logo.svg").read_text()
st.set_page_config(f"{page.title} · perflake", page_icon=logo, layout="wide")
st.logo(logo)
st.html(HERE / "style.css")

url.follow(page.title)
heading, picker = st.columns([3, 1], vertical_alignment="center")
heading.title(page.title)
text.begin()
try:
    with picker:
        release.pick()
    with suppress(text.PageEnds):
        page.run()
except PerflakeError as error:
    text.problem(str(error))
url.publish()
