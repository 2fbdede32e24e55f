from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from perflake.pipelines.cli.markdown import Comment

PIECES = ["a", " ", "|", "`", "``", "*", "_", "\\", "[x](y)", "<b>", "&amp;", "~~", "#", "- ", "1. ", "!"]  # fmt: skip


def inlines(comment):
    tokens = MarkdownIt("js-default", {"html": True}).parse(str(comment))
    return [token.children for token in tokens if token.type == "inline"]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join))
def test_text_stays_text_in_a_cell_and_in_a_list(words):
    words = f"{words.lstrip()}z"
    comment = Comment("Title")
    comment.table(["name"], [[words]])
    comment.list([words])
    for parts in inlines(comment)[2:]:
        assert {part.type for part in parts} <= {"text", "code_inline"}
        assert "".join(part.content for part in parts) == words
    assert len(inlines(comment)) == 4


def test_mentions_and_addresses_become_code_and_plain_names_stay_plain():
    comment = Comment("h100_sxm, +7.1% by @team in #12 at https://example.test")
    assert str(comment) == "### h100_sxm, +7.1% by `@team` in `#12` at `https://example.test`"


def test_a_comment_is_cut_to_what_github_takes():
    comment = Comment("Title")
    for title in ("", "Same", "Others"):
        comment.table(["set-up"], [["a long set-up " * 9]] * 5000, title)
    comment.list(["The last note."])
    assert len(str(comment)) < 65_536
    assert (str(comment).count("more, which"), str(comment).endswith("The last note.")) == (3, True)


def test_any_command_prints_a_table(reference, cli):
    result = cli("sql", "select 'a|b' as x, 1.5 as y", "--format", "markdown", "--lake", reference.address)  # fmt: skip
    assert result.out == "| x | y |\n| --- | --- |\n| a\\|b | 1.5 |\n"
