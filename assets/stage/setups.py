"""One set-up from the layers of what is said of a run, and where each of its fields came from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

from perflake.assets.stage.layers import COMMAND, HEADING, OVERRIDE, RECORD, SUPPLIED, Layer
from perflake.assets.stage.names import Names
from perflake.validations.problems import Problem
from perflake.warehouse.catalog import models
from perflake.warehouse.catalog.device_names import is_usually_alone
from perflake.warehouse.catalog.setup import INFERRED, LAYOUT, Setup
from perflake.warehouse.words import counted

_NAME, _SIZES = "the model's name", "the parallel sizes"
_IN_WORDS = {
    RECORD: "the run's record",
    COMMAND: "the command above it",
    HEADING: "the heading above it",
    SUPPLIED: "what was supplied",
}
# Each of these describes another field, and is void where that one is overruled.
_DESCRIBES = {
    "gpu_count": "hardware",
    "framework_version": "framework",
    "checkpoint": "model",
    "precision": "model",
}
_SEVERAL_PARTS = ("a100", "gh200", "rtx_pro_6000")
# A length that was asked for is rarely the mean that was measured, and the rest are remarks.
_MAY_DIFFER = ("input_tokens", "output_tokens", "variant", "settings", "checkpoint", "caveats")


@dataclass
class Merged:
    names: Names
    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    conflicts: list[Problem] = field(default_factory=list)
    setup: Setup = field(init=False)
    _unsettled: set[str] = field(default_factory=set)
    """The fields that a nearer layer speaks of without settling. Only the user can fill them."""

    @classmethod
    def of(cls, layers: Sequence[Layer], names: Names, is_an_architecture: bool) -> "Merged":
        merged = cls(names)
        supplied = {name for one in layers if one.origin == SUPPLIED for name in one.setup.stated}
        for layer in layers:
            merged._add(merged._beside_a_context(layer))
            # A heading's `8x H100` is the machine where the row says tp=2, and a README's BF16 is
            # not the format of a checkpoint that is called FP8. So what follows is taken at once.
            if layer.origin == COMMAND:
                # A heading may say what a command's `$MODEL` was, but not how many GPUs it used.
                merged._unsettled |= layer.setup.unknown & {"gpu_count"}
            if layer.origin in (RECORD, COMMAND):
                merged._derive(but_for=supplied | merged._unsettled)
            if layer.origin != COMMAND:
                merged._unsettled |= layer.setup.unknown
            merged._derive(but_for=supplied | (merged._unsettled - {"precision"}))

        if merged.named and not (is_an_architecture and merged.named == layers[1].setup.model):
            merged._take("checkpoint", merged.named, _NAME)
            merged.values["checkpoint"] = models.parse(merged.named).checkpoint
        merged._count_a_lone_device()
        merged._doubt_pools()
        merged.setup = Setup.of(merged.values)
        return merged

    @property
    def named(self) -> str | None:
        """The most exact name of its model."""
        return self.values.get("checkpoint") or self.values.get("model")

    @property
    def derived(self) -> set[str]:
        """The fields that only follow from the others."""
        return {name for name, origin in self.origins.items() if origin in (_NAME, _SIZES)}

    def _take(self, name: str, value: object, origin: str) -> None:
        if value is not None and name not in self.values:
            self.values[name], self.origins[name] = value, origin

    def _drop(self, name: str) -> None:
        del self.values[name], self.origins[name]

    def _add(self, layer: Layer) -> None:
        stated: Mapping[str, Any] = layer.setup.stated
        if not stated:
            return
        differing = {n for n in stated.keys() & self.values.keys() if self._differs(n, stated[n])}
        overruled = {name for name in differing if self.origins[name] != OVERRIDE}
        void = {name for name, described in _DESCRIBES.items() if described in overruled}
        self.conflicts += self._conflicts(layer, sorted(overruled - void))
        if layer.origin == COMMAND and overruled & {"model", "framework"}:
            return  # It started another run.
        if layer.is_inferred and "model" in overruled:
            void |= stated.keys() - {"hardware", "framework", "framework_version"}
        if self.origins.get("model") == OVERRIDE or "model" in layer.setup.unknown:
            void.add("checkpoint")
        # Parallel sizes are one layout: tp=2 from elsewhere must not multiply a row's own pp=2.
        layout = {name for name in LAYOUT if self.origins.get(name, OVERRIDE) != OVERRIDE}
        if layout & overruled or (layer.is_inferred and layout - stated.keys()):
            void |= LAYOUT | ({"gpu_count"} if stated.keys() & LAYOUT else set())
        if layer.origin != SUPPLIED:
            doubted = self._unsettled - self.values.keys()
            void |= doubted | {n for n, of in _DESCRIBES.items() if of in doubted & stated.keys()}

        if self._is_exact_name(model := stated.get("model")) and "checkpoint" not in void:
            stated = {"checkpoint": model, **stated}
        for name in (name for name in stated if name not in void):
            if name == "settings" and name in self.values:
                self.values[name] = stated[name] | self.values[name]
            self._take(name, stated[name], layer.origin)

    def _is_exact_name(self, model: str | None) -> bool:
        """A server may call `granite-4.1-8b` `granite-4-1-8b`, which alone is another family."""
        if not (model and "model" in self.values):
            return False
        own, other = models.family(self.values["model"]), models.family(model)
        return own != other and own == other.replace(".", "-")

    def _differs(self, name: str, other: Any) -> bool:
        own = self.values[name]
        if name == "model":  # A file's name has a dash for a dot, and may have more around it.
            families = (self.names.canonical("model", one, report=False) for one in (own, other))
            short, long = sorted((f"{one}-".replace(".", "-") for one in families), key=len)
            return short not in long
        if name == "hardware" and (loose := min(own, other, key=len)) in _SEVERAL_PARTS:
            return not max(own, other, key=len).startswith(loose)
        if name in ("precision", "kv_precision"):  # `fp4` is a looser word for `nvfp4`.
            return own not in other and other not in own
        return bool(own != other)

    def _conflicts(self, layer: Layer, names: Sequence[str]) -> Iterator[Problem]:
        for name in () if layer.is_further_up else names:
            won, lost = self.values[name], getattr(layer.setup, name)
            if layer.origin == SUPPLIED:
                yield ignored(name, lost, won)
            elif name not in _MAY_DIFFER:
                winner, loser = (
                    _IN_WORDS.get(origin) or origin.removeprefix(f"{INFERRED} ")
                    for origin in (self.origins[name], layer.origin)
                )
                words = f"{name} is {won} by {winner}, which counts, but {lost} by {loser}."
                is_a_part = name == "gpu_count" and won < lost  # A run may use part of a machine.
                yield Problem("setup_conflict", "info" if is_a_part else "warning", words)

    def _derive(self, but_for: set[str]) -> None:
        if "gpu_count" not in but_for:
            self._take("gpu_count", _gpus(self.values), _SIZES)
        if "precision" not in (*but_for, *self.values) and self.named:
            quantisation = models.parse(self.named).quantisation
            self._take("precision", self.names.canonical("dtype", quantisation, False), _NAME)

    def _beside_a_context(self, layer: Layer) -> Layer:
        """A run's context is its prompt if a README gives the same length for that."""
        context, given = self.values.get("context_tokens"), layer.setup.input_tokens
        if not (layer.is_inferred and given) or "input_tokens" in {*self.values, *self._unsettled}:
            return layer
        if context == given:
            self._drop("context_tokens")
            return layer
        return layer.without("input_tokens") if context or layer.is_further_up else layer

    def _count_a_lone_device(self) -> None:
        """A document that says "GPU: RTX 4090" means one. A column of devices may not."""
        is_described = self.origins.get("hardware", RECORD) not in (RECORD, SUPPLIED, OVERRIDE)
        may_be_more = "gpu_count" in self._unsettled or self.values.keys() & {
            *LAYOUT,
            "disaggregated",
        }
        if is_described and not may_be_more and is_usually_alone(self.values["hardware"]):
            self._take("gpu_count", 1, f"{INFERRED} the kind of device")

    def _doubt_pools(self) -> None:
        """A router may list only one worker of a pool that the file's name gives as `1P4D`."""
        for role in ("prefill", "decode"):
            workers = self.values.get("settings", {}).get(f"{role}_workers", "")
            gpus = self.values.get(pool := f"{role}_gpus", 0)
            if self.origins.get(pool) == RECORD and workers.isdecimal() and gpus < int(workers):
                words = (
                    f"It has {workers} {role} workers, but lists {counted(gpus, 'GPU')} for them."
                )
                self.conflicts.append(Problem("setup_conflict", "warning", words))
                self._drop(pool)
                if self.origins.get("gpu_count") in (RECORD, _SIZES):
                    self._drop("gpu_count")


def ignored(name: str, supplied: object, stated: object, by: str = "file") -> Problem:
    words = f"{name}={supplied} was supplied, but the {by} says {stated}, and the {by} wins."
    return Problem("supplied_value_ignored", "warning", f"{words} --override corrects a {by}.")


def _gpus(values: Mapping[str, Any]) -> int | None:
    """Experts and data-parallel attention share a worker's GPUs, and so multiply nothing."""
    prefill, decode = values.get("prefill_gpus", 0), values.get("decode_gpus", 0)
    if values.get("disaggregated") or prefill or decode:
        return int(prefill + decode) if prefill and decode else None
    tp, pp, dp, ep = (
        values.get(f"{kind}_parallel", 1) for kind in ("tensor", "pipeline", "data", "expert")
    )
    if "tensor_parallel" not in values and pp == 1:
        return None
    if values.get("attention_dp") and dp > 1 and tp > 1:
        return None  # Engines disagree on whether tp includes the ranks of data-parallel attention.
    return gpus if ep <= (gpus := int(prod((tp, pp, dp)))) < 2**40 else None
