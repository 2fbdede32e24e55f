"""A quiet button whose file is made only once it is clicked."""

from collections.abc import Callable

import streamlit as st


def button(
    label: str, make: Callable[[], str | bytes], file_name: str, key: str, mime: str | None = None
) -> None:
    st.download_button(
        label,
        make,
        file_name,
        mime,
        key=key,
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )
