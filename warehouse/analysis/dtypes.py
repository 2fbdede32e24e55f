"""Which of a table's dtypes a person's word names. `compare` and `estimate` both ask here."""

from collections.abc import Container

from perflake.warehouse.catalog.names import Catalog

TAKEN_FOR_BF16 = "float16 is taken for bf16, since the table has no fp16."


def dtype_named(word: str, held: Container[str | None], catalog: Catalog) -> str | None:
    """`held` are the values of the table's dtype column."""
    return "bf16" if is_taken_for_bf16(word, held) else catalog.canonical("dtype", word)


def is_taken_for_bf16(word: str, held: Container[str | None]) -> bool:
    """aiconfigurator's files say float16 for bf16, and people take their shapes from those files.

    So the word names fp16 only where a table has that. `fp16` and `half` never name anything else.
    """
    return word.strip().lower() == "float16" and "bf16" in held and "fp16" not in held
