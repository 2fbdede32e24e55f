"""The Dagster UI's buttons, pressed in a browser."""

import re

from perflake.pipelines.instance import open_instance
from support import configure, gemm_csv, one, results_md, rows, scaled, write

ASSETS = """{ assetNodes {
    assetKey { path } isMaterializable staleStatus
    assetMaterializations(limit: 1) { runId metadataEntries { label ... on IntMetadataEntry { intValue } } }
    assetChecksOrError { ... on AssetChecks { checks { name executionForLatestMaterialization { status } } } }
} }"""


def assets(server):
    nodes = (node for node in server.ask(ASSETS) if node["isMaterializable"])
    return {"/".join(node["assetKey"]["path"]): node for node in nodes}


def out_of_sync(server):
    return {name for name, node in assets(server).items() if node["staleStatus"] != "FRESH"}


def not_green(server):
    return {
        (name, check["name"])
        for name, node in assets(server).items()
        for check in node["assetChecksOrError"]["checks"]
        if (check["executionForLatestMaterialization"] or {}).get("status") != "SUCCEEDED"
    }


def row_count(server, name):
    [latest] = assets(server)[name]["assetMaterializations"]
    [count] = (
        e["intValue"] for e in latest["metadataEntries"] if e["label"] == "dagster/row_count"
    )
    return count


def test_materialize_all_re_execute_one_asset_and_a_process_per_step(lake, tmp_path, page, up):
    """In one test, because starting Dagster takes half a minute."""
    configure(lake, f"[sources.team]\nkind = 'folder'\npath = '{tmp_path}/in'")
    write(tmp_path / "in/good.csv", gemm_csv("1", device="H100"))
    whole = gemm_csv("2", device="H100", latency=scaled(1.01))
    write(tmp_path / "in/cut.csv", whole[:-25])
    server = up()

    def press(path, number, *buttons):
        """Returns the run that the buttons launch, once it has ended."""
        page.goto(f"{server.dagster}/{path}")
        for button in buttons:
            button.click()
        server.launched(number)
        page.goto("about:blank")  # A live page would take a core.
        return server.ended(number)

    first = press("asset-groups", 1, page.get_by_role("button", name="Materialize all"))
    assert first["status"] == "FAILURE"
    assert one(lake, "select count(*) from lineage.files where source = 'bundled'") == 5
    assert (row_count(server, "kernels/gemm"), row_count(server, "kernels/moe")) == (26_064, 0)
    assert one(lake, "select count(*) from journal.sweeps") == 0
    assert (out_of_sync(server), not_green(server)) == (set(), {("staged/team", "files_readable")})

    write(tmp_path / "in/cut.csv", whole)
    menu = page.get_by_role("button", name="Re-execute all").locator("xpath=following::button[1]")
    second = press(f"runs/{first['id']}", 2, menu, page.get_by_text("From failure", exact=True))
    assert (second["status"], row_count(server, "kernels/gemm")) == ("SUCCESS", 26_088)
    assert (out_of_sync(server), not_green(server)) == (set(), set())

    materialize = page.get_by_role("button", name=re.compile("Materialize$"))
    third = press("assets/serving/results", 3, materialize)
    assert third["status"] == "SUCCESS"
    renewed = (
        n
        for n, a in assets(server).items()
        if a["assetMaterializations"][0]["runId"] == third["id"]
    )
    assert ([*renewed], out_of_sync(server)) == (["serving/results"], set())

    write(tmp_path / "in/runs.md", results_md(7))
    config = {
        "ops": {"fetched_files": {"config": {"sources": ["team"]}}},
        "execution": {"config": {"multiprocess": {}}},
    }
    server.launch("ingest", config)
    fourth = server.ended(4)
    assert (fourth["status"], row_count(server, "serving/results")) == ("SUCCESS", 79)
    with open_instance(lake) as dagster:
        events = (entry.dagster_event for entry in dagster.all_logs(fourth["id"]))
        assert len({event.pid for event in events if event and event.is_step_start}) == 3
    assert rows(lake, "select release from lineage.lake") == [(3,)]
