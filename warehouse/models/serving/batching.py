"""From the time of one prompt and one decode step to what users see under continuous batching.

Each user sends the next request as soon as the last has ended, as benchmarks do. An engine runs a
step at a time, so every prompt delays the others' tokens, and waits behind some of their prompts.
"""

from dataclasses import dataclass

Lines = dict[str, float]


@dataclass(frozen=True)
class Engine:
    """The fitted constants. benchmarks/explain.py fits them, and nothing at run time does."""

    step_ms: float
    """Scheduling and sampling in each step, that the GPU does not hide."""
    per_sequence_ms: float
    """The same for each sequence in the batch."""
    request_ms: float
    """Receiving and tokenising a request, and sending its first token."""
    prompts_ahead: float
    """Others' prompts that share its step or the one before, when arrivals are spread out."""
    lockstep: float
    """The share of users whose requests still arrive together."""


ENGINE = Engine(
    step_ms=0.26, per_sequence_ms=0.018, request_ms=52, prompts_ahead=1.65, lockstep=0.12
)
FITTED_TO = ("vllm", "trtllm", "sglang")
# It runs all waiting prompts before any decode step, which keeps every user in lockstep.
_PROMPTS_FIRST = ("sglang",)


def under_load(
    prefill_ms: float,
    concurrency: int,
    output_tokens: int,
    framework: str,
    engine: Engine = ENGINE,
) -> tuple[Lines, Lines]:
    """What is added to the kernels' time of a prompt to give TTFT, and of a step to give TPOT."""
    others, overhead = concurrency - 1, engine.step_ms + engine.per_sequence_ms * concurrency
    together = 1 if framework in _PROMPTS_FIRST else engine.lockstep
    # Of those that arrive together, half are ahead on average.
    ahead = min(others / 2, together * others / 2 + engine.prompts_ahead)
    first_token = {
        "engine overhead": engine.request_ms + engine.step_ms,
        "waiting for other prompts": ahead * prefill_ms,
    }
    # Each other user sends one prompt during a request. Those that it waited for are behind it.
    later_tokens = {
        "engine overhead": overhead,
        "pauses for other prompts": (others - ahead) * prefill_ms / max(1, output_tokens - 1),
    }
    return first_token, later_tokens
