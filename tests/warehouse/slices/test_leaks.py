"""A lake in which public and private rows touch in every way, and all that is private has a mark."""

import json
from importlib import import_module
from pkgutil import iter_modules

import pytest
from kernel_samples import swept
from nights import upgraded
from publisher_samples import NEBIUS
from tool_samples import point

from perflake.validations import releases as release_checks
from perflake.warehouse.catalog.dictionary import RELATIONS
from perflake.warehouse.catalog.ops import OPS
from perflake.warehouse.catalog.relations import tables, views
from perflake.warehouse.catalog.relations.slices import SLICE
from perflake.warehouse.slices.tables import ACROSS_FILES, LEFT_EMPTY, RULES, UNEXPLAINED
from perflake.warehouse.storage import journal
from perflake.warehouse.storage.lake import Lake
from support import configure, gemm_csv, ingest, one, rows, scaled, write, zipped

MARK = "zqxj"
TOML = f"""
[sources.open]
kind = "folder"
path = "../open"
credit = "The Open Lab"

[sources.{MARK}]
kind = "folder"
path = "../{MARK}"
credit = "{MARK} Inc."

[sources.mixed]
kind = "folder"
path = "../mixed"

[hardware.{MARK}_9]
bandwidth_gb_s = 9000
source = "{MARK} data sheet"

[aliases.hardware]
{MARK}_codename = "h200"

[prices]
h200 = 1.2345
{MARK}_9 = 7
"""
UPSTREAM = f"systems/data/{MARK}_9/vllm/0.1.0"
ON_MARK = {"device": f"{MARK}_9", "framework": MARK, "framework_version": "1", "timing_method": "x"}


def with_column(table, name):
    header, *lines = table.splitlines()
    return "\n".join([f"{header},{name}", *(f"{line},{name}" for line in lines)]) + "\n"


FILES = {
    "open/gemm.csv": gemm_csv("0.12.0"),
    "open/nights.jsonl": "".join(upgraded(range(30))),
    f"{MARK}/relabelled.csv": gemm_csv("0.12.0", f"{MARK}_9"),
    f"{MARK}/older.csv": with_column(
        gemm_csv(f"0.11.0+{MARK}", "H100", latency=scaled(2)), f"{MARK}_note"
    ),
    f"{MARK}/new.csv": gemm_csv(f"0.13.0+{MARK}", "H100", latency=scaled(3)),
    f"{MARK}/{MARK}_op_perf.txt": gemm_csv(device=f"{MARK}_9").replace(",gemm,", f",{MARK}_op,"),
    f"{MARK}/gone.jsonl": point(f"{MARK}_9", 2, 3.0),
    f"{MARK}/nights.jsonl": "".join(upgraded(range(30), hardware=f"{MARK}_9", model_id=MARK)),
    f"{MARK}/{MARK}/vms.csv": NEBIUS.replace("west", MARK),
    f"{MARK}/model_configs/{MARK}--7b_config.json": json.dumps({"architectures": [MARK]}),
    f"{MARK}/{UPSTREAM}/INCOMPLETE.txt": MARK,
    f"{MARK}/{UPSTREAM}/SHARED_LAYER_REUSE.txt": MARK,
    f"{MARK}/sweep.zip": zipped({f"providers/{'a' * 64}/{MARK}.py": "def gemm(x, weight): ..."}),
    "mixed/runs.jsonl": point("H200", 8, 12.0) + point(f"{MARK} 1000", 8, 5.0, model_id=MARK),
    "mixed/gemm.csv": gemm_csv("0.9.0", latency=scaled(1.1))
    + f"VLLM,0.9.0,{MARK}_9,gemm,default,{MARK},1,2,3,4\n"
    + f"VLLM,0.9.0,NVIDIA H200,gemm,default,bfloat16,1,2,3,{MARK}\n",
    "mixed/notes.md": f"Qwen3-32B decodes at 42 tok/s on an H200, and {MARK} reaches 90 tok/s.\n",
    "mixed/sweep.jsonl": swept(causes=[{"cause_id": "c", "original_hardware": f"{MARK}_9"}])
    + swept(environment=ON_MARK)
    + swept(environment=ON_MARK, status="failed", reason=MARK),
}


@pytest.fixture(scope="module")
def unsettled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    lake = Lake.create(folder / "lake")
    configure(lake, TOML)
    for name, content in FILES.items():
        write(folder / name, content)
    assert not ingest(lake, "open", MARK, "mixed").failures
    return lake


