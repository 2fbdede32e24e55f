"""Linear attention and state-space layers."""

from perflake.warehouse.catalog.op import Op

_RECURRENT = ("model_name", "phase", "batch_size", "seq_len", "num_tokens", "d_model", "d_conv")
_DELTA_RULE = (*_RECURRENT, "num_k_heads", "head_k_dim", "num_v_heads", "head_v_dim")

FAMILY = tuple(
    Op(
        name,
        description,
        shape,
        axis="batch_size",
        tied_to_axis=("num_tokens",),
        kernels_are_stages=True,
    )
    for name, description, shape in (
        ("gdn", "Gated DeltaNet linear attention.", _DELTA_RULE),
        ("kda", "Kimi delta attention.", _DELTA_RULE),
        (
            "mamba2",
            "The Mamba-2 state-space layer.",
            (*_RECURRENT, "d_state", "nheads", "head_dim", "n_groups", "chunk_size"),
        ),
    )
)
