"""Kernel rows: which dataset each belongs to, and their dtypes' canonical names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from perflake.assets.fetch.fetched import RawFile
from perflake.assets.read.reading import DAY, KernelRows
from perflake.assets.stage.names import Names, device_and_count
from perflake.assets.stage.setups import ignored
from perflake.validations.problems import NO_PROBLEMS, flag, gather, note
from perflake.warehouse import ids
from perflake.warehouse.catalog.op import TARGET, Op
from perflake.warehouse.catalog.setup import INFERRED
from perflake.warehouse.errors import BadFile
from perflake.warehouse.labels import LABEL, distinct, relabelled

VERSION = 3
"""Raise it when the same kernel rows are given other names or datasets."""

_LABELS = (*TARGET, "timing_method")
_NEEDED: tuple[str, ...] = ("hardware", "framework")
_MOST_DATASETS = 1000
# These libraries are timed from inside some framework, whose name their rows then carry.
_LIBRARIES = ("nccl", "oneccl")


@dataclass(frozen=True)
class Harmonised:
    op: Op
    rows: pl.DataFrame
    pieces: list[dict[str, Any]]
    """What lineage.pieces says of each dataset in the rows, before they are counted."""
    findings: pl.DataFrame


def harmonise(kernel: KernelRows, file: RawFile, names: Names) -> Harmonised:
    op, rows, source = kernel.op, kernel.rows, file.source
    overridden, findings = file.overridden or {}, []
    supplied = file.supplied | overridden
    stated = [
        name for name in _LABELS if name in rows.columns and rows[name].null_count() < rows.height
    ]
    if op.dtype_columns == ("gemm_dtype",) and "gemm_dtype" not in rows.columns:
        rows = rows.with_columns(gemm_dtype=pl.lit(supplied.get("precision"), LABEL))
        needed = (*_NEEDED, "precision")
    else:
        needed = _NEEDED
    missing = [name for name in needed if name not in (*stated, *kernel.folder, *supplied)]
    for name, (value, origin) in _inferred(file, missing).items():
        words = f"Its {name}, {value}, is {INFERRED} {origin}. --set corrects it."
        supplied[name] = value
        findings.append(note("inferred_label", "info", words))
        missing.remove(name)
    if rows.height and missing:
        flags = " ".join(f"--set {name}=NAME" for name in missing)
        raise BadFile(f"it does not name its {' or '.join(missing)}. Supply it with {flags}.")
    spellings = _distinct(rows, stated)
    if len(spellings) > _MOST_DATASETS:
        raise BadFile(f"it mixes more than {_MOST_DATASETS} devices, frameworks and versions.")

    frames, pieces = [], []
    for written in spellings:
        its_rows = rows
        if len(spellings) > 1:
            its_rows = rows.filter(pl.col(name).eq_missing(written[name]) for name in stated)
        given = {name: value for name, value in written.items() if value is not None}
        labels = _canonical(
            _filled({**given, **kernel.folder, **overridden}, supplied, names), names
        )
        dataset = {"dataset_id": ids.dataset_id(source, op.name, *labels.values())}
        dataset |= {name: labels[name] for name in TARGET}
        frames.append(its_rows.with_columns(**{k: pl.lit(v, LABEL) for k, v in dataset.items()}))
        standing = {name: value for name, value in given.items() if name not in overridden}
        findings.append(_disagreements(frames[-1], standing, labels, kernel.folder, names))
        findings += _overruled(file, labels, names)
        pieces.append(
            dataset
            | {
                "op": op.name,
                "source": source,
                "timing_method": labels["timing_method"]
                or kernel.timing_methods.get((labels["framework"], labels["framework_version"])),
                "measured_on": _day(its_rows, file),
                "reported_hardware": given.get("hardware"),
                "reported_framework": given.get("framework"),
                "reported_version": given.get("framework_version"),
            }
        )
    rows = pl.concat(frames) if frames else rows
    rows = _with_canonical_dtypes(rows.drop("timing_method", DAY, strict=False), kernel, names)
    return Harmonised(op, rows, pieces, gather(*findings))


def _day(rows: pl.DataFrame, file: RawFile) -> date | None:
    own = rows[DAY].max() if DAY in rows.columns else None
    day = (file.overridden or {}).get("measured_on") or own or file.supplied.get("measured_on")
    return date.fromisoformat(str(day)) if day else None


def _inferred(file: RawFile, missing: list[str]) -> dict[str, tuple[str, str]]:
    """Those of the labels that the file's path or a README gives, each with its origin."""
    nearest = {
        name: (value, origin)
        for origin, values in reversed(file.inferred.items())
        for name, value in values.items()
    }
    return {n: nearest[n] for n in missing if n in _NEEDED and nearest.get(n, (None,))[0]}