@pytest.fixture
def team(unsettled, cli):
    """With a decision of each kind, on public rows too."""

    def decide(*words):
        done = cli(*words, "--lake", unsettled.address)
        assert done.status == 0, done.err

    if not one(unsettled, "select count(*) from serving.reviews"):
        claim = one(unsettled, "select claim_id from serving.claims where value = 42")
        setup = ("--set", "hardware=h200", "--set", "model=Qwen3-32B")
        decide("review", "--accept", claim, *setup, "--note", MARK)
        decide("trend", "--acknowledge", "all", "--reason", MARK)
        gone = one(unsettled, "select file_id from lineage.files where name = 'gone.jsonl'")
        decide("retract", gone, "--reason", MARK)
        decide("tag", MARK)
        for log in views.JOURNAL:
            entry = {column.name: MARK for column in log.columns if column.type == "VARCHAR"}
            journal.append(unsettled, log, [entry])
    return unsettled


def marked(exported):
    """The relations that have the mark in a value, a name or a comment."""
    described = exported.rows(
        "select schema_name || '.' || table_name, c::varchar from duckdb_columns() as c where not internal"
    )
    held = (
        (name, exported.rows(f"select t::varchar from {name} as t")) for name in exported.relations
    )
    return {name for name, text in (*described, *held) if MARK in str(text).lower()}


def test_a_whole_release_has_the_mark_in_every_table_that_can_hold_one(team, sliced):
    whole = sliced(team)
    assert MARK.encode() in whole.path.read_bytes()
    only_ids_and_numbers = {"serving.metrics", "catalog.metrics", tables.TOO_FAST.name, SLICE.name}
    assert {one.name for one in (*RULES, *LEFT_EMPTY)} - marked(whole) == only_ids_and_numbers
    assert f"kernels.{MARK}_op" in whole.relations


@pytest.mark.parametrize(
    "terms",
    [
        ["source=open"],
        ["hardware=h200", "precision=bf16", "source=open", "source=mixed"],
        ["model=Qwen3-32B", "source=mixed"],
        ["op=gemm", "hardware=h200"],
    ],
    ids=" ".join,
)
def test_a_slice_has_the_mark_in_no_relation_and_in_none_of_its_bytes(team, sliced, terms):
    part = sliced(team, *terms)
    assert marked(part) == set()
    assert MARK.encode() not in part.path.read_bytes().lower()
    assert MARK not in part.said
    assert part.rows("from catalog.prices") == []
    assert {path.name for path in part.path.parent.iterdir() if path.is_file()} == {part.path.name}


def test_what_belongs_to_the_rows_goes_with_them(team, sliced):
    part = sliced(team, "hardware=h200", "source=open", "source=mixed")
    changes = "select change_id, metric, stat, ratio, status from serving.changes"
    in_lake = rows(team, f"{changes} where hardware = 'h200_sxm' order by all")
    assert part.rows(f"{changes} order by all") == in_lake != []
    assert part.values("select status from serving.changes") == {"acknowledged"}
    assert part.rows("select value, status, quote from serving.claims") == [(42, "accepted", None)]
    assert part.rows("select sweep_id, source_row from sweeps.measurements") == [("s1", 1)]
    relabelled = (
        "select explanation from quality.findings f where f.check = 'same_rows_other_label'"
    )
    assert part.values(relabelled) == {UNEXPLAINED}
    counts = dict(part.rows("select source || '/' || name, rows_in from lineage.files"))
    assert {name: count for name, count in counts.items() if count} == {
        "open/gemm.csv": 24,
        "open/nights.jsonl": 30,
    }


def test_a_filter_on_sources_takes_their_files_whole(team, sliced):
    part = sliced(team, "source=mixed")
    for name in ("quality.quarantine", "serving.claims", "sweeps.unmeasured"):
        assert (
            part.rows(f"from {name} order by all") == rows(team, f"from {name} order by all") != []
        )


def test_every_table_has_a_rule_or_is_known_to_stay_empty():
    """A new table stays empty in a slice. Decide on it in warehouse/slices/tables.py."""
    of_kernels = {op.relation for op in OPS.values()}
    assert {*RELATIONS.values(), SLICE} - of_kernels - {*views.VIEWS} == {*RULES, *LEFT_EMPTY}


def test_a_table_without_a_rule_stays_empty(team, sliced, monkeypatch):
    monkeypatch.delitem(RULES, tables.QUARANTINE)
    assert sliced(team, "source=mixed").rows("from quality.quarantine") == []


def test_every_check_across_files_is_known_to_quote_them():
    modules = (
        import_module(f"{release_checks.__name__}.{one.name}")
        for one in iter_modules(release_checks.__path__)
    )
    checks = {check for module in modules for check in getattr(module, "CHECKS", ())}
    assert checks | {tables.TOO_FAST_CHECK} == {*ACROSS_FILES}
