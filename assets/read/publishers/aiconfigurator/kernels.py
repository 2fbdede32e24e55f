"""Kernel latency tables, with the quirks of those that aiconfigurator's collectors wrote.

The format is named after aiconfigurator, whose columns it has. Other people's tables are read here
too, but no quirk touches a table unless it is in aiconfigurator's own layout.
"""

from dataclasses import replace

import polars as pl

from perflake.assets.read.publishers.aiconfigurator import layout
from perflake.assets.read.reading import Format, KernelRows, Reading
from perflake.assets.read.tables import kernels
from perflake.assets.read.tables.find import find_tables, headerless
from perflake.warehouse.catalog.costs import EXPERT_MATRICES
from perflake.warehouse.storage.content import Content, Text

DTYPE_MEANINGS = {"float16": "bf16"}
"""The collectors ran bf16 under the name float16, and upstream later renamed it."""

# The tables do not say how they were timed, and the method has changed under unchanged labels.
# These are known from the collectors' source, by op, framework and version.
_TIMING_METHODS = {
    "gemm": {("vllm", "0.12.0"): "cuda_graph", ("vllm", "0.24.0"): "cuda_graph; fp8_block: eager"},
    "context_attention": {("sglang", "0.5.6.post2"): "cuda_graph"},
}

# At these (inter_size, topk) the collectors run Nemotron 3, whose experts have no gate.
_UNGATED_EXPERTS = ((1856, 6), (2688, 22), (5120, 22))

# aiconfigurator 0.1 wrote this one table without a header.
_FIRST_ALLREDUCE = "allreduce_dtype,num_gpus,message_size,implementation,kernel_source,latency"


def read(content: Content, path: str) -> Reading | None:
    named, folder = layout.kind_in_name(path), layout.folder_target(path)
    tables = find_tables(content, kernels.HEADER)
    if not tables and folder and named == "custom_allreduce" and isinstance(content, Text):
        tables = [headerless(content, _FIRST_ALLREDUCE.split(","))]
    if not tables:
        return None
    reading = kernels.read(content, tables, named, is_sure=bool(folder))
    own = [table.lines for table in tables if layout.is_own_table(table, path)]

    def as_meant(kernel: KernelRows) -> KernelRows:
        """A file may stack several tables, and the rows of a `kernel` are all from one of them."""
        is_own = any(line in lines for line in kernel.rows["source_row"].head(1) for lines in own)
        return _with_quirks(kernel) if is_own else kernel

    return replace(reading, kernels=[as_meant(replace(k, folder=folder)) for k in reading.kernels])


def _with_quirks(kernel: KernelRows) -> KernelRows:
    rows = kernel.rows
    if kernel.op.name == "moe":
        is_ungated = pl.any_horizontal(
            (pl.col("inter_size") == size) & (pl.col("topk") == k) for size, k in _UNGATED_EXPERTS
        )
        rows = rows.with_columns(pl.when(is_ungated).then(2).alias(EXPERT_MATRICES))
    methods = _TIMING_METHODS.get(kernel.op.name, {})
    return replace(kernel, rows=rows, dtype_meanings=DTYPE_MEANINGS, timing_methods=methods)


FORMAT = Format("aiconfigurator", "a kernel latency table", read, "kernels", version=2, order=1)
