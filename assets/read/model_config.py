"""Hugging Face model configurations, and the quantisation files that go with them."""

import json
import re
from typing import Any

from perflake.assets.read.reading import Format, Reading
from perflake.warehouse.catalog.relations.tables import MODEL_CONFIGS
from perflake.warehouse.errors import BadFile
from perflake.warehouse.storage.content import Content, Text

_MARKS = re.compile(r'"(architectures|quant_algo)"\s*:')
# aiconfigurator names each file after its model: <organisation>--<model>_config.json
_UPSTREAM_NAME = re.compile(r"model_configs/([^/]+?)_(?:hf_quant_)?config\.json$")
_SPELLINGS = {"num_experts": ("num_experts", "n_routed_experts", "num_local_experts")}


def read(content: Content, path: str) -> Reading | None:
    if not isinstance(content, Text) or not content.text.lstrip().startswith("{"):
        return None
    if not _MARKS.search(content.text):
        return None
    try:
        config = json.loads(content.text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # JSON lines, which a configuration never is
            return None
        raise BadFile(f"it is not valid JSON: {error.msg}.", error.lineno) from None
    except RecursionError:
        return None
    architectures = config.get("architectures")
    is_quantisation = isinstance(config.get("quantization"), dict) or "quant_algo" in config
    if not (isinstance(architectures, list) or is_quantisation):
        return None

    named = _UPSTREAM_NAME.search(path)
    nested = [
        config[key] for key in ("text_config", "llm_config") if isinstance(config.get(key), dict)
    ]
    row = {
        "model": named[1].replace("--", "/", 1) if named else None,
        "kind": "config" if isinstance(architectures, list) else "quantization",
        "architecture": str(architectures[0]) if architectures else None,
        "config": json.dumps(config),
    }
    sizes = {
        c.name: _size([*nested, config], c.name)
        for c in MODEL_CONFIGS.columns
        if c.type == "BIGINT"
    }
    return Reading(
        1, records={MODEL_CONFIGS.name: MODEL_CONFIGS.frame([row | sizes | {"source_row": 1}])}
    )


def _size(sections: list[dict[str, Any]], name: str) -> int | None:
    values = (section.get(key) for section in sections for key in _SPELLINGS.get(name, (name,)))
    return next((value for value in values if type(value) is int and abs(value) < 2**63), None)


FORMAT = Format("model_config", "a Hugging Face model configuration", read, "records", version=1)
