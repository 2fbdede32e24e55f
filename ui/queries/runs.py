"""Every serving run, whether or not it can be ranked, in the words that a person looks for."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from perflake.warehouse.analysis.figures import COSTS, SPEEDS
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.words import number

Row = dict[str, Any]

PUBLISHER = r"""
    case
        when credit is not null then trim(regexp_replace(credit, '(;| \(|\. |, [a-z(]).*', ''))
        when source ^@ 'inbox/' then 'inbox'
        when source ^@ '/' and parse_filename(source) like '%.%' then parse_dirpath(source)
        else source
    end
"""
"""What the pages call a file's source: whom it credits, or else its folder or its source's name."""

METRICS = {
    "tpot": "TPOT",
    "decode_speed": "Speed of one stream",
    "output_throughput": "Output",
    "output_throughput_per_gpu": "Output per GPU",
    "ttft": "TTFT",
    "prefill_throughput": "Prefill",
    "e2e_latency": "End-to-end latency",
    "itl": "ITL",
    "request_throughput": "Requests",
    "total_throughput": "Input and output",
    "total_throughput_per_gpu": "Input and output per GPU",
    "unspecified_throughput": "Undefined rate",
    "energy_per_token": "Energy",
    "power": "Power",
}
_TELLING = ["unspecified_throughput", *SPEEDS, *COSTS]
_MOST_FIGURES = 4
_RUNS = f"""
    with errors as (
        select run_id, string_agg(explanation, ' ') as error
        from quality.findings
        where severity = 'error' and run_id is not null
        group by run_id
    )
    select run_id, model_family, model, hardware, reported_hardware, gpu_count, framework,
        precision, measured_on, standing,
        nullif(concat_ws(
            ', ', replace(warmth, '_', ' '), prompt_cache || ' prompt',
            if(deployment = 'hosted', 'hosted service', null), 'speculation: ' || speculation,
            variant, scenario, format('{{:,}} in', input_tokens),
            format('{{:,}} out', output_tokens),
            format('context {{:,}}', context_tokens), 'concurrency ' || concurrency,
            request_rate || ' req/s sent', 'version ' || framework_version, 'KV ' || kv_precision,
            'TP ' || tensor_parallel, 'EP ' || expert_parallel,
            if(disaggregated, 'disaggregated', null), trim(settings::varchar, '{{}}')
        ), '') as conditions,
        case standing
            when 'flagged' then error
            when 'not comparable' then upper(not_comparable[1]) || not_comparable[2:] || '.'
            when 'superseded' then 'A newer version or a later day of this set-up supersedes it.'
        end as reason,
        {PUBLISHER} as publisher, name as file_name, file_id, source_row
    from serving.runs
    join (select run_id, standing from serving.standings) using (run_id)
    join lineage.files using (file_id)
    left join errors using (run_id)
    order by model_family nulls last, hardware nulls last, name, source_row, run_id
"""
_MAIN_FIGURES = """
    select run_id, metric, stat, value, unit
    from serving.metrics
    qualify row_number() over (
        partition by run_id, metric
        order by stat is not null, stat <> 'median', stat <> 'mean', stat
    ) = 1
    order by run_id, list_position($telling, metric)
"""


def every(snapshot: Snapshot) -> pl.DataFrame:
    """Each run once, with its main `figures`, its `conditions`, and any `reason` for no rank."""
    main = snapshot.frame(_MAIN_FIGURES, telling=_TELLING)
    main = main.filter(pl.int_range(pl.len()).over("run_id") < _MOST_FIGURES)
    said = [f"{figure_name(metric, stat)} {amount(*its)}" for _, metric, stat, *its in main.rows()]
    figures = (
        main.select("run_id", figures=pl.Series(said, dtype=pl.String))
        .group_by("run_id")
        .agg(pl.col("figures").str.join(" · "))
    )
    runs = snapshot.frame(_RUNS).join(figures, on="run_id", how="left", maintain_order="left")
    words = pl.exclude("file_id", "source_row", "reason", "standing").cast(pl.String)
    return runs.with_columns(
        searched=_plain(pl.concat_str(words, separator=" ", ignore_nulls=True))
    )


def matching(runs: pl.DataFrame, search: str) -> pl.DataFrame:
    """Those that have every word, whatever the case and the dashes."""
    words = pl.select(_plain(pl.lit(search))).item().split()
    return runs.filter(True, *(pl.col("searched").str.contains(w, literal=True) for w in words))


def _plain(text: pl.Expr) -> pl.Expr:
    return text.str.to_lowercase().str.replace_all("[-_/]", " ").str.replace_all(",", "")


def figure_name(metric: str, stat: str | None) -> str:
    """Such as `TTFT (p95)`."""
    return METRICS[metric] + f" ({stat})" * bool(stat)


def amount(value: float, unit: str) -> str:
    """A measurement with the digits that sources give: `35.49 tok/s`, `613.28 s`, `8,840 tok/s`."""
    if unit == "ms" and value >= 1000:
        value, unit = value / 1000, "s"
    digits = re.sub(r"\.?0+$", "", f"{value:.2f}") if 1 <= value < 1000 else number(value)
    return f"{digits} {unit}"


def figures_of(snapshot: Snapshot, run_id: str) -> pl.DataFrame:
    found = snapshot.frame(
        """
        from serving.metrics where run_id = $run
        order by list_position($telling, metric), stat nulls first
        """,
        run=run_id,
        telling=_TELLING,
    )

    def described(row: Row) -> Sequence[str | None]:
        whose = row["divided_by"] and f", over {row['divided_by']:,} GPUs"
        return (
            figure_name(row["metric"], row["stat"]),
            amount(row["value"], row["unit"]) + (whose or ""),
            row["reported_name"],
            row["reported_value"],
        )

    columns = dict.fromkeys(("figure", "value", "its_name_there", "as_written"), pl.String)
    return pl.DataFrame(list(map(described, found.to_dicts())), columns, orient="row")


def exact_figures(snapshot: Snapshot, runs: pl.DataFrame) -> pl.DataFrame:
    """A row for each figure of some rows of `every`, as a number and with its terms."""
    figures = snapshot.frame("""
        select run_id, metric, stat, value, unit, licence, credit
        from (select run_id, metric, stat, value, unit from serving.metrics)
        join (select run_id, file_id from serving.runs) using (run_id)
        join lineage.files using (file_id)
        order by metric, stat
    """)
    about = runs.drop("figures", "searched")
    return about.join(figures, on="run_id", maintain_order="left_right")


def with_copies(snapshot: Snapshot, run_id: str) -> list[Row]:
    """A row of serving.runs, and then those of the same run in other files."""
    query = "from serving.runs where $run in (run_id, duplicate_of) order by run_id <> $run, run_id"
    return snapshot.frame(query, run=run_id).to_dicts()


def on_line(snapshot: Snapshot, file_id: str, row: int) -> list[Row]:
    query = "from serving.runs where file_id = $file and source_row = $row"
    return snapshot.frame(query, file=file_id, row=row).to_dicts()


def setup_by_origin(run: Mapping[str, Any]) -> dict[str, Row]:
    """For each origin, the fields that it gave to a run."""
    fields: dict[str, Row] = {}
    for name, origin in (run["setup_from"] or {}).items():
        given = run["settings"] if name == "settings" else {name: run.get(name)}
        if name != "caveats":
            fields.setdefault(origin, {}).update(given or {})
    return fields
