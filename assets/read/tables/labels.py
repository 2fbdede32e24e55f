"""What each column of a results table holds, going by its heading, its cells and its neighbours."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from perflake.assets.read.tables import cells as typed
from perflake.assets.read.tables.table import MISSING
from perflake.assets.read.text import setup_words
from perflake.assets.read.text.figure_words import Meaning, is_bare_output, tags_of
from perflake.assets.read.text.mentions import length, mentioned, without_mentions
from perflake.assets.read.text.setup_words import Rank, fields_labelled
from perflake.assets.read.text.vocabulary import (
    IGNORE,
    SETTING,
    UNIT,
    figure_meaning,
    is_vague,
    mapped_field,
    unit_of,
)
from perflake.warehouse.catalog.metrics import UNITS
from perflake.warehouse.catalog.names import slug
from perflake.warehouse.catalog.setup import Setup

COMPUTED = re.compile(
    r"(?i)[%$¥€Δ]|speed-?up|\b(ratio|gain|delta|diff(erence)?|change|uplift)\b|improvement|cost"
    r"|price|watt\b|/w\b|/j\b|提升|变化"
)
"""A label of something that was worked out from the measurements, or is no measurement at all."""

OF_ANYTHING = (
    "e2e_latency",
    "request_throughput",
    "power",
    "energy_per_token",
    "unspecified_throughput",
)
"""The metrics that a network, a database or a vision model has too."""
OFFERED_RATE = ("qps", "rps", "req_s")

_IN_A_CELL = re.compile(rf"\d\s?({UNIT})", re.IGNORECASE)
_DIRECTION = re.compile(r"(?i)[↑↓⬆⬇†‡]|\*$|(higher|lower) is better")
_A_LENGTH = re.compile(r"(?i)(?<![\w.])(\d{1,3}k)\b(?: (?:ctx|context))?")
_A_VARIANT = re.compile(
    rf"{typed.SIDE.pattern}|\b(?:cuda|rocm|vulkan|metal|sycl|[\w-]+[ =](?:off|on(?! +\w)))\b"
    r"|\b(?:with|without|w/o?|no) (?!prompt|prefill|input|ttft)[\w-]+"
)
_AN_INDEX = re.compile(r"[\d.]{1,3}")
A_REPEAT = re.compile(r"(?i)(run|trial|rep|repeat|round|iter(ation)?|attempt|#)[ _#-]*\d+")
# llama.cpp's batch is a number of tokens, by default 512 or more, and not one of requests.
_LARGEST_FIRST_BATCH = 64
_WITH_ANOTHER_BATCH = re.compile(r"(?:^|_)(?:u_?batch|ub|perplexity|ppl)(?:_|$)")
_MOST_STAGES = 16
_LONGEST_SETTING = 120
_SAMPLE = 200


@dataclass(frozen=True)
class Label:
    """What a column holds: a field of the set-up, a figure, or something else."""

    text: str
    setup_field: str | None = None
    meaning: Meaning | None = None
    setup: Setup = field(default_factory=Setup)
    """What the label itself says about its figures' set-up, as "vLLM tok/s" does."""
    reservation: str | None = None
    """A reason not to trust its meaning for any cell."""
    rank: Rank = Rank.PLAIN
    role: Literal["extra", "setting", "variant", "provider", "ignored"] = "extra"
    """What a column is that has neither a field nor a meaning."""
    needs_one_stream: bool = False
    """Whether its meaning is certain only while there is one request at a time."""
    is_bare_output: bool = False
    """Whether it says no more than `output tok/s`."""

    @property
    def lacks_its_unit(self) -> bool:
        return bool(self.meaning and self.meaning.metric.needs_unit and not self.meaning.unit)

    @property
    def is_unknown(self) -> bool:
        return not (self.setup_field or self.meaning) and self.role == "extra"

    @property
    def describes(self) -> bool:
        return bool(self.setup_field) or (
            not self.meaning and self.role not in ("extra", "ignored")
        )


def sample(rows: Sequence[Sequence[str]], index: int) -> list[str]:
    """Some of a column's values, without the missing ones."""
    values = dict.fromkeys(row[index] for row in rows[: 50 * _SAMPLE])
    return [value for value in values if value.lower() not in MISSING][:_SAMPLE]


