"""Visiting the dashboard's pages without a browser, and choosing in one."""

import io
import json
import os

import polars as pl
from streamlit.testing.v1 import AppTest

from perflake.ui import QUESTIONS
from support import APP


def visit(lake, page, **filters):
    os.environ["PERFLAKE_LAKE"] = str(lake.root)  # The fixture `_isolated` restores it.
    app = AppTest.from_file(APP, default_timeout=120)
    app.switch_page(f"views/{page}.py")
    app.query_params.update({name: str(value) for name, value in filters.items()})
    assert not app.run().exception
    return app


def answer(app):
    return app.text[0].value


def said(app):
    return "\n".join(element.value for element in (*app.text, *app.code))


def links(app):
    """By label, the query of each link to another page."""
    return {link.proto.label: link.proto.query_string for link in app.get("page_link")}


def chart_of(app, name):
    """A chart's Vega-Lite specification, and the frames that it draws."""
    [chart] = (one.proto for one in app.get("vega_lite_chart") if f"chart_{name}" in one.proto.id)
    frames = [pl.read_ipc_stream(io.BytesIO(one.data.data)) for one in chart.datasets]
    return json.loads(chart.spec), frames


def drawn(app, name, column):
    """The longest of a chart's frames that has the column."""
    return max((frame for frame in chart_of(app, name)[1] if column in frame), key=len)


def tick(app, column, row):
    """Tick a row of the table that has the column, as the browser would."""
    table = next(table for table in app.dataframe if column in table.value)
    app.session_state[table.key] = {"selection": {"rows": [row], "columns": [], "cells": []}}
    assert not app.run().exception
    return app


def table_with(app, column):
    return next(table.value for table in app.dataframe if column in table.value)


def go_to(page, title):
    """Open a page of the dashboard through its menu."""
    if question := next(question for question, titles in QUESTIONS.items() if title in titles):
        page.get_by_role("button", name=question).click()
    page.get_by_role("menuitem" if question else "link", name=title, exact=True).click()


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).click()
