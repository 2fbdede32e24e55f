"""Whole attention blocks, and the kernels of particular models' sparse attention."""

from perflake.warehouse.catalog.op import Op
from perflake.warehouse.catalog.ops.attention import MLA_SHAPE

_OF_MODEL = ("model", "architecture", "gemm_type")
_MODULE = (*_OF_MODEL, *MLA_SHAPE)
_COMPRESSED = (*_MODULE, "compress_ratio")


def _both_phases(prefix: str, what: str, shape: tuple[str, ...]) -> tuple[Op, ...]:
    return tuple(
        Op(
            f"{prefix}_{phase}_module",
            f"The whole {what} block with its projections, {phase} phase.",
            shape,
            axis,
            op_names=(f"{prefix}_{phase}_module_skip_indexer",),
        )
        for phase, axis in (("context", "isl"), ("generation", "step"))
    )


FAMILY = (
    *_both_phases("mla", "multi-head latent attention", _MODULE),
    *_both_phases("dsa", "DeepSeek sparse attention", _MODULE),
    *_both_phases("msa", "MiniMax sparse attention", _MODULE),
    *_both_phases("dsv4_csa", "DeepSeek V4 compressed sparse attention", _COMPRESSED),
    *_both_phases("dsv4_hca", "DeepSeek V4 heavily compressed attention", _COMPRESSED),
    *(
        Op(name, description, _COMPRESSED, axis="isl", optional=optional)
        for name, description, optional in (
            ("dsv4_hca_attn_module", "DeepSeek V4's HCA kernel alone.", ("local_num_heads",)),
            ("dsv4_paged_mqa_logits_module", "DeepSeek V4's indexer scores.", ("local_num_heads",)),
            ("glm5_dsa_attn_module", "GLM-5's sparse attention kernel alone.", ()),
            ("glm5_mqa_logits_module", "GLM-5's indexer scores.", ()),
        )
    ),
    *(
        Op(
            name,
            description,
            ("component", "geometry", "batch_size", "prefix", "x"),
            axis="x",
            optional=(
                "measurement_scope",
                "used_cuda_graph",
                "kv_seed_regime",
                "execution_profile",
            ),
        )
        for name, description in (
            ("dsv41_module", "The components of a DeepSeek V4.1 layer, each timed alone."),
            ("glm53_attention_module", "The whole attention block of GLM-5.3."),
        )
    ),
    Op("dsv4_csa_topk_calib", "DeepSeek V4's top-k selection.", (*_COMPRESSED, "score_mode")),
    Op("glm5_topk_module", "GLM-5's top-k selection.", (*_COMPRESSED, "score_mode")),
    *(
        Op(
            f"wideep_{phase}_mla",
            f"The latent attention block under wide expert parallelism, {phase} phase.",
            MLA_SHAPE,
            axis="batch_size",
            optional=_OF_MODEL,
            op_names=(f"mla_{phase}",),
        )
        for phase in ("context", "generation")
    ),
)