def label_of(text: str, cells: Sequence[str], mapped: str | None = None) -> Label:
    """What the heading and its own cells say. `mapped` is the user's word, which is final."""
    if mapped in (SETTING, IGNORE):
        return Label(text, role="setting" if mapped == SETTING else "ignored", rank=Rank.ACTUAL)
    if mapped:
        name = mapped_field(mapped)
        if name:
            return Label(text, name, rank=Rank.ACTUAL)
        # `Speed c=16` is still of that concurrency, whatever its figures are.
        return Label(text, None, figure_meaning(mapped), mentioned(text), rank=Rank.ACTUAL)
    units = {UNITS[unit_of(unit)][0] for cell in cells for unit in _IN_A_CELL.findall(cell)}
    if not (units and figure_meaning(text)):
        for name, rank in fields_labelled(text):
            if name == "framework" and any(map(typed.PROVIDER.fullmatch, cells)):
                return Label(text, role="provider")
            if _holds(name, rank, text, cells):
                return Label(text, name, rank=rank)
            if name in ("hardware", "framework") and rank < Rank.LOOSE:
                return Label(text, role="setting")
    return Label(text) if COMPUTED.search(text) else _as_figure(text, cells, units)


def _holds(name: str, rank: Rank, text: str, cells: Sequence[str]) -> bool:
    """Whether the cells bear the label out. Under `gpu` there may be just its index."""
    if name in ("hardware", "framework") and cells and all(map(_AN_INDEX.fullmatch, cells)):
        return False
    if rank < Rank.LOOSE and slug(text) != "gpus":
        return True
    values = [typed.value_of(name, cell) for cell in cells]
    if None in values or not values:
        return False
    if name == "pipeline_parallel" or "batch" in text.lower():
        return bool(
            min(values) <= (_MOST_STAGES if name == "pipeline_parallel" else _LARGEST_FIRST_BATCH)
        )
    return name not in ("model", "hardware", "kv_precision") or any(map(typed.names(name), cells))


def _as_figure(text: str, cells: Sequence[str], units: set[str]) -> Label:
    setup, name = Setup(), _DIRECTION.sub("", text)
    if not figure_meaning(name):
        setup, name = named_in(name)
    if not (meaning := figure_meaning(name)):
        return Label(text)
    if setup.stated and re.fullmatch(r"p1?\d", meaning.stat or ""):
        return Label(text)  # Beside a set-up, `p3` is more likely a profile's name.
    if size := setup.context_tokens:  # The length beside a prefill is its prompt's.
        is_prompt = meaning.metric.name in ("prefill_throughput", "ttft")
        setup = setup.without("context_tokens") | Setup(input_tokens=size) if is_prompt else setup
    is_test = re.search(r"(?i)(pp|tg) ?\d\d", text)  # Such a test is by custom in tok/s.
    has_numbers = not cells or any(re.match(r"\W?\d", cell) for cell in cells)
    if not (meaning.unit or meaning.metric.unit in units or is_test) and (
        is_vague(name) or not has_numbers
    ):
        return Label(text)
    tags = tags_of(name)
    is_either = meaning.metric.name == "decode_speed" and not {"STREAM", "SPEED"} & {*tags}
    rank = Rank.SECOND if "QUALIFIED" in tags else Rank.PLAIN
    label = Label(text, None, meaning, setup, rank=rank, needs_one_stream=is_either)
    return replace(label, is_bare_output=is_bare_output(tags))


def named_in(text: str) -> tuple[Setup, str]:
    """The set-up that a column's label names, and the label's other words."""
    text = re.sub(r"(?i)\b(pp|tg) (?=\d\d)", r"\1", text)
    setup, rest = mentioned(text), without_mentions(text).replace("_", " ")
    if not setup.precision and (short := re.search(r"(?i)\bf(16|32)\b", rest)):
        setup, rest = setup | Setup(precision=short[0]), rest.replace(short[0], " ")
    if sides := [found[0] for found in _A_VARIANT.finditer(rest)]:
        setup, rest = setup | Setup(variant=" ".join(sides)), _A_VARIANT.sub(" ", rest)
    if len(sizes := _A_LENGTH.findall(rest)) == 1:
        setup, rest = setup | Setup(context_tokens=length(sizes[0])), _A_LENGTH.sub(" ", rest)
    return setup, re.sub(r"(?i)\bat\b", " ", rest)


def in_company(
    labels: Sequence[Label], rows: Sequence[Sequence[str]], in_document: bool
) -> list[Label]:
    """The labels as their neighbours settle them, with a role for each that is still unknown."""
    labels = _with_offered_rate(list(labels), rows)
    fields = {label.setup_field for label in labels if label.rank < Rank.LOOSE}
    first_figure = next((n for n, label in enumerate(labels) if label.meaning), 0)
    has_other_batch = any(_WITH_ANOTHER_BATCH.search(slug(label.text)) for label in labels)
    for index, label in enumerate(labels):
        is_batch = label.rank == Rank.LOOSE and re.match(r"(?i)batch|bs", label.text)
        if is_batch and (has_other_batch or fields & {"concurrency", "request_rate"}):
            labels[index] = Label(label.text, role="setting")
        elif label.is_unknown:
            role = _role(label.text, sample(rows, index), index < first_figure, in_document)
            labels[index] = replace(label, role=role)
    return _without_lesser_figures(labels)


