import pytest

from perflake.warehouse.storage.lake import Lake
from support import gemm_csv, ingest, write

LATENCIES = {"fp8": 0.1, "bf16": 0.2, "fp16": 0.3}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """Version 1 has all three dtypes, and version 2 has no fp16."""
    folder = tmp_path_factory.mktemp("dtypes")
    for version, dtypes in (("1", LATENCIES), ("2", ("fp8", "bf16"))):
        table = gemm_csv(version, dtypes=dtypes, latency=lambda dtype, *_: LATENCIES[dtype])
        write(folder / "in" / version, table)
    lake = Lake.create(folder / "lake")
    assert not ingest(lake, folder / "in").failures
    return lake


@pytest.fixture
def ask(tables, cli):
    def both(version, word):
        on, options = f"h200/vllm/{version}", ("--lake", tables.root, "--format", "json")
        sides, shape = ("--base-dtype", "fp8", "--to-dtype", word), ("m=16", "n=2048", "k=2048")
        return (
            cli("compare", "gemm", "--base", on, *sides, *options),
            cli("estimate", "gemm", "--on", on, f"gemm_dtype={word}", *shape, *options),
        )

    return both


@pytest.mark.parametrize(
    ("version", "dtype", "ratio", "latency_ms"), [("1", "fp16", 3, 0.3), ("2", "bf16", 2, 0.2)]
)
def test_float16_names_one_dtype_in_compare_and_estimate(ask, version, dtype, ratio, latency_ms):
    results = ask(version, "float16")
    [compared], [estimated] = (result.json() for result in results)
    assert (compared["gemm_dtype"], compared["median_ratio"]) == (dtype, pytest.approx(ratio))
    assert (estimated["gemm_dtype"], estimated["latency_ms"]) == (dtype, latency_ms)
    assert {"float16 is taken for bf16" in result.err for result in results} == {dtype == "bf16"}


def test_fp16_is_never_taken_for_bf16(ask):
    for result in ask("2", "fp16"):
        assert (result.status, "bf16, fp8" in result.err) == (1, True)
