"""Times aiconfigurator's GEMM estimates. estimator.py runs this in the peer's own environment."""

import json
import logging
import sys
import time

from aiconfigurator_core.sdk import common, engine, operations, perf_database

logging.disable(logging.CRITICAL)
database = perf_database.get_database("h200_sxm", "vllm", "0.24.0")
handle = engine.EngineHandle.for_database(database)


def ask(m: int, n: int, k: int) -> None:
    call = operations.GEMM("gemm", 1.0, n, k, common.GEMMQuantMode.bfloat16)
    handle.evaluate_ops_json(engine.build_ops_json([call]), is_context=True, batch_size=1, s=1, x=m)


shapes, seconds = json.load(sys.stdin), []
for _ in range(5):
    start = time.perf_counter()
    for shape in shapes:
        ask(*shape)
    seconds.append(time.perf_counter() - start)
print(sorted(seconds)[2])
