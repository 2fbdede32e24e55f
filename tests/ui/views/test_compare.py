from pages import answer, tick, visit

from support import GEMM_HEADER, gemm_csv, gemm_ms, ingest, write

SLOWER = {"bf16": 1, "fp16": 1, "fp8": 0.5, "int8_wo": 1, "fp8_block": 1, "int4_wo": 2}
OLD, NEW = "h200_sxm/vllm/0.12.0", "h200_sxm/vllm/0.13.0"


def two_versions(lake, tmp_path):
    new = gemm_csv("0.13.0", dtypes=SLOWER, latency=lambda d, *sizes: SLOWER[d] * gemm_ms(*sizes))
    ingest(lake, write(tmp_path / "a.csv", gemm_csv(dtypes=SLOWER)), write(tmp_path / "b.csv", new))


def test_the_headline_has_every_dtype_and_the_slowest_first(lake, tmp_path):
    two_versions(lake, tmp_path)
    words = answer(visit(lake, "compare"))
    assert "0.13.0 is slower in int4_wo (2.00× the time); the same in" in words
    assert "; faster in fp8 (0.50× the time), over 144 paired shapes." in words
    assert words.count("× the time") == 6


def test_the_dtype_filter_stays_as_the_visitor_left_it(lake, tmp_path):
    two_versions(lake, tmp_path)
    app = visit(lake, "compare")
    app.selectbox(key="filter_base").set_value(NEW).run()
    assert answer(app).startswith("Against bf16, ")
    app.selectbox(key="filter_to").set_value(OLD).run()
    assert app.selectbox(key="filter_base_dtype").value == "each dtype"
    app.selectbox(key="filter_base_dtype").set_value("fp8").run()
    assert "0.13.0 fp8, H200 SXM · vLLM 0.12.0 fp8 is slower (2.00× the time)" in answer(app)


def test_a_pair_s_source_lines_are_those_of_its_own_kernel(lake, tmp_path):
    """The kernel without a name is the slower of the two, and the one that got worse."""
    for version, unnamed in (("0.12.0", 0.02), ("0.13.0", 0.06)):
        timings = (("quick", 0.01), ("", unnamed))
        rows = (f"vllm,{version},H200,gemm,{name},bf16,16,64,64,{ms}" for name, ms in timings)
        ingest(lake, write(tmp_path / f"{version}.csv", "\n".join([GEMM_HEADER, *rows, ""])))
    for row, expected in enumerate([["0.02", "0.06"], ["0.01", "0.01"]]):
        app = tick(visit(lake, "compare"), "Base (ms)", row)
        assert [code.value.rpartition(",")[2] for code in app.code] == expected
