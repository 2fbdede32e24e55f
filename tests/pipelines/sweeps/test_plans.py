import pytest

from perflake.pipelines.sweeps import plans
from perflake.pipelines.sweeps.providers import Provider
from perflake.pipelines.sweeps.spec import Spec
from perflake.warehouse import settings
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.snapshot import Snapshot
from support import bundled, gemm_csv, ingest, one, write


def plan(lake, **spec):
    found = plans.make(Snapshot.newest(lake), settings.load(lake), Spec(**spec), Provider("torch"))
    [only] = found.by_op.values()
    return only


def test_a_shapes_file_is_read_like_any_table_and_repeats_are_measured_once(lake, tmp_path):
    file = write(
        tmp_path / "s.csv",
        "Shapes\nM;N;K;Gemm Dtype\n1;2;3;BFloat16\n1;2;3;bf16\n4;5;6;float16\n".encode("utf-16"),
    )
    assert plan(lake, plan="file", shapes_file=str(file)).shapes == [
        {"gemm_dtype": "bf16", "m": 1, "n": 2, "k": 3},
        {"gemm_dtype": "fp16", "m": 4, "n": 5, "k": 6},
    ]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("gemm_dtype,m,n,k\nbf16,1,2,3\nbf16,1,-2,3\n", "s.csv: line 3: n is -2"),
        ("m,n,k\n1,2,3\n", "needs the columns gemm_dtype"),
    ],
)
def test_a_bad_shapes_file_is_refused(lake, tmp_path, table, words):
    with pytest.raises(PerflakeError, match=words):
        plan(lake, plan="file", shapes_file=str(write(tmp_path / "s.csv", table)))


def test_a_kernel_table_and_its_dataset_give_the_same_shapes(reference, tmp_path):
    file = write(tmp_path / "t.csv", bundled("h200-vllm-gemm.csv"))
    shapes = plan(reference, plan="file", shapes_file=str(file)).shapes
    assert len(shapes) == 26_040
    for of in (
        "H200/vllm",
        one(reference, "select dataset_id from kernels.datasets where op = 'gemm'"),
    ):
        assert plan(reference, plan="dataset", of=of).shapes == shapes


def test_suspects_are_the_flagged_row_and_its_neighbours(reference):
    found = plan(reference, op="context_attention", plan="suspects", of="h100_sxm")
    assert [
        (s["isl"], c["role"], c["check"]) for s, [c] in zip(found.shapes, found.causes, strict=True)
    ] == [
        (64, "flagged", "spike"),
        (32, "neighbour", "spike"),
        (128, "neighbour", "spike"),
    ]
    assert not plan(reference, op="context_attention", plan="suspects", of="h200_sxm").shapes


def test_gaps_are_the_holes(lake, tmp_path):
    lines = gemm_csv(dtypes=("bf16", "fp8", "fp16")).splitlines(keepends=True)
    ingest(
        lake,
        write(tmp_path / "a", "".join(line for line in lines if ",fp8,64,4096,2048," not in line)),
    )
    assert plan(lake, plan="gaps").shapes == [{"gemm_dtype": "fp8", "m": 64, "n": 4096, "k": 2048}]


@pytest.mark.parametrize(
    ("op", "count"),
    [
        ("gemm", 384),
        ("context_attention", 108),
        ("generation_attention", 90),
        ("context_mla", 90),
        ("generation_mla", 75),
        ("moe", 144),
        ("nccl", 252),
    ],
)
def test_a_dry_run_counts_the_default_grid_and_writes_nothing(cli, tmp_path, op, count):
    [on_gpu], [on_cpu] = (
        cli("sweep", op, "--dry-run", "--device", d, "--format", "json").json()
        for d in ("cuda", "cpu")
    )
    assert on_gpu["planned"] == count > on_cpu["planned"] > 0
    assert 0 < on_gpu["expected_s"] < 600
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"plan": "file"}, "needs a file: --shapes, or shapes_file"),
        ({"plan": "grid", "op": "all"}, "Only the model plan"),
        ({"plan": "sparse", "op": "context_mla"}, "no sparse plan"),
    ],
)
def test_a_plan_that_cannot_be_made_says_what_it_needs(lake, spec, words):
    with pytest.raises(PerflakeError, match=words):
        plan(lake, **spec)


def test_the_collective_is_part_of_a_shape(lake, tmp_path):
    header = "nccl_dtype,num_gpus,message_size"
    file = write(
        tmp_path / "s.csv", f"op_name,{header}\nall_reduce,half,2,64\nalltoall,half,2,64\n"
    )
    shape = {"nccl_dtype": "fp16", "num_gpus": 2, "message_size": 64}
    assert plan(lake, op="nccl", plan="file", shapes_file=str(file)).shapes == [
        shape | {"op_name": name} for name in ("all_reduce", "alltoall")
    ]
    write(file, f"{header}\nhalf,2,64\n")
    with pytest.raises(PerflakeError, match="each shape needs an op_name: all_reduce, "):
        plan(lake, op="nccl", plan="file", shapes_file=str(file))


@pytest.mark.parametrize("op", ["gemm", "moe", "nccl"])
def test_a_listed_plan_is_a_shapes_file(lake, cli, tmp_path, op):
    listed = cli("sweep", op, "--plan", "sparse", "--list", "--format", "csv").out
    expected = plan(lake, op=op, plan="sparse", device="cuda").shapes
    file = write(tmp_path / "s.csv", listed)
    assert plan(lake, op=op, plan="file", shapes_file=str(file)).shapes == expected
    assert len(expected) >= 144
