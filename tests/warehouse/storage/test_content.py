import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from perflake.warehouse.storage.content import decode, is_opaque

# Line ends, colour codes and no-break spaces are changed on purpose, and are left out here.
_ANY_TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0\r\x1a\x1b\xa0\ufeff"))


@given(_ANY_TEXT, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
@example("NVFP41× NVIDIA GeForce RTX 5090 · concurrency 169.62 req/sCapacity", "utf-8")
@example("## 8× H200\n", "utf-8-sig")
def test_unicode_is_read_as_written_however_odd_it_looks(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("text", ["250 µs\n", "# 8× H200", "a,H200,–\n", "41 ± 2", "d'été"])
def test_what_is_not_unicode_is_windows_1252(text):
    assert decode(text.encode("cp1252")) == text


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (b"\x7fELF\x02\x01\x01\0\0\0\x03", True),
        (bytes([*range(1, 256), 0]) * 4, True),
        (b"model,tok/s\n", False),
        ("model,tok/s\n".encode("utf-16"), False),
        (b"model,tok/s\n" * 20 + b"a,\x005\n", False),
    ],
    ids=["a program", "any bytes", "text", "utf-16", "damaged text"],
)
def test_a_binary_file_is_known_by_its_first_bytes(start, expected):
    assert is_opaque(start) is expected
