from support import configure, gemm_csv, gemm_ms, ingest, one, results_md, write


def changes(cli, *arguments):
    found = cli("diff", *arguments, "--format", "json").json()
    return {row["name"]: (row["change"], row["rows_before"], row["rows_after"]) for row in found}


def test_each_kind_of_change_without_reading_a_kernel_row(lake, tmp_path, cli):
    configure(lake, f"[sources.team]\nkind = 'folder'\npath = '{tmp_path}/in'")
    for name in ("same", "repacked", "revised", "withdrawn", "retracted"):
        write(tmp_path / f"in/{name}", gemm_csv(name))
    write(tmp_path / "in/runs", results_md(1, 2))
    write(tmp_path / "in/thinned", results_md(3, 4))
    ingest(lake, "team")
    write(tmp_path / "in/repacked", gemm_csv("repacked").replace(",", "\t"))
    write(tmp_path / "in/revised", gemm_csv("revised") * 2)
    write(tmp_path / "in/added", gemm_csv("added"))
    write(tmp_path / "in/runs", results_md(1, 2, 5))
    (tmp_path / "in/withdrawn").unlink()
    ingest(lake, "team")
    dataset = one(
        lake, "select dataset_id from kernels.datasets where framework_version = 'retracted'"
    )
    for id in (dataset, one(lake, "select run_id from serving.metrics where value = 4")):
        cli("retract", id, "--reason", "wrong")

    for part in lake.tables.joinpath("kernels/gemm").glob("*.parquet"):
        part.write_bytes(b"")
    assert changes(cli, 1, 4) == {
        "added": ("added", 0, 24),
        "revised": ("revised", 24, 48),
        "withdrawn": ("withdrawn", 24, 24),
        "retracted": ("retracted", 24, 0),
        "runs": ("revised", 2, 3),
        "thinned": ("retracted", 2, 1),
    }
    assert changes(cli, 4, 2) == {"retracted": ("added", 0, 24), "thinned": ("added", 1, 2)}
    assert changes(cli, 4, 4) == {}


def test_one_dataset_shape_by_shape(lake, tmp_path, cli):
    ingest(lake, write(tmp_path / "a", gemm_csv()))

    def revised(dtype, m, n, k):
        return gemm_ms(m, n, k) * (2 if (m, n, k) == (64, 2048, 4096) else 1)

    ingest(lake, write(tmp_path / "a", gemm_csv(latency=revised, ms=(32, 64, 128, 256, 512, 1024))))
    [row] = cli("diff", 1, 2, "--format", "json").json()
    shapes = cli("diff", 1, 2, "--dataset", row["id"], "--format", "json").json()
    assert sorted((s["change"], s["m"], s["ratio"]) for s in shapes) == [
        *[("added", 1024, None)] * 4,
        *[("removed", 16, None)] * 4,
        ("revised", 64, 2),
    ]
    assert cli("diff", 1, 2, "--dataset", "dnothing").status == 1


def test_a_duplicate_and_a_retracted_dataset_shape_by_shape(lake, tmp_path, cli):
    ingest(lake, write(tmp_path / "a", gemm_csv()))
    ingest(lake, write(tmp_path / "b", gemm_csv().replace(",", "\t")))
    copy = one(lake, "select dataset_id from lineage.pieces where status = 'duplicate'")
    cli("retract", copy, "--reason", "a copy")

    def changed(a, b):
        shapes = cli("diff", a, b, "--dataset", copy, "--format", "json").json()
        return [shape["change"] for shape in shapes]

    assert (changed(1, 2), changed(2, 3), changed(1, 3)) == (["added"] * 24, ["removed"] * 24, [])
