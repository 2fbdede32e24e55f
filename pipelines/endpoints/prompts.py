"""Prompts of a given length without the model's tokenizer, which few endpoints can name.

The server's own count of two short prompts says how many words make the length.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice

# They are common and equally long, so a tokenizer makes about the same of each.
_WORDS = """area back bank bird blue boat body book call card care case city cold cost dark door
east face fact farm fire fish food form game gold hand head hill home idea land life line list mind
moon name note page park part plan rain road rock room ship side snow song star team time town tree
view wall week wind wood word year""".split()  # noqa: SIM905
_FEW = 8


@dataclass(frozen=True)
class Prompts:
    words: int

    @classmethod
    def of_length(cls, tokens: int, count: Callable[[str], int | None]) -> "Prompts":
        """`count` gives a prompt's tokens, those of a chat template included, or None."""
        few, more = (count(" ".join(_first(n))) for n in (_FEW, _FEW + len(_WORDS)))
        if not (few and more and more > few):
            return cls(tokens)
        return cls(max(1, _FEW + round((tokens - few) * len(_WORDS) / (more - few))))

    def make(self) -> str:
        """Always the same words, so the length is the same, in an order that no cache has seen."""
        first, *others = _first(self.words)
        random.shuffle(others)
        return " ".join([first, *others])


def _first(words: int) -> list[str]:
    return list(islice(cycle(_WORDS), words))
