import pytest
from hypothesis import given
from hypothesis import strategies as st

from perflake.assets.read.text import markdown


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ("| a | b |", ["a", "b"]),
        ("a | b", ["a", "b"]),
        ("> | a | b |", ["a", "b"]),
        ("| | b |", ["", "b"]),
        (r"| a \| b | c |", ["a | b", "c"]),
        ("| **12.5** | `fp8` | _new_ |", ["12.5", "fp8", "new"]),
        ("| [Qwen3](https://example.org/a_(1)) | ![2 stars](a.png) 5 |", ["Qwen3", "5"]),
        ("| Q4_K_M | 8*H200 or 4*H100 |", ["Q4_K_M", "8*H200 or 4*H100"]),
        ("| 1<br>2 | a &amp; b |", ["1 2", "a & b"]),
        ("| ~~40~~ | 41 |", ["~~40~~", "41"]),
    ],
)
def test_a_row_gives_the_cells_that_a_reader_sees(row, cells):
    assert markdown.cells(row) == cells


def test_a_comment_in_a_code_block_is_no_heading():
    found = markdown.outline("# One\n\n```sh\n# a comment\n```\n### Three\n")
    assert (found.headings, found.code) == ({1: 1, 6: 3}, {3, 4, 5})


@given(st.lists(st.text("*_`\\[]()! \n|a1", max_size=30), min_size=20, max_size=20))
def test_hiding_markup_moves_no_character(texts):
    for text in texts:
        for shown, written in zip(markdown.without_markup(text), text, strict=True):
            assert shown in (written, markdown.HIDDEN)
