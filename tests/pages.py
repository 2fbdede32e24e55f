"""Visiting the dashboard's pages without a browser, and choosing in one."""

import os

from streamlit.testing.v1 import AppTest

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


def table_with(app, column):
    return next(table.value for table in app.dataframe if column in table.value)


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).click()
