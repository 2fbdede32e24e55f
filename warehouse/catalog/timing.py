"""How upstream timed its kernels, where that is known. Its tables do not say.

Upstream has changed methods under unchanged labels, so a "regression" can be the harness.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    op: str
    framework: str
    framework_version: str
    method: str
    exceptions: tuple[tuple[str, str], ...] = ()
    """(dtype, method) for the dtypes that were timed another way."""


_KNOWN = (
    Timing("gemm", "vllm", "0.12.0", "cuda_graph"),
    Timing("gemm", "vllm", "0.24.0", "cuda_graph", (("fp8_block", "eager"),)),
    Timing("context_attention", "sglang", "0.5.6.post2", "cuda_graph"),
)


def known_method(op: str, framework: str | None, version: str | None) -> str | None:
    """A dataset's timing method, such as `cuda_graph` or `cuda_graph; fp8_block: eager`."""
    for known in _KNOWN:
        if (known.op, known.framework, known.framework_version) == (op, framework, version):
            return "; ".join([known.method, *(f"{d}: {how}" for d, how in known.exceptions)])
    return None


def method_for(dataset_method: str | None, dtype: str | None) -> str | None:
    """The part of a dataset's timing method that applies to one dtype."""
    if dataset_method is None:
        return None
    method, *exceptions = dataset_method.split("; ")
    by_dtype = {name: how for name, _, how in (part.partition(": ") for part in exceptions)}
    return by_dtype.get(dtype or "", method)
