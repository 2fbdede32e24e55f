"""Every kind of change becomes a release in the same way."""

from dataclasses import dataclass

import polars as pl
import pytest

from perflake.warehouse.catalog.relations.tables import FILES
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.releases.derive import Change
from support import change, gemm_csv, ingest, one, rows, scaled, write


def test_the_same_expectations_judge_every_release(lake, tmp_path, cli):
    for n in range(20):
        write(tmp_path / f"in/{n}.csv", gemm_csv(f"build-{n}", latency=scaled(1 + n / 100)))
    write(tmp_path / "in/notes.md", "Qwen3-8B on an L40S decodes at 41.5 tok/s.\n")
    ingest(lake, tmp_path / "in")
    dataset = one(lake, "select min(dataset_id) from kernels.datasets")
    for command in (
        ["review", "--accept", one(lake, "select claim_id from serving.claims")],
        ["retract", dataset, "--reason", "wrong clocks"],
        ["retract", dataset, "--undo"],
        ["restore", 1],
        ["gc"],
    ):
        assert cli(*command).status == 0
    judged = (
        "select release, count(*) from quality.expectations where success group by 1 order by 1"
    )
    assert rows(lake, judged) == [(number, 10) for number in range(1, 7)]


@dataclass(frozen=True)
class LosesARow(Change):
    def apply(self, before, number):
        return before.replace(FILES, before[FILES].with_columns(pl.col("rows_in") + 1))

    def message(self, before, after):
        return "A faulty change"


def test_a_faulty_change_of_any_kind_is_not_published(lake, tmp_path):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    with pytest.raises(PerflakeError, match="Rejected by rows_accounted_for"):
        change(lake, LosesARow())
    assert one(lake, "select release from lineage.lake") == 1


def test_a_finding_about_two_datasets_goes_and_returns_with_either(lake, tmp_path, cli):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv("1")), write(tmp_path / "b.csv", gemm_csv("2")))
    findings = "select count(*) from quality.findings f where f.check = 'same_rows_other_label'"
    copy = one(lake, "select dataset_id from kernels.datasets where framework_version = '2'")
    cli("retract", copy, "--reason", "mislabelled")
    cli("retract", copy, "--undo")
    assert [one(lake, findings, at) for at in (1, 2, 3)] == [2, 0, 2]
