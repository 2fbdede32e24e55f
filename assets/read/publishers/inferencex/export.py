"""The dashboard's CSV export, turned into rows as the API has them."""

import re
from collections.abc import Iterator, Sequence

from perflake.assets.read.tables.find import Header, find_tables
from perflake.assets.read.tables.table import Heading
from perflake.assets.read.tools.record import Fields, number, rows_of
from perflake.warehouse.storage.content import Text

# Newer exports say "Chip" for "GPU", and `_name` has made that one word.
_NAMES = {
    "concurrency": "conc",
    "throughput_gpu": "tput_per_gpu",
    "output_throughput_gpu": "output_tput_per_gpu",
    "input_throughput_gpu": "input_tput_per_gpu",
    "disaggregated": "disagg",
    "num_prefill_gpus": "num_prefill_gpu",
    "num_decode_gpus": "num_decode_gpu",
}
_TIME = re.compile(r"[a-z\d_]+_(ttft|tpot|itl|e2el)")


def _name(key: str) -> str:
    key = re.sub(r"(_tok_s(_user)?|_m?s)$", "", key.replace("chip", "gpu"))
    key = key.replace("interactivity", "intvty")
    return _NAMES.get(key, key.replace("e2e_latency", "e2el"))


def _is_header(headings: Sequence[Heading]) -> bool:
    return {"hardware_key", "tput_per_gpu", "conc"} <= {_name(one.key) for one in headings}


def exported_rows(content: Text) -> Iterator[tuple[int, Fields | str]]:
    """Each line with its fields, or with the reason why it has none."""
    for table in find_tables(content, Header("hardware.key", _is_header)):
        rows = [
            {_name(key): cell for key, cell in row.items()}
            for row in rows_of(table, r"throughput|ttft|tpot|itl|latency|interactivity", ["date"])
        ]
        suffix = "_ms" if _is_in_ms(rows) else ""
        for line, row in zip(table.lines, rows, strict=True):
            # Older exports write 0 for what was not measured.
            measured = {key: cell for key, cell in row.items() if number(cell) != 0}
            yield line, {k + suffix if _TIME.fullmatch(k) else k: v for k, v in measured.items()}
        yield from table.malformed.select("source_row", "explanation").rows()


def _is_in_ms(rows: Sequence[Fields]) -> bool:
    """Older exports head their seconds with `ms`. Interactivity is 1 / TPOT, and so tells."""
    products = [
        (number(row.get(f"{stat}_tpot")) or 0) * (number(row.get(f"{stat}_intvty")) or 0)
        for row in rows
        for stat in ("mean", "median")
    ]
    return any(products) and all(product > 100 for product in products if product)
