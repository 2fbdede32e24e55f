"""Every column of a kernel table, under its upstream name. Ops pick theirs from here."""

from perflake.warehouse.catalog.relation import Column, boolean, integer, real, text

# This is larger than any real dimension, and small enough that no cost formula overflows.
LARGEST_SIZE = 2**40


def _size(name: str, description: str, minimum: int = 1, at_most: str | None = None) -> Column:
    return integer(name, description, minimum=minimum, at_most=at_most)


_DTYPES = (
    text("gemm_dtype", "Number format of the matrix multiply."),
    text("attn_dtype", "Number format of the attention arithmetic."),
    text("kv_cache_dtype", "Number format of the KV cache."),
    text("mla_dtype", "Number format of the attention arithmetic."),
    text("gemm_type", "Number format of the module's projections."),
    text("bmm_dtype", "Number format of the batched multiply."),
    text("moe_dtype", "Number format of the experts."),
    text("kernel_dtype", "Number format inside the fused kernel."),
    text("quant_dtype", "Number format that is quantised to."),
    text("quant_type", "Number format of the weights."),
    text("nccl_dtype", "Number format of the message."),
    text("allreduce_dtype", "Number format of the message."),
    text("comm_dtype", "Number format of the tokens on the wire."),
)

_SHAPES = (
    _size("m", "Rows of the activation matrix: tokens.", minimum=0),
    _size("n", "Output features."),
    _size("k", "Input features: the dimension that is summed over."),
    _size("batch_size", "Sequences in the batch."),
    _size("isl", "New tokens per sequence."),
    _size("step", "Tokens per sequence that are already in the KV cache.", minimum=0),
    _size("seq_len", "Tokens per sequence."),
    _size("num_heads", "Query heads."),
    _size("local_num_heads", "Query heads on this GPU."),
    _size("num_key_value_heads", "Key and value heads.", at_most="num_heads"),
    _size("head_dim", "Features per head."),
    _size("beam_width", "Beams per sequence."),
    _size("window_size", "Tokens in the sliding window; 0 for full attention.", minimum=0),
    _size("tp_size", "Tensor-parallel GPUs."),
    _size("compress_ratio", "Tokens per compressed KV entry.", minimum=0),
    _size("num_tokens", "Tokens in the batch."),
    _size("num_token", "Tokens in the batch."),
    _size("dp_num_tokens", "Tokens per data-parallel rank."),
    _size("rank0_num_tokens", "Tokens routed to the timed rank."),
    _size("global_num_tokens", "Tokens on all ranks together."),
    _size("num_max_tokens_per_rank", "Tokens that a rank's buffer was asked to hold."),
    _size("effective_num_max_tokens_per_rank", "Tokens that a rank's buffer holds."),
    _size("hidden_size", "Features per token."),
    _size("inter_size", "Intermediate features of one expert, before tensor parallelism."),
    _size("intermediate_size", "Intermediate features of the MLP."),
    _size("topk", "Experts chosen per token.", at_most="num_experts"),
    _size("num_topk", "Experts chosen per token.", at_most="num_experts"),
    _size("num_experts", "Routed experts on all GPUs together."),
    _size("num_fused_shared_experts", "Shared experts inside the kernel.", minimum=0),
    _size("num_slots", "Expert slots, replicas included."),
    _size("moe_tp_size", "GPUs that split each expert."),
    _size("moe_ep_size", "GPUs that share out the experts."),
    _size("ep_size", "GPUs that share out the experts."),
    _size("node_num", "Nodes that take part."),
    _size("num_gpus", "GPUs that take part."),
    _size("message_size", "Elements in the message, not bytes.", minimum=0),
    _size("sms", "Multiprocessors given to communication.", minimum=0),
    _size("dispatch_sms", "Multiprocessors given to dispatch.", minimum=0),
    _size("combine_sms", "Multiprocessors given to combine.", minimum=0),
    _size("d_model", "Features per token."),
    _size("d_state", "Features of the recurrent state."),
    _size("d_conv", "Width of the short convolution."),
    _size("nheads", "State-space heads."),
    _size("n_groups", "State-space groups."),
    _size("chunk_size", "Tokens per scan chunk."),
    _size("num_k_heads", "Key heads."),
    _size("num_v_heads", "Value heads."),
    _size("head_k_dim", "Features per key head."),
    _size("head_v_dim", "Features per value head."),
    _size("num_sites", "Hyper-connection sites per layer."),
    _size("hc_mult", "Residual streams of the hyper-connection."),
    _size("sinkhorn_iters", "Sinkhorn iterations."),
    _size("prefix", "Tokens per sequence that are cached before the timed ones.", minimum=0),
    _size("x", "The size that upstream varies: tokens, or the context of a decode step."),
    text("component", "The part of the model's layer that was timed."),
    text("geometry", "The component's dimensions and formats, as JSON."),
    text("measurement_scope", "What the time includes, such as local_compute."),
    text("kv_seed_regime", "How the KV cache was filled before the timing."),
    text("execution_profile", "Which of upstream's ways to run the model was timed."),
    real("routed_scaling_factor", "Factor on the routed experts' output."),
    text("distribution", "How tokens are spread over experts."),
    text("model", "The model whose dimensions the module has."),
    text("model_name", "The model whose dimensions the kernel has."),
    text("architecture", "The model's architecture class."),
    text("phase", "The phase that was timed, such as context, generation or dispatch."),
    text("score_mode", "The pattern of scores that top-k was given."),
    text("moe_kernel", "The expert kernel's implementation."),
    text("simulation_mode", "How routing between ranks was simulated."),
    text("backend", "The framework and its launch mode, graph or eager."),
    text("implementation", "The all-reduce implementation or strategy."),
    text("comm_backend", "The communication library and its mode."),
    text("source_policy", "How tokens are assigned to source ranks."),
    text("pre_dispatch", "The implementation of the step before dispatch."),
    text("buffer_policy", "How communication buffers are reused."),
    boolean("includes_routed_scale", "Whether scaling the routed output was timed."),
    boolean("includes_gate_topk", "Whether choosing the experts was timed."),
    boolean("includes_buffer_init", "Whether setting up buffers was timed."),
    boolean("used_cuda_graph", "Whether the kernel was replayed from a CUDA graph."),
)

