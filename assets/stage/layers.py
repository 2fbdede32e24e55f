"""All that is said of a run's set-up, in canonical names and in order of precedence."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from perflake.assets.fetch.fetched import RawFile
from perflake.assets.read.reading import Run
from perflake.assets.read.setups.folders import PATH
from perflake.assets.stage.names import Names, device_and_count, is_stated
from perflake.warehouse.catalog import models
from perflake.warehouse.catalog.names import KINDS
from perflake.warehouse.catalog.setup import INFERRED, Setup

OVERRIDE, RECORD, COMMAND, HEADING, SUPPLIED = (
    "override",
    "record",
    "command",
    "heading",
    "supplied",
)

_OF_THE_MACHINE = ("hardware", "gpu_count", "framework", "framework_version", "precision")
# A server's route or mount point, and a driver's word for any of its maker's cards.
_NO_MODEL = re.compile(r"(?i)ensemble|tensorrt_llm(_bls)?|default|served[-_]model|/models?/?")
_NO_DEVICE = ("radeon_graphics", "graphics")
# A model's name rounds its size, and llama.cpp's own table of sizes rounds it another way.
_SAME_SIZE = 1.2


@dataclass(frozen=True)
class Layer:
    origin: str
    setup: Setup

    @property
    def is_inferred(self) -> bool:
        return self.origin.startswith(INFERRED)

    @property
    def is_further_up(self) -> bool:
        """Whether it is from a folder above the file's, and so speaks of other files too."""
        return self.origin.startswith(f"{INFERRED} ../")

    def without(self, *names: str) -> "Layer":
        return replace(self, setup=self.setup.without(*names))


@dataclass
class Layers:
    """Those of one file's runs."""

    file: RawFile
    names: Names
    architectures: int
    """How many models the file names by their architecture alone."""
    _spellings: dict[tuple[str, object], str] = field(default_factory=dict)

    def of(self, run: Run) -> list[Layer]:
        above = {COMMAND: run.command, HEADING: run.heading}
        override, *outside = self._outside
        if "hosted" in (run.setup.deployment, run.heading.deployment):
            # What is said around it is about the writer's own machines.
            above, outside = {HEADING: run.heading.without(*_OF_THE_MACHINE)}, []
        farther = [*(self._layer(*pair) for pair in above.items()), *outside]
        if run.names_architecture and not override.setup.model:
            farther = [self._as_checkpoint(layer, run) for layer in farther]
        if not generates(run):  # A README's workload is that of its main results.
            farther = [
                one.without("output_tokens", "concurrency") if _is_from_a_file(one) else one
                for one in farther
            ]
        record = self._layer(RECORD, run.setup)
        if _NO_MODEL.fullmatch(record.setup.model or ""):
            record = record.without("model")
        if record.setup.hardware in _NO_DEVICE and any(one.setup.hardware for one in farther):
            record = record.without("hardware")
        return [override, record, *farther]

    def report_unknown(self, setup: Setup) -> None:
        """Only a name that won is reported as one that the catalog lacks."""
        for name, kind in KINDS.items():
            self.names.canonical(kind, self._spellings.get((name, getattr(setup, name))))

    @cached_property
    def _outside(self) -> list[Layer]:
        told = {OVERRIDE: self.file.overridden or {}, SUPPLIED: self.file.supplied}
        told |= {f"{INFERRED} {origin}": values for origin, values in self.file.inferred.items()}
        return [self._layer(origin, Setup.of(values)) for origin, values in told.items()]

    def _layer(self, origin: str, written: Setup) -> Layer:
        """Give names their canonical spelling. A word such as `unspecified` settles nothing."""
        values = {
            name: None if isinstance(value, str) and not is_stated(value) else value
            for name, value in written.spoken_of.items()
            if (name, value) != ("precision", "auto")  # That leaves the format to the checkpoint.
        }
        if values.get("hardware"):
            values["hardware"], count = device_and_count(str(values["hardware"]))
            if count and written.gpu_count is None:
                values["gpu_count"] = count
        for name, kind in KINDS.items():
            if spelling := values.get(name):
                values[name] = self.names.canonical(kind, str(spelling), report=False)
                self._spellings[name, values[name]] = str(spelling)
        return Layer(origin, Setup.of(values))

    def _as_checkpoint(self, layer: Layer, run: Run) -> Layer:
        """Around `llama 7B`, the name `Mistral-7B` is no contradiction: it says which model ran."""
        if not (name := layer.setup.checkpoint or layer.setup.model):
            return layer
        named, own = (models.parse(one).size_b for one in (name, run.setup.model or ""))
        if named and own:
            fits = max(named / own, own / named) <= _SAME_SIZE
        else:
            fits = self.architectures == 1 or layer.origin == COMMAND
        setup = layer.setup.without("model", "checkpoint", "precision")
        return replace(layer, setup=setup | Setup(checkpoint=name if fits else None))


def generates(run: Run) -> bool:
    """Whether it is more than a test of the prefill."""
    return any(figure.metric.name not in ("prefill_throughput", "ttft") for figure in run.figures)


def _is_from_a_file(layer: Layer) -> bool:
    return layer.is_inferred and layer.origin != f"{INFERRED} {PATH}"
