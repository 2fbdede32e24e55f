"""The docs' examples are run, so that they stay true."""

import re

import pytest
import typer

from perflake.pipelines.cli import app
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


def commands_in(text):
    """The name and arguments of each command in a shell block, or in backticks."""
    shell = re.findall(r"(?s)```sh\n(.*?)```", text)
    inline = re.findall(r"`(perflake [^`]*)`", re.sub(r"(?s)```.*?```", "", text))
    for code in (*shell, *inline):
        bare = re.sub(r"""(?s)"[^"]*"|'[^']*'|\\\n|# [^\n]*""", " ", code)
        yield from re.findall(r"(?<![\w/.-])perflake (?:--lake \S+ )?([a-z]+)([^\n|&;)]*)", bare)


def test_every_command_and_flag_that_a_page_shows_exists():
    commands = typer.main.get_command(app).commands
    known = {(name, "--help") for name in commands} | {
        (name, flag)
        for name, one in commands.items()
        for param in one.params
        for flag in param.opts
    }
    shown = {
        (page.name, name, flag)
        for page in PAGES
        for name, arguments in commands_in(page.read_text())
        for flag in ("--help", *re.findall(r"(?<!\S)--[\w-]+", arguments))
    }
    assert ("plan.md", "plan", "--report") in shown  # it is on a continued line
    assert [one for one in sorted(shown) if one[1:] not in known] == []


def test_the_readme_lists_every_page():
    table = (ROOT / "README.md").read_text().partition("## Docs")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []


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
