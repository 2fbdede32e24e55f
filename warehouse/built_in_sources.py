"""The sources that every lake has, written as perflake.toml would have them."""

import re
from typing import Any

from perflake.warehouse.catalog.publishers import INFERENCEX, NVIDIA, ON_THE_WEB

PUBLIC = "public"
"""The word for all public sources together."""

ENDPOINTS = "endpoints"
"""The source of what `bench` has measured."""

Section = dict[str, Any]

_LOCAL: dict[str, Section] = {
    kind: {"kind": kind} for kind in ("bundled", "sweeps", ENDPOINTS, "inbox")
}
# These are off unless configured: nobody should be surprised by a download of 17 million rows.
_OF_NVIDIA = {"kind": "package", "licence": NVIDIA.licence, "enabled": False}
_PUBLIC: dict[str, Section] = {
    **{
        name: {"kind": "public", "publisher": name, "enabled": False}
        | {key: getattr(publisher, key) for key in ("url", "schedule", "licence", "credit")}
        | {"mode": "append" if publisher.keeps_old_files else "snapshot"}
        for name, publisher in ON_THE_WEB.items()
    },
    NVIDIA.name: _OF_NVIDIA | {"requirement": NVIDIA.name},
}
_ALL = _LOCAL | _PUBLIC | {"aiconfigurator": _OF_NVIDIA | {"requirement": "aiconfigurator"}}
_ONE_ANSWER = {
    "kind": "http",
    "url": f"{INFERENCEX.url}/benchmarks?model=DeepSeek-R1-0528",
    "credit": INFERENCEX.credit,
}


def beneath(configured: dict[str, Any]) -> dict[str, Any]:
    """All sources. A section with a built-in name changes that source and switches it on."""
    own = dict(configured)
    if isinstance(shared := own.get(PUBLIC), dict) and "kind" not in shared:
        del own[PUBLIC]
        for name in _PUBLIC.keys() - ({NVIDIA.name} if "aiconfigurator" in own else set()):
            if isinstance(section := own.get(name, {}), dict) and "kind" not in section:
                own[name] = shared | section
    merged = _ALL | own
    for name in _ALL.keys() & own.keys():
        if isinstance(section := own[name], dict):
            built_in = _ONE_ANSWER if _names_one_answer(name, section) else _ALL[name]
            if section.get("kind", built_in["kind"]) == built_in["kind"]:
                merged[name] = built_in | {"enabled": True} | section
    return merged


def _names_one_answer(name: str, section: Section) -> bool:
    """InferenceX's address may be that of one query, in place of the whole API."""
    is_the_api = re.fullmatch(
        r"[^/]+//[^/]+/?|.*/api/v1/?", str(section.get("url", INFERENCEX.url))
    )
    return name == INFERENCEX.name and (section.get("kind") == "http" or not is_the_api)
