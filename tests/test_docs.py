"""The docs' examples are run, so that they stay true."""

import re

import pytest

from perflake.validations.releases.expectations import EXPECTATIONS
from perflake.warehouse import settings
from perflake.warehouse.catalog import dictionary
from support import ROOT, configure, rows

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, page="*.md"):
    texts = (path.read_text() for path in PAGES if path.match(page))
    return [block for text in texts for block in re.findall(rf"(?s)```{language}\n(.*?)```", text)]


@pytest.mark.parametrize("query", blocks("sql", "queries.md"), ids=lambda query: query[:30])
def test_each_example_query_has_an_answer(reference, public_lake, query):
    is_public = query in (ROOT / "docs/queries.md").read_text().partition("# Across the public")[2]
    assert rows(public_lake if is_public else reference, query)


def test_each_example_of_settings_is_valid(lake):
    for toml in blocks("toml"):
        configure(lake, toml)
        assert settings.load(lake).catalog.devices


@pytest.mark.parametrize("language", ["csv", "markdown", "yaml"])
def test_each_example_file_loads(check, language):
    [example] = blocks(language, "formats.md")
    found = check(example)
    assert found.rows.height
    assert found.quarantine.is_empty()


def test_the_example_for_other_engines(reference_copy):
    [example], names = blocks("python", "engines.md"), {}
    exec(example, names)
    assert names["gemm"].height == 26_040


def test_the_data_dictionary_is_up_to_date():
    assert (ROOT / "docs/data-dictionary.md").read_text() == dictionary.markdown(), "run make docs"


def test_every_expectation_is_documented():
    page = (ROOT / "docs/quality.md").read_text()
    assert [e.name for e in EXPECTATIONS if f"`{e.name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / file if file else page).read_text(errors="replace")
        headings = {
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")  # as GitHub makes anchors
            for heading in re.findall(r"(?m)^#+ (.*)", text)
        }
        assert not anchor or anchor in headings