def _with_offered_rate(labels: list[Label], rows: Sequence[Sequence[str]]) -> list[Label]:
    """Round numbers under `QPS`, left of all figures, are what was sent and not what was served."""
    figures = [index for index, label in enumerate(labels) if label.meaning]
    if len(figures) > 1 or (len(labels) > 1 and figures == [0]):
        first, cells = labels[figures[0]], sample(rows, figures[0])
        is_round = all(re.fullmatch(r"(?i)\d+(\.[05]|\.25)?|inf\w*", cell) for cell in cells)
        is_load = not any(label.setup_field in ("concurrency", "request_rate") for label in labels)
        if slug(first.text) in OFFERED_RATE and is_round and is_load:
            labels[figures[0]] = Label(first.text, "request_rate")
    return labels


def _role(
    text: str, cells: Sequence[str], is_left: bool, in_document: bool
) -> Literal["extra", "setting", "variant", "provider"]:
    key = slug(text)
    has_words = any(re.search(r"[^\W\d]{2}", cell) for cell in cells)
    if not cells or all(map(A_REPEAT.fullmatch, cells)) or text.strip() == "#":
        return "extra"
    if re.fullmatch(r"(api_|inference_)?provider|api|service|vendor", key) and is_left:
        return "provider"
    if is_left and has_words and all(map(typed.SIDE.search, cells)):
        return "variant"
    is_measured = re.search(r"(?:^|_)(avg|mean|observed|effective|note|reason|status|s|ms)$", key)
    if setup_words.SETTING.search(key) and not is_measured:
        return "extra" if _is_a_gauge(key) else "setting"
    if setup_words.DESCRIPTION.fullmatch(key) or not key:
        if has_words and not (is_left or in_document):
            return "setting" if max(map(len, cells)) <= _LONGEST_SETTING else "extra"
        return "variant" if has_words and is_left else "extra"
    is_long = max(map(len, cells)) > _LONGEST_SETTING
    is_decimal = any(re.fullmatch(r"\W?[\d,]*[.,]\d+\W?", cell) for cell in cells)
    if is_left and has_words and setup_words.OF_ANOTHER_PART.search(key):
        return "setting"
    if is_left and in_document and has_words and any(mentioned(cell).stated for cell in cells):
        return "variant"
    if setup_words.NOT_A_SETTING.search(key) or COMPUTED.search(text) or is_long or is_decimal:
        return "extra"
    if is_left:
        return "variant" if in_document else "setting"
    is_choice = all(re.fullmatch(r"[^\W\d][\w.+-]*", cell) for cell in cells)
    return "setting" if is_choice else "extra"


def _is_a_gauge(key: str) -> bool:
    """A setting's word also occurs in what was observed: `GPU temperature`, `avg batch size`."""
    return bool(re.search(r"^(avg|mean|peak|observed|effective|gpu_temp)|max_running|_file$", key))


def _without_lesser_figures(labels: list[Label]) -> list[Label]:
    """Of `output tok/s` and `server output tok/s`, the plainer one is the figure."""
    alike: dict[object, list[int]] = defaultdict(list)
    for index, label in enumerate(labels):
        if label.meaning and not label.reservation:
            alike[label.meaning.metric, label.meaning.stat, label.setup].append(index)
    for indexes in alike.values():
        best = min(labels[index].rank for index in indexes)
        for index in indexes:
            if labels[index].rank > best or (best == Rank.SECOND and index != indexes[0]):
                labels[index] = Label(labels[index].text)
    return labels


def is_about_serving(labels: Sequence[Label], named: Setup) -> bool:
    """Latencies and watts are measured on many things. `named` is what the text around says."""
    if any(setup_words.NOT_SERVING.search(slug(label.text)) for label in labels):
        return any(label.rank == Rank.ACTUAL and label.meaning for label in labels)
    for label in labels:
        if (meaning := label.meaning) and (
            meaning.metric.name not in OF_ANYTHING
            or (meaning.unit and meaning.metric.unit == "tok/s")
            or label.rank == Rank.ACTUAL
        ):
            return True
    fields = {label.setup_field for label in labels} | named.stated.keys()
    return bool(fields & {"input_tokens", "output_tokens", "framework"} or named.model)
