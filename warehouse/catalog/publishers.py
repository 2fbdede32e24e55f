"""The publishers whose data `perflake ingest public` brings: where it is, and on what terms.

How their files are found is in assets/fetch/public.py, and how they are read in assets/read.
"""

from dataclasses import dataclass

_GITHUB = "https://raw.githubusercontent.com"

VANISHED = ".vanished-"
"""It follows a feed's name in that of a file with rows that have left the feed."""


@dataclass(frozen=True)
class Publisher:
    name: str
    credit: str
    licence: str | None
    """None if the publisher states none."""
    url: str = ""
    schedule: str = ""
    layouts: tuple[str, ...] = ()
    """For each form of its files, the fields that the reader relies on, separated by spaces."""
    parts: tuple[str, ...] = ()
    """The models, tasks or clouds that it has a file for, where it does not list them itself."""
    keeps_old_files: bool = True
    """Whether a file that it no longer serves still holds. A price list does not."""

    def fields(self, layout: int = 0) -> set[str]:
        return set(self.layouts[layout].split())


INFERENCEX = Publisher(
    "inferencex",
    "SemiAnalysis InferenceX",
    "Apache-2.0",
    "https://inferencex.semianalysis.com/api/v1",
    "0 6 * * *",
    layouts=(
        """hardware framework model precision spec_method disagg is_multinode decode_tp decode_ep
        num_prefill_gpu num_decode_gpu isl osl conc date metrics tput_per_gpu median_ttft""",
    ),
    parts=(
        "DeepSeek-R1-0528",
        "DeepSeek-V4-Pro",
        "GLM-5",
        "GLM-5.2",
        "Kimi-K2.5",
        "Kimi-K3",
        "Llama-3.3-70B-Instruct-FP8",
        "MiniMax-M2.5",
        "MiniMax-M3",
        "Qwen-3.5-397B-A17B",
        "gpt-oss-120b",
    ),
)

MLPERF = Publisher(
    "mlperf",
    "MLCommons, MLPerf Inference. MLPerf is a trademark of MLCommons",
    None,
    f"{_GITHUB}/mlcommons",
    "10 6 * * 1",
    layouts=(
        """Submitter Category System Model UsedModel Scenario Nodes Accelerator a#
        Performance_Result Performance_Units""",
        """Organization Division Model MlperfModel Scenario number_of_nodes accelerator_model_name
        accelerators_per_node Result Units""",
    ),
)

TOKATLAS = Publisher(
    "tokatlas",
    "Token Atlas, and the source_url of each row",
    None,
    "https://tokatlas.github.io/data/records.csv",
    "20 6 * * *",
    layouts=(
        "id model quant hardware backend ctx batch tps pp_tps ttft_s provenance source_url notes",
    ),
)

MLENERGY = Publisher(
    "mlenergy",
    "The ML.ENERGY Benchmark (Chung et al., NeurIPS 2025)",
    None,
    "https://ml.energy/leaderboard/data",
    "30 6 * * 1",
    layouts=(
        """task configurations model_id gpu_model num_gpus weight_precision max_num_seqs
        output_throughput_tokens_per_sec avg_power_watts energy_per_token_joules""",
    ),
    parts=("gpqa", "image-chat", "lm-arena-chat", "sourcegraph-fim", "video-chat"),
)

SKYPILOT = Publisher(
    "skypilot",
    "SkyPilot catalog",
    None,
    f"{_GITHUB}/skypilot-org/skypilot-catalog/master/catalogs/v8",
    "40 6 * * *",
    layouts=("InstanceType AcceleratorName AcceleratorCount Region Price",),
    parts=(
        "aws",
        "azure",
        "gcp",
        "jarvislabs",
        "lambda",
        "nebius",
        "oci",
        "runpod",
        "vast",
        "verda",
    ),
    keeps_old_files=False,
)

ARGONNE = Publisher(
    "argonne",
    "LLM-Inference-Bench, (c) 2024 UChicago Argonne, LLC",
    "BSD-3-Clause",
    f"{_GITHUB}/argonne-lcf/LLM-Inference-Bench/main/Plots/All_results.csv",
    "50 6 1 * *",
    layouts=(
        """Hardware Num_of_Hardware Framework Model Input_Output_Length Batch_Size Latency
        Throughput""",
    ),
)

NVIDIA = Publisher("aisimulate", "NVIDIA, aiconfigurator", "Apache-2.0")
"""Its data comes in a Python package, and so from no address of its own."""

ON_THE_WEB = {one.name: one for one in (INFERENCEX, MLPERF, TOKATLAS, MLENERGY, SKYPILOT, ARGONNE)}
CREDITS = frozenset(one.credit for one in (*ON_THE_WEB.values(), NVIDIA))
