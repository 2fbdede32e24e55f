"""A Hugging Face model configuration: where its facts stand, and how they are spelled.

Which architectures can be priced is not its business, but that of models/serving.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

# A multimodal model keeps the configuration of its text model under one of these keys.
_TEXT_MODEL = ("text_config", "llm_config")
_SPELLINGS = {"num_experts": ("num_experts", "n_routed_experts", "num_local_experts")}


@dataclass(frozen=True)
class ModelConfig:
    document: Mapping[str, Any]

    @classmethod
    def parse(cls, text: str | bytes) -> "ModelConfig":
        """It raises what `json.loads` raises. JSON that is no object states nothing."""
        document = json.loads(text)
        return cls(document if isinstance(document, dict) else {})

    @property
    def kind(self) -> Literal["config", "quantization"] | None:
        """Which of a model's files this is, or None if it is none of them."""
        if isinstance(self.document.get("architectures"), list):
            return "config"
        if isinstance(self.document.get("quantization"), dict) or "quant_algo" in self.document:
            return "quantization"
        return None

    @property
    def architecture(self) -> str | None:
        names = self.document["architectures"] if self.kind == "config" else []
        return str(names[0]) if names else None

    def get(self, name: str, default: Any = None) -> Any:
        """What it states under any spelling of a name, for the text model if it has one."""
        return next(self._stated(name), default)

    def size(self, name: str) -> int | None:
        """Like `get`, but only a whole number that a database can hold."""
        return next((v for v in self._stated(name) if type(v) is int and abs(v) < 2**63), None)

    def _stated(self, name: str) -> Iterator[Any]:
        for section in (*map(self.document.get, _TEXT_MODEL), self.document):
            for spelling in _SPELLINGS.get(name, (name,)):
                if isinstance(section, Mapping) and section.get(spelling) is not None:
                    yield section[spelling]
