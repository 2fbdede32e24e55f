"""What a path inside an aiconfigurator release says about its file, in every published layout."""

import re

# systems/data/<system>/[<family>/]<framework>/<version>/<file>
_FOLDERS = re.compile(
    r"(?:^|/)systems/data/(?P<hardware>[^/]+)/(?:[^/]+/)?"
    r"(?P<framework>[^/]+)/(?P<framework_version>[^/]+)/[^/]+$"
)
_TABLE_NAME = re.compile(r"(?:^|/)(\w+)_perf(?:\.\w+){1,2}$")


def folder_target(path: str) -> dict[str, str]:
    found = _FOLDERS.search(path)
    return found.groupdict() if found else {}


def kind_in_name(path: str) -> str | None:
    found = _TABLE_NAME.search(path)
    return found[1].lower() if found else None
