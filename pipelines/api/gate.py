"""When a comparison fails its caller."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Gate:
    on_regression: bool
    on_ambiguous: bool

    def fails(self, is_slower: bool, may_be_slower: bool) -> bool:
        if self.on_ambiguous:
            return is_slower or may_be_slower
        return self.on_regression and is_slower
