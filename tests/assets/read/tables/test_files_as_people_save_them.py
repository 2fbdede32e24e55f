import csv
import gzip
import io

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage import content
from support import GEMM_HEADER, gemm_csv, results_md

CLEAN = gemm_csv(version="1.10")
HEADER, *LINES = CLEAN.splitlines()
CELLS = [line.split(",") for line in CLEAN.splitlines()]


def joined(lines):
    return "\n".join(lines) + "\n"


def delimited(cells, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(cells)
    return out.getvalue()


def german(cells):
    numbers = [
        [*row[:6], *(f"{int(n):,}".replace(",", ".") for n in row[6:9]), row[9].replace(".", ",")]
        for row in cells[1:]
    ]
    return delimited([cells[0], *numbers], delimiter=";")


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for cells in sheets:
        sheet = book.create_sheet()
        for row in cells:
            sheet.append(row)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def parquet(**types):
    buffer = io.BytesIO()
    pl.read_csv(CLEAN.encode(), schema_overrides={"version": pl.String}).cast(types).write_parquet(
        buffer
    )
    return buffer.getvalue()


TYPED = [CELLS[0], *([*row[:6], *map(int, row[6:9]), float(row[9])] for row in CELLS[1:])]
SAVED_AS = {
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": f"Mesures d'été\n{CLEAN}".encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line break": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas and grouping": german(CELLS),
    "all quoted": delimited(CELLS, quoting=csv.QUOTE_ALL),
    "padded": CLEAN.replace(",", " , "),
    "shouted header": joined([HEADER.upper().replace("_", " "), *LINES]),
    "unit in the header": joined([f"{HEADER} (ms)", *LINES]),
    "a row of units": joined([HEADER, ",,,,,,-,-,-,ms", *LINES]),
    "in a code block": f"```csv\n{CLEAN}```\n",
    "title rows": joined(["Benchmarks, week 12,,,,,,,,", "", "sep=,", HEADER, *LINES]),
    "empty rows": joined([HEADER, "", *LINES[:5], ",,,,,,,,,", "  ", *LINES[5:], ""]),
    "comment": joined([HEADER, *LINES[:5], "# rerun, after lunch", *LINES[5:]]),
    "repeated header": joined([HEADER, *LINES[:5], HEADER, *LINES[5:]]),
    "joined with cat": b"".join(
        joined(["Title", HEADER, *part]).encode("utf-8-sig") for part in (LINES[:7], LINES[7:])
    ),
    "second header in another order": delimited(
        [*CELLS[:9], *(row[::-1] for row in [CELLS[0], *CELLS[9:]])]
    ),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "pandas index": joined(
        f"{i - 1 if i else ''},{line}" for i, line in enumerate(CLEAN.splitlines())
    ),
    "excel's text wrapper": CLEAN.replace(",1.10,", ',="1.10",'),
    "markdown": joined(f"| {' | '.join(row)} |" for row in [CELLS[0], ["---"] * 10, *CELLS[1:]]),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "parquet": parquet(),
    "parquet with loose types": parquet(m=pl.Float64, n=pl.String, k=pl.Int32, latency=pl.String),
    "xlsx": workbook([["Week 12"], [], *TYPED]),
    "xlsx on two sheets": workbook([["Notes"]], TYPED[:9], [TYPED[0], *TYPED[9:]]),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_it_reads_like_the_clean_file(check, how):
    clean, saved = check(CLEAN), check(SAVED_AS[how], "misleading.json")
    assert saved.rows.equals(clean.rows)
    assert saved.rows["framework_version"].unique().to_list() == ["1.10"]
    assert saved.quarantine.is_empty()
    assert saved.findings.is_empty()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (HEADER + "\n", "no rows"),
        ("Dear diary,\ntoday was slow.\n", "unknown format"),
        (bytes(range(256)) * 4, "binary"),
        ("<!DOCTYPE html><p>Sign in</p>\n" + CLEAN, "HTML page"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (CLEAN[:-20], "line 25: the file is truncated"),
        (CLEAN.encode()[:500] + bytes(500), "truncated"),
        (CLEAN.replace(",64,", ",6\0,", 1), "line 4: it holds a zero byte"),
        (CLEAN.encode("utf-16")[:-1], "truncated"),
        (CLEAN.encode("utf-16-be"), "Save text as UTF-8"),
        (CLEAN.replace(",gemm,", ',"gemm,', 1), "line 2: a quote opens"),
        (SAVED_AS["gzip"][:-30], "truncated or damaged gzip"),
        (SAVED_AS["parquet"][:-30], "truncated Parquet"),
        (SAVED_AS["xlsx"][:-300], "truncated or damaged xlsx"),
        (CLEAN.replace(",k,", ",n,"), "line 1: the header has 2 columns named 'n'"),
        (CLEAN.replace(",k,", ",depth,"), "line 1: a gemm table needs the column k"),
        (joined([f"{HEADER}_ms", ",,,,,,,,,us", *LINES]), "line 2: 'latency_ms' has the unit us below it"),
        (CLEAN.replace("latency", "latency (W)"), "cannot be converted to ms"),
        (f"{GEMM_HEADER}\n".replace(",", ";") + "vllm;1;H200;gemm;x;fp8;1;2;3;1.234\n", "line 2: latency '1.234' is ambiguous"),
        (CLEAN + 'vllm,1,H200,gemm,x,fp8,1,2,3,"1,234"\n', "line 26: latency '1,234' is ambiguous"),
        ('model,tok/s\na,"1,234"\n', "line 2: tok/s '1,234' is ambiguous"),
        ("model,date,tok/s\na,01/02/2026,5\n", "line 2: the date '01/02/2026' is ambiguous"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)  # fmt: skip
def test_a_refusal_names_the_file_and_the_cause(check, data, cause):
    with pytest.raises(PerflakeError) as refusal:
        check(data, "results.dat")
    assert "results.dat: " in str(refusal.value)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1,234", "17.5", "114"], [1234, 17.5, 114]),
        (["1,234", "17,5"], [1.234, 17.5]),
        (["1.234", "17"], [1.234, 17]),
        (["1.234", "2.345,5", "17"], [1234, 2345.5, 17]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1 234,5", "1'234.5", "１２", "1e3"], [1234.5, 1234.5, 12, 1000]),
        (["**12.5**", "12.5 tok/s"], [12.5, 12.5]),
    ],
)
def test_other_numbers_settle_what_a_separator_means(check, written, meant):
    assert check(results_md(*written)).rows["unspecified_throughput"].to_list() == meant


@pytest.mark.parametrize(
    "written",
    [
        "2026-10-13",
        "13.10.2026",
        "13/10/2026",
        "10/13/2026",
        "13 Oct 2026",
        "46308",
        "2026-10-13T08:00Z",
    ],
)
def test_dates(check, written):
    assert str(check(f"model,date,tok/s\na,{written},5\n").rows["measured_on"][0]) == "2026-10-13"


@pytest.mark.parametrize(
    ("heading", "written"),
    [("latency_us", "250"), ("Latency [s]", "0.00025"), ("latency", "250 µs")],
)
def test_times_are_converted_to_milliseconds(check, heading, written):
    table = f"{GEMM_HEADER.replace('latency', heading)}\nvllm,1,H200,gemm,x,fp8,1,2,3,{written}\n"
    assert check(table).rows["latency_ms"].to_list() == [0.25]


def test_a_row_of_units_below_the_header_is_heeded(check):
    kernels = f"{GEMM_HEADER}\n,,,,,,,,,[us]\nvllm,1,H200,gemm,x,fp8,1,2,3,250\n"
    assert check(kernels).rows["latency_ms"].to_list() == [0.25]
    runs = check("model,tok/s,TTFT,TPOT (ms)\n,tokens/s,s,ms\na,5,1.5,20\n").rows
    assert runs.select("unspecified_throughput", "ttft_ms", "tpot_ms").rows() == [(5, 1500, 20)]


def test_a_file_cut_inside_its_last_number_is_flagged(check):
    assert check(CLEAN.rstrip()[:-6]).flagged("possibly_truncated") == [25]


def test_rows_above_the_header_are_not_lost(check):
    found = check(joined([*LINES[:2], HEADER, *LINES[2:]]))
    assert found.quarantine["raw_row"].to_list() == LINES[:2]


def test_source_row_is_the_line_where_a_record_starts(check):
    table = f'Title\n\n{GEMM_HEADER}\nvllm,1,H200,gemm,"two\nlines",fp8,1,2,3,0.5\n\nvllm,1,H200,gemm,x,fp8,1,2,3,-1\n'
    assert check(table).quarantine["source_row"].to_list() == [7]


def test_a_gzip_bomb_is_refused_at_the_limit(check, monkeypatch):
    monkeypatch.setattr(content, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(PerflakeError, match="unpacked, it is over the limit of 1 MiB"):
        check(gzip.compress(b"0" * 2**21))


@given(
    latencies=st.lists(st.floats(1e-4, 1e4).map(lambda x: f"{x:.5f}"), min_size=1, max_size=6),
    order=st.permutations(range(10)),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    comma=st.booleans(),
)
def test_any_dialect_gives_the_same_numbers(check, latencies, order, delimiter, encoding, comma):
    body = [[*CELLS[1][:9], value.replace(".", ",") if comma else value] for value in latencies]
    cells = [[row[index] for index in order] for row in [CELLS[0], *body]]
    found = check(delimited(cells, delimiter=delimiter).encode(encoding))
    assert found.rows["latency_ms"].to_list() == [float(value) for value in latencies]


@given(
    row=st.integers(0, len(LINES) - 1),
    position=st.integers(1, len(LINES[0])),
    junk=st.text(",;|-. \t0éx", max_size=4),
    cut=st.integers(0, 9),
)
def test_a_damaged_row_is_loaded_or_quarantined_and_harms_no_other(check, row, position, junk, cut):
    damaged = LINES[row][:position] + junk + LINES[row][position + cut :]
    found = check(joined([HEADER, *LINES[:row], damaged, *LINES[row + 1 :]]))
    loaded = found.rows.select("m", "n", "k", "latency_ms").rows()
    if found.quarantine.is_empty():
        del loaded[row]
    else:
        assert found.quarantine.select("source_row", "raw_row").rows() == [(row + 2, damaged)]
    assert loaded == [tuple(cells[6:]) for n, cells in enumerate(TYPED[1:]) if n != row]
