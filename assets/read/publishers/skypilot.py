"""One cloud's price list from SkyPilot's catalog. Its prices are for whole instances."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

import polars as pl

from perflake.assets.read.publishers.header import tables_of
from perflake.assets.read.reading import Format, Reading
from perflake.assets.read.tables.table import Table
from perflake.validations.problems import NO_PROBLEMS, gather, invalid, note
from perflake.warehouse.catalog.publishers import SKYPILOT
from perflake.warehouse.catalog.relations.prices import INSTANCES
from perflake.warehouse.errors import BadFile
from perflake.warehouse.storage.content import Content

_COLUMNS = {
    "instancetype": "instance",
    "region": "region",
    "acceleratorname": "accelerator",
    "acceleratorcount": "accelerator_count",
    "price": "usd_per_hour",
    "spotprice": "spot_usd_per_hour",
}
_AMOUNTS = ("accelerator_count", "usd_per_hour", "spot_usd_per_hour")
_NO_GPU = re.compile(r"(?i)tpu-|inferentia|trainium")
# Vast's instances spell out the Ti, Super or NVL that the accelerator's name drops.
_NAMED_IN_FULL = re.compile(r"\d+x-(\w+)-\d+-\d+")
_FORM = re.compile(r"(?i)(?<![a-z])(sxm|pcie|nvl)(?![a-z])")
# Azure's NC series has cards, and its ND series has SXM boards.
_AZURE_FORMS = {r"_NC\d.*H100": "NVL", r"_NC\d.*A100": "PCIe", r"_ND\d": "SXM"}
_WITH_FORMS = ("A100", "H100", "H200")


def read(content: Content, path: str) -> Reading | None:
    if not (tables := tables_of(SKYPILOT, content)):
        return None
    typed, rejected = zip(*map(_typed, tables), strict=True)
    rows = pl.concat(typed)
    is_absurd = pl.any_horizontal(~pl.col(_AMOUNTS).is_between(0, 1e9)).fill_null(False)
    absurd = invalid(rows.filter(is_absurd), "out_of_range", "A price or count is impossible.")
    rows = rows.filter(~is_absurd)

    provider, findings = _provider(path)
    listed = {*rows["accelerator"]}
    pairs = rows.select("accelerator", "instance").rows()
    devices = {pair: _device(pair[0] or "", pair[1] or "", listed) for pair in {*pairs}}
    rows = rows.with_columns(
        provider=pl.lit(provider),
        hardware=pl.Series([devices[pair] for pair in pairs], dtype=pl.String),
    )
    return Reading(
        sum(table.rows_in for table in tables),
        records={INSTANCES.name: rows},
        rejected=gather(*rejected, absurd),
        findings=findings,
        publisher=SKYPILOT,
    )


def _typed(table: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
    known = (one for one in table.cells if one.key in _COLUMNS)
    wanted = {one: replace(INSTANCES[_COLUMNS[one.key]], unit=None) for one in known}
    rows, rejected = table.typed(wanted)
    return INSTANCES.conform(rows), rejected


def _provider(path: str) -> tuple[str, pl.DataFrame]:
    """The cloud that the file's name or else its folder names, and a finding if that is a guess."""
    file = PurePosixPath(path.lower())
    stem = re.sub(r"[-_. ]*vms[-_ ]*|\s*\(\d+\)", "", file.name.partition(".")[0])
    for name in (stem, file.parent.name):
        if len(known := {*re.findall(r"[a-z]+", name)} & {*SKYPILOT.parts}) == 1:
            return known.pop(), NO_PROBLEMS
    if not (guess := stem or file.parent.name):
        raise BadFile("nothing says whose prices it lists. Put it in a folder named for the cloud.")
    words = (
        f"Its prices are filed under the cloud '{guess}', from its path. If that is no cloud, "
        "retract the file, since no newer list would ever replace it."
    )
    return guess, note("guessed_provider", "warning", words)


def _device(accelerator: str, instance: str, listed: set[str | None]) -> str | None:
    """The GPU, with the form that its instance or the rest of the list shows it to have."""
    if not accelerator or _NO_GPU.match(accelerator):
        return None
    name = re.sub(r"(?<=GB)-\d+GB$", "", accelerator)  # Eight A100-80GB are A100-80GB-640GB.
    if in_full := _NAMED_IN_FULL.fullmatch(instance):
        name = re.sub(r"(?<=\d{4})S$", " Super", in_full[1].replace("_", " "))
    if name.startswith(_WITH_FORMS) and not _FORM.search(name):
        forms = (
            *_FORM.findall(instance),
            *(form for pattern, form in _AZURE_FORMS.items() if re.search(pattern, instance)),
            *["PCIe"] * (f"{name}-SXM" in listed and not name.startswith("H200")),
        )
        name = " ".join([name, *forms[:1]])
    # The catalog's plain A100 is the one with 40 GB.
    return f"{name} 40GB" if name.startswith("A100") and "GB" not in name else name


FORMAT = Format("skypilot", "a SkyPilot price list", read, "records", version=1)
