import ast
import re

from perflake.validations.releases.expectations import EXPECTATIONS
from perflake.warehouse.catalog.checks import CHECKS
from support import ROOT

# For each way to report a problem, the place of the check's name among its arguments.
REPORTERS = {"flag": 1, "invalid": 1, "note": 0, "Problem": 0, "fail": 0, "Unusable": 1}


def written_out():
    paths = (path for folder in ("assets", "validations") for path in (ROOT / folder).rglob("*.py"))
    for call in (node for path in paths for node in ast.walk(ast.parse(path.read_text()))):
        place = isinstance(call, ast.Call) and REPORTERS.get(ast.unparse(call.func).split(".")[-1])
        if place is not False and place is not None and len(call.args) > place:
            yield from (
                [call.args[place].value] if isinstance(call.args[place], ast.Constant) else []
            )


def test_every_check_has_a_title_and_advice():
    rows = re.findall(
        r"(?m)^\| (`.*?) \| (?:error|warning|info)", (ROOT / "docs/quality.md").read_text()
    )
    documented = {name for row in rows for name in re.findall(r"`(\w+)`", row)}
    known = {*written_out(), *documented, *(one.name for one in EXPECTATIONS)}
    assert {"spike", "malformed_row", "version_mismatch"} <= known
    assert known - CHECKS.keys() == set()