# They describe a measurement, and are no part of its shape. A table of any op may have them.
_MEASURES = (
    real("power", "Power draw while the kernel ran.", "W", minimum=0),
    real("power_limit", "The device's power limit.", "W", minimum=0),
    real("avg_ms", "Mean time.", "ms", minimum=0),
    real("transmit_us", "Time to move the tokens.", "us", minimum=0),
    real("notify_us", "Time to exchange the layout.", "us", minimum=0),
    real("dispatch_transmit_us", "Time to send tokens to their experts.", "us", minimum=0),
    real("dispatch_notify_us", "Time to exchange the layout before dispatch.", "us", minimum=0),
    real("combine_transmit_us", "Time to send results back.", "us", minimum=0),
    real("combine_notify_us", "Time to exchange the layout before combine.", "us", minimum=0),
    real("dispatch_avg_t_us", "Mean time of dispatch.", "us", minimum=0),
    real("combine_avg_t_us", "Mean time of combine.", "us", minimum=0),
    real("dispatch_bandwidth_gbps", "Rate of dispatch.", "GB/s", minimum=0),
    real("combine_bandwidth_gbps", "Rate of combine.", "GB/s", minimum=0),
    integer("sample_count", "Timings that the latency sums up.", minimum=0),
    boolean("default_eligible", "Whether upstream's estimator uses the row by default."),
    text("wire_dtype", "The number format that was sent, where nccl_dtype gives only its width."),
    text("source_sha256", "Hash of the engine's source."),
    text("config_sha256", "Hash of the model's configuration."),
    text("runtime_digest", "Digest of the container image."),
)

KERNEL_COLUMNS = {column.name: column for column in (*_DTYPES, *_SHAPES, *_MEASURES)}
DTYPE_COLUMNS = frozenset(column.name for column in _DTYPES)
MEASURE_COLUMNS = frozenset(column.name for column in _MEASURES)
DATE_COLUMNS = ("measured_on", "measured_at", "collected_at", "date", "timestamp")
"""A table's own columns that say when a row was timed, and not what was."""
POWER_COLUMNS = ("power", "power_limit")
IMPLEMENTATION_COLUMNS = frozenset(("kernel_source", "backend", "implementation"))
"""They say how a shape was run, not which shape it is."""
WHEN_ABSENT = {"window_size": 0, "step": 0, "beam_width": 1}
"""What a table means by not having the column. It stays NULL; comparisons fill it in."""
