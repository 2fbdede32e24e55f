"""Token Atlas's `records.csv`: figures that a language model has gathered from the web.

What its columns leave out is often in a row's notes. Those also speak of other runs, so a fact is
taken from them only where they state it once.
"""

import re

from perflake.assets.read.publishers.header import read_runs
from perflake.assets.read.reading import Format, Reading, Run
from perflake.assets.read.text.mentions import count_apart, mentioned
from perflake.assets.read.tools.record import Record, count, day, words
from perflake.validations.problems import Problem
from perflake.warehouse.catalog import models
from perflake.warehouse.catalog.names import slug
from perflake.warehouse.catalog.publishers import TOKATLAS
from perflake.warehouse.catalog.setup import LAYOUT, Setup
from perflake.warehouse.storage.content import Content

_COUNTS_INPUT = re.compile(r"(?i)total token throughput|bench throughput.*\btotal tok")
_MAY_COUNT_INPUT = re.compile(r"(?i)\btotal (tok|t/s|throughput)")
_OF_ONE_STREAM = re.compile(r"(?i)\bper[- ](client|stream|user|slot)\b|/s/user")
_OF_ALL_OUTPUT = re.compile(r"(?i)\baggregate|\boutput (tok/s|(token )?throughput)")
_NEGATION = re.compile(r"(?i)\b(no|non|without|off|disabled|baseline|vs)\b")
_DOUBTS = {
    "contradiction": "Token Atlas has another figure for this set-up, and the two disagree.",
    "outlier": "Token Atlas finds it far from the other figures for this model and device.",
}


def read(content: Content, path: str) -> Reading | None:
    return read_runs(TOKATLAS, content, "tps|_s$|_w$|_gb$|params|quote|notes", _run)


def _run(record: Record) -> Run:
    fields, take = record.fields, record.take
    notes, batch = fields.get("notes") or "", count(take("batch"))
    rate = take("tps")
    for metric in _meanings(batch, notes):
        record.figure("tps", rate, metric)
    record.rates({"pp_tps": "prefill_throughput", "power_w": "power"})
    record.figure("ttft_s", take("ttft_s"), "ttft", unit="s")
    record.figure("mean TPOT", _once(r"mean TPOT (\d+(?:\.\d+)?) ?ms", notes), "tpot", "mean")
    if completed := _once(r"(\d+/\d+) requests", notes):
        record.requests(completed.partition("/")[0], sent=completed.partition("/")[2])
    _note_doubts(record)

    hardware, precision = words(take("hardware")), words(take("quant"))
    variant = filter(None, (fields.get("source_name"), _once(r"\bconfig=([^;\s]+)", notes)))
    drafter = _once(r"\b(MTP|DSpark|DFlash|EAGLE-?\d?)\b", notes)
    setup = Setup(
        model=_model(words(take("model")), words(fields.get("params"))),
        hardware=hardware,
        framework=words(take("backend")),
        precision=precision if precision != "as-published" else None,
        speculation=drafter.lower() if drafter and not _NEGATION.search(notes) else None,
        concurrency=batch,
        variant=", ".join(variant) or None,
        measured_on=day(fields.get("date")),
    )
    return record.run(_server(hardware, notes) | setup | _workload(record, notes))


def _once(pattern: str, notes: str) -> str | None:
    found = {*re.findall(pattern, notes)}
    return str(found.pop()) if len(found) == 1 else None


def _meanings(batch: int | None, notes: str) -> tuple[str, ...]:
    """`tps` is one stream's at a batch of 1 and the sum above it, unless the notes know better."""
    if _COUNTS_INPUT.search(notes):
        return ("total_throughput",)
    is_of_all = _OF_ALL_OUTPUT.search(notes)
    if batch is None or (_MAY_COUNT_INPUT.search(notes) and not is_of_all):
        return ("unspecified_throughput",)
    if batch == 1:
        return ("decode_speed", "output_throughput") if is_of_all else ("decode_speed",)
    if _OF_ONE_STREAM.search(notes) and not is_of_all:
        return ("unspecified_throughput",)
    return ("output_throughput",)


def _note_doubts(record: Record) -> None:
    fields = record.fields
    if fields.get("provenance") == "estimated":
        record.fail("not_a_serving_run", "It is its source's estimate, and was not measured.")
    if "llmcheck.net" in (fields.get("source_url") or ""):
        said = "It cites llmcheck.net, most of whose figures are estimates and not measurements."
        record.findings.append(Problem("probably_estimated", "error", said))
    for flag in re.findall(r"\w+", fields.get("flags") or ""):
        if flag in _DOUBTS:
            record.findings.append(Problem("doubted_by_source", "warning", _DOUBTS[flag]))


def _model(name: str | None, size: str | None) -> str | None:
    """`Llama 2` is several models, and its size says which."""
    is_a_size = re.fullmatch(r"\d+(\.\d+)?B(-A\d+(\.\d+)?B)?", size or "")
    return f"{name} {size}" if name and is_a_size and not models.parse(name).size_b else name


def _server(hardware: str | None, notes: str) -> Setup:
    """The parallel sizes, and a count of devices that the notes give for the row's own kind."""
    said = mentioned(notes)
    counted = count_apart(said.only("hardware"))
    is_its_own = hardware and slug(counted.hardware or "") == slug(hardware)
    setup = said.only(*LAYOUT, "kv_precision")
    return setup | Setup(gpu_count=counted.gpu_count if is_its_own else None)


def _workload(record: Record, notes: str) -> Setup:
    """`ctx` may be a server's limit. It is the prompt's length only beside the answer's."""
    take = record.take
    given, generated = count(take("pp_tokens")), count(take("tg_tokens"))
    if generated:
        return Setup(input_tokens=given or count(take("ctx")), output_tokens=generated)
    if dataset := _once(r"\b(MT-Bench|ShareGPT)\b", notes):
        return Setup(scenario=dataset)
    if (said := mentioned(notes)).input_tokens and said.output_tokens:
        return Setup(input_tokens=said.input_tokens, output_tokens=said.output_tokens)
    return Setup(input_tokens=given, context_tokens=None if given else count(take("ctx")))


FORMAT = Format("tokatlas", "Token Atlas's records", read, "runs", version=1)