def _overruled(file: RawFile, labels: Mapping[str, Any], names: Names) -> Iterator[pl.DataFrame]:
    for name, value in _canonical(file.supplied, names, report=False).items():
        if value not in (None, labels[name]) and name not in (file.overridden or {}):
            yield note(**vars(ignored(name, value, labels[name])))


def _distinct(rows: pl.DataFrame, columns: list[str]) -> list[dict[str, Any]]:
    if not columns:
        return [{}] if rows.height else []
    if all(len(distinct(rows[name])) == 1 and not rows[name].has_nulls() for name in columns):
        return [{name: rows[name][0] for name in columns}]
    return rows.select(columns).unique(maintain_order=True).to_dicts()


def _filled(own: Mapping[str, Any], supplied: Mapping[str, Any], names: Names) -> dict[str, Any]:
    """A version that was supplied for one framework is not that of another."""
    frameworks = {
        names.canonical("framework", said["framework"], report=False)
        for said in (own, supplied)
        if "framework" in said
    }
    return {**supplied, **({"framework_version": None} if len(frameworks) > 1 else {}), **own}


def _canonical(labels: Mapping[str, Any], names: Names, report: bool = True) -> dict[str, Any]:
    device = labels.get("hardware")
    return {
        "hardware": names.canonical("hardware", device and device_and_count(device)[0], report),
        "framework": names.canonical("framework", labels.get("framework"), report),
        "framework_version": labels.get("framework_version"),
        "timing_method": labels.get("timing_method"),
    }


def _disagreements(
    rows: pl.DataFrame,
    given: Mapping[str, str],
    labels: Mapping[str, Any],
    folder: Mapping[str, str],
    names: Names,
) -> pl.DataFrame:
    """Upstream's folder names the dataset. A column that says otherwise is a finding."""
    if not folder:
        return NO_PROBLEMS
    said, findings = _canonical(given, names, report=False), []
    for name in TARGET:
        is_library = name == "framework" and labels[name] in _LIBRARIES
        if said[name] in (None, labels[name]) or is_library:
            continue
        what = name.removeprefix("framework_")
        clash = f"the {what} '{given[name]}', but the folder says {labels[name]}"
        if name == "hardware":  # A wrong device changes what each row means, so each is flagged.
            words = f"The row names {clash}. It is filed there, but may be another device's time."
            findings.append(flag(rows, "hardware_mismatch", "warning", words))
        else:
            words = f"{rows.height:,} rows name {clash}. They are filed under the folder's."
            place = rows["dataset_id"][0]
            findings.append(note(f"{what}_mismatch", "warning", words, dataset_id=place))
    return gather(*findings)


def _with_canonical_dtypes(rows: pl.DataFrame, kernel: KernelRows, names: Names) -> pl.DataFrame:
    columns = []
    for name in kernel.op.dtype_columns:
        if name in rows.columns:
            canonical = {
                dtype: kernel.dtype_meanings.get(dtype.lower()) or names.canonical("dtype", dtype)
                for dtype in distinct(rows[name])
            }
            columns += [rows[name].alias(f"reported_{name}"), relabelled(rows[name], canonical)]
    return rows.with_columns(columns)
