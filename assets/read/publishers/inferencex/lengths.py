"""InferenceX names a workload by its longest requests, and draws lengths from 80% of that up."""

from perflake.warehouse.catalog.setup import Setup

_MEAN_SHARE = 0.9


def drawn_up_to(isl: int | None, osl: int | None) -> Setup:
    return Setup(
        input_tokens=isl and round(_MEAN_SHARE * isl),
        output_tokens=osl and round(_MEAN_SHARE * osl),
        settings={"input_limit": isl, "output_limit": osl},
    )
