"""Identity: what supersedes, what is withdrawn, what counts once, and what is read again."""

import gzip
import shutil

from support import bundled, configure, gemm_csv, ingest, one, results_md, rows, scaled, write

GEMM_ROWS = "select count(*) from kernels.gemm"
DATASETS = "select framework_version, row_count, status from kernels.datasets order by all"


def test_the_same_input_again_makes_no_release_and_reads_nothing(reference_copy):
    report = ingest(reference_copy, "bundled")
    assert (report.release, report.unchanged, report.failures) == (None, 5, [])


def test_a_revised_file_supersedes_and_history_keeps_the_old_rows(lake, tmp_path):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    ingest(lake, write(tmp_path / "a.csv", gemm_csv(latency=scaled(2))))
    total, dataset = (
        "select sum(latency_ms) from kernels.gemm",
        "select dataset_id from kernels.datasets",
    )
    assert round(one(lake, total) / one(lake, total, at=1), 3) == 2
    assert one(lake, dataset) == one(lake, dataset, at=1)
    assert one(lake, "select count(*) from lineage.files") == 1


def test_a_dataset_that_its_source_drops_is_withdrawn_and_may_return(lake, tmp_path):
    configure(lake, f"[sources.team]\nkind = 'folder'\npath = '{tmp_path}/in'")
    write(tmp_path / "in/a.csv", gemm_csv("1"))
    dropped = write(tmp_path / "in/b.csv", gemm_csv("2", latency=scaled(1.01)))
    ingest(lake, "team")
    dropped.unlink()
    ingest(lake, "team")
    assert rows(lake, DATASETS) == [("1", 24, "current"), ("2", 24, "withdrawn")]
    assert one(lake, GEMM_ROWS) == 48
    assert ingest(lake, "team").release is None

    write(tmp_path / "in/renamed.csv", gemm_csv("2", ms=[16, 32, 64, 128, 256]))
    ingest(lake, "team")
    assert rows(lake, DATASETS) == [("1", 24, "current"), ("2", 20, "current")]


def test_a_file_is_one_source_whether_named_alone_or_by_its_folder(lake, tmp_path):
    ingest(lake, write(tmp_path / "in/a.csv", gemm_csv()).parent)
    assert ingest(lake, tmp_path / "in/a.csv").release is None
    ingest(lake, write(tmp_path / "in/a.csv", gemm_csv(latency=scaled(2))))
    assert one(lake, GEMM_ROWS) == 24


def test_an_appending_source_never_replaces_a_large_file_with_a_small_one(lake, tmp_path):
    configure(lake, f"[sources.runs]\nkind = 'folder'\npath = '{tmp_path}/in'\nmode = 'append'")
    first = write(tmp_path / "in/monday.csv", gemm_csv())
    ingest(lake, "runs")
    first.unlink()
    write(tmp_path / "in/tuesday.csv", gemm_csv(ms=[1024]))
    ingest(lake, "runs")
    assert rows(lake, DATASETS) == [("0.12.0", 28, "current")]


def test_the_same_rows_count_once_whatever_their_spelling_order_or_packing(
    reference_copy, tmp_path
):
    header, *lines = (
        bundled("h200-vllm-gemm.csv").decode().replace("float16", "bfloat16").splitlines()
    )
    copy = (
        "\n".join([header, *reversed(lines)]).replace(",", "\t").replace("NVIDIA H200", "h200_sxm")
    )
    report = ingest(reference_copy, write(tmp_path / "copy.tsv.gz", gzip.compress(copy.encode())))
    assert report.files()["rows_duplicate"].to_list() == [26_040]
    assert one(reference_copy, GEMM_ROWS) == 26_040
    assert one(reference_copy, "select count(*) from kernels.datasets") == 2


def test_a_copy_takes_over_when_its_original_is_revised(lake, tmp_path):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    ingest(lake, write(tmp_path / "b.csv", gemm_csv()))
    ingest(lake, write(tmp_path / "a.csv", gemm_csv(latency=scaled(2))))
    assert one(lake, GEMM_ROWS) == 48


def test_the_same_rows_under_another_label_are_a_finding(lake, tmp_path):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv("1")), write(tmp_path / "b.csv", gemm_csv("2")))
    words = rows(
        lake,
        "select example from quality.summary s where s.check = 'same_rows_other_label' order by framework_version",
    )
    assert "also filed under h200_sxm/vllm/2" in words[0][0]
    assert (len(words), one(lake, GEMM_ROWS)) == (2, 48)


