"""`perflake.compare`. Kernels and serving runs each have a module for their part."""

from collections.abc import Mapping

from perflake.pipelines.api.arguments import At, Pairs, Part, PathLike, Words, conditions, words
from perflake.pipelines.api.compare_kernels import KernelVerdicts
from perflake.pipelines.api.compare_serving import ServingVerdicts
from perflake.pipelines.api.function import returns_rows
from perflake.pipelines.api.gate import Gate
from perflake.warehouse.analysis import compare as kernels
from perflake.warehouse.analysis import compare_serving as serving
from perflake.warehouse.analysis import targets
from perflake.warehouse.analysis.selection import Selection
from perflake.warehouse.analysis.verdicts import THRESHOLD
from perflake.warehouse.errors import UsageError
from perflake.warehouse.snapshot import Snapshot


@returns_rows
def compare(
    op: str,
    *,
    base: Pairs,
    to: Pairs = None,
    where: Pairs = None,
    ignore: Words = None,
    base_dtype: str | None = None,
    to_dtype: str | None = None,
    threshold: float = THRESHOLD,
    show: Part | None = None,
    worst: int = 3,
    fail_on_regression: bool = False,
    fail_on_ambiguous: bool = False,
    at: At = None,
    lake: PathLike | None = None,
) -> KernelVerdicts | ServingVerdicts:
    """Pair equal kernel shapes or serving set-ups, and say what changed. Ratios are to / base.

    The frame has a verdict for each dtype of a kernel, or for each set-up and figure of serving.
    It is an error if nothing can be paired.

    Args:
        op: `serving`, or a kind of kernel table, such as `gemm`.
        base: `hardware/framework[/version]`. For serving, fields such as `{"version": "0.11.0"}`.
        to: Likewise. For kernels it is the base by default, to compare dtypes.
        where: Only these serving runs, such as `{"hardware": "h200"}`.
        ignore: Further keys in which serving set-ups may differ, or `settings`.
        base_dtype: Compare this dtype of a kernel...
        to_dtype: ...with this one.
        threshold: A smaller change than this is `same`.
        show: Another part in place of the verdicts. Only serving has `unpaired`, and no other.
        worst: How many shapes of each dtype the part `worst` has.
        fail_on_regression: Raise `Regression` if any dtype or figure is slower.
        fail_on_ambiguous: Likewise, and also if one only may be slower.
        at: A release's number, tag or date. By default, the newest.
        lake: A folder or `s3://bucket/prefix`. By default `$PERFLAKE_LAKE`, then `./lake`.
    """
    gate = Gate(fail_on_regression, fail_on_ambiguous)
    if op == "serving":
        if base_dtype or to_dtype or show not in (None, "verdicts", "unpaired"):
            raise UsageError("Serving has no dtypes, and --show takes verdicts or unpaired.")
        typed = [conditions(one) for one in (base, to, where)]
        snapshot = Snapshot.open(lake, at)
        before, after, both = (Selection(one, snapshot.catalog) for one in typed)
        found = serving.compare(snapshot, before, after, both, words(ignore), threshold)
        return ServingVerdicts.of(found, show, gate)

    if where or ignore or show == "unpaired":
        raise UsageError("Only `compare serving` takes that option.")
    if bool(base_dtype) != bool(to_dtype) or not (to or to_dtype):
        raise UsageError("Give --to TARGET, or both --base-dtype and --to-dtype.")
    snapshot = Snapshot.open(lake, at)
    first, second = (
        kernels.Side(targets.resolve(snapshot, op, _target(given)), dtype)
        for given, dtype in ((base, base_dtype), (to or base, to_dtype))
    )
    return KernelVerdicts.of(
        kernels.compare(snapshot, op, first, second, threshold), show, worst, gate
    )


def _target(given: Pairs) -> str:
    """Of several, the last counts, as it does for any option that is typed twice."""
    if isinstance(given, Mapping) or not words(given):
        raise UsageError(f"{given!r} is no target. Write hardware/framework[/version].")
    return words(given)[-1]
