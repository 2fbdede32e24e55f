"""Timing methods. Two datasets that were timed differently can differ by the harness alone."""


def method_for(dataset_method: str | None, dtype: str | None) -> str | None:
    """The part of a method such as `cuda_graph; fp8_block: eager` that applies to one dtype."""
    if dataset_method is None:
        return None
    method, *exceptions = dataset_method.split("; ")
    by_dtype = {name: how for name, _, how in (part.partition(": ") for part in exceptions)}
    return by_dtype.get(dtype or "", method)