def test_one_run_in_two_files_is_linked_and_counted_once(lake, tmp_path):
    ingest(lake, write(tmp_path / "a.md", results_md(10, 10, 20)))
    ingest(
        lake,
        write(
            tmp_path / "b.csv",
            "model,gpu,precision,engine,tokens/s\nLlama 3,h200_sxm,fp8,VLLM,10.0\n",
        ),
    )
    assert rows(lake, "select count(*), count(duplicate_of) from serving.runs") == [(4, 1)]
    assert one(lake, "select count(*) from serving.results") == 3


def test_run_ids_survive_a_revision_of_their_file(lake, tmp_path):
    ingest(lake, write(tmp_path / "a.md", results_md(10, 10)))
    ingest(lake, write(tmp_path / "a.md", results_md(5, 10, 10)))
    before, after = ({*rows(lake, "select run_id from serving.runs", at)} for at in (1, 2))
    assert before < after


def test_bad_files_do_not_stop_good_ones(lake, tmp_path):
    write(tmp_path / "in/good.csv", gemm_csv())
    write(tmp_path / "in/cut.csv", gemm_csv("2")[:-25])
    write(tmp_path / "in/notes.txt", "Nothing to see.\n")
    report = ingest(
        lake, tmp_path / "in", write(tmp_path / "named.txt", "Nor here.\n"), "missing.csv"
    )
    assert {(r.name, r.skipped) for r in report.refusals} == {
        ("cut.csv", False), ("notes.txt", True), ("named.txt", False)
    }  # fmt: skip
    assert len(report.failures) == 3
    assert one(lake, GEMM_ROWS) == 24
    assert rows(lake, "select name from journal.refusals order by 1") == [
        ("cut.csv",),
        ("named.txt",),
    ]


def test_good_data_is_never_replaced_with_nothing(lake, tmp_path):
    configure(lake, f"[sources.team]\nkind = 'folder'\npath = '{tmp_path}/in'")
    file = write(tmp_path / "in/a.csv", gemm_csv())
    ingest(lake, "team")
    for damage in (
        lambda: write(file, ""),
        lambda: write(file, "<html>502</html>"),
        file.unlink,
        lambda: shutil.rmtree(file.parent),
    ):
        damage()
        report = ingest(lake, "team")
        assert report.failures
        assert report.release is None
    assert rows(lake, DATASETS) == [("0.12.0", 24, "current")]


def test_a_new_device_rereads_only_the_files_that_name_it_from_stored_bytes(lake, tmp_path):
    ingest(
        lake,
        write(tmp_path / "a.csv", gemm_csv(device="Acme 9")),
        write(tmp_path / "b.csv", gemm_csv()),
    )
    (tmp_path / "a.csv").unlink()
    configure(
        lake, "[hardware.acme]\nbf16_tflops = 500\nbandwidth_gb_s = 4000\naliases = ['Acme 9']"
    )
    report = ingest(lake, tmp_path / "b.csv")
    assert report.files()["name"].to_list() == ["a.csv"]
    devices = (
        "select hardware, count(roofline_fraction) from kernels.gemm group by all order by all"
    )
    assert rows(lake, devices) == [("acme", 24), ("h200_sxm", 24)]
    assert rows(lake, devices, at=1) == [("acme_9", 0), ("h200_sxm", 24)]
    assert not rows(lake, "from catalog.hardware where hardware = 'acme'", at=1)


def test_supplied_context_is_in_lineage_is_remembered_and_can_be_corrected(lake, tmp_path):
    file = write(tmp_path / "a.csv", gemm_csv().replace("NVIDIA H200", ""))
    ingest(lake, file, hardware="H200")
    assert ingest(lake, file).release is None
    ingest(lake, file, hardware="H100")
    assert rows(lake, "select hardware, status from kernels.datasets") == [("h100_sxm", "current")]
    assert one(lake, "select supplied from lineage.files") == '{"hardware": "H100"}'


def test_files_may_disagree_on_unknown_columns_and_kinds(lake, tmp_path):
    def with_column(table, value):
        return table.replace("\n", f",{value}\n").replace(f"latency,{value}", "latency,tile")

    ingest(
        lake,
        write(tmp_path / "a.csv", gemm_csv("1")),
        write(tmp_path / "b.csv", with_column(gemm_csv("2"), 64)),
    )
    assert rows(lake, "select distinct tile from kernels.gemm order by 1") == [(64,), (None,)]
    conv = "device,framework,op_name,width,latency\nH200,vllm,conv,3,0.5\n"
    ingest(
        lake,
        write(tmp_path / "c.csv", with_column(gemm_csv("3"), "64x8")),
        write(tmp_path / "d.csv", conv),
    )
    assert rows(lake, "select distinct tile from kernels.gemm order by 1") == [
        ("64",),
        ("64x8",),
        (None,),
    ]
    assert rows(lake, "select width, latency_ms from kernels.conv") == [(3, 0.5)]
