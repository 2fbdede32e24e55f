"""How a run of `silicon_sample.csv` was spread over its GPUs.

The file gives the sizes that aiconfigurator's model would be asked with. For InferenceX's runs,
some were made by multiplying tensor and expert parallelism, which share the same GPUs.
"""

import re
from dataclasses import dataclass, replace

from perflake.assets.read.tools.record import Fields, count
from perflake.warehouse.catalog.setup import Setup

_NODE = 8


@dataclass(frozen=True)
class _Worker:
    tp: int
    pp: int
    attention_dp: int
    moe_tp: int
    moe_ep: int

    @classmethod
    def of(cls, fields: Fields, pool: str = "") -> "_Worker":
        return cls(*(count(fields.get(f"{pool}{kind}_size")) or 1 for kind in cls.__annotations__))

    @property
    def gpus(self) -> int:
        return self.tp * self.pp * self.attention_dp

    @property
    def setup(self) -> Setup:
        """Under data-parallel attention, engines count all of its ranks as tensor parallelism."""
        return Setup(
            tensor_parallel=self.tp * self.attention_dp,
            expert_parallel=self.moe_ep,
            pipeline_parallel=self.pp if self.pp > 1 else None,
            attention_dp=self.attention_dp > 1,
        )


def layout(fields: Fields, concurrency: int | None, is_inferencex: bool) -> Setup:
    if fields.get("mode") == "disagg":
        return _of_pools(fields) | Setup(disaggregated=True)
    if not count(fields.get("tp_size")):
        return Setup(disaggregated=False)
    worker = _Worker.of(fields)
    if is_inferencex:
        return _unmultiplied(worker)
    # A batch that falls short of the concurrency means more workers, or ranks, than are listed.
    batch = (count(fields.get("batch_size")) or 1) * worker.attention_dp
    experts_fit = sorted((worker.moe_tp, worker.moe_ep)) in ([1, 1], [1, worker.gpus])
    if concurrency == batch and experts_fit:
        return worker.setup | Setup(disaggregated=False, gpu_count=worker.gpus)
    return Setup.of({"disaggregated": False, "gpu_count": None, "settings": _stated(fields, "")})


def _unmultiplied(worker: _Worker) -> Setup:
    if worker.moe_tp > 1 and worker.moe_ep > 1:
        split = replace(worker, tp=worker.moe_tp, attention_dp=1).setup
        setup = split | Setup(attention_dp=worker.attention_dp > 1)
    elif worker.tp > 1 and worker.attention_dp > 1:  # Here the experts' size became the ranks'.
        setup = Setup(tensor_parallel=worker.tp, expert_parallel=worker.attention_dp)
    elif worker.gpus > _NODE and worker.moe_ep == 1:
        return Setup(gpu_count=worker.gpus)  # An early rack's total, whose layout is not given.
    else:
        setup = worker.setup
    return setup | Setup(disaggregated=False, gpu_count=(setup.tensor_parallel or 1) * worker.pp)


def _of_pools(fields: Fields) -> Setup:
    """The typed sizes are those of the decode workers."""
    workers = {pool: _Worker.of(fields, pool) for pool in ("prefill_", "decode_")}
    prefill, decode = (
        (count(fields.get(f"{pool}num_workers")) or 0) * worker.gpus
        for pool, worker in workers.items()
    )
    if not (prefill and decode):
        return Setup.of({"gpu_count": None, "settings": _stated(fields, "")})
    others = _stated(fields, "prefill_|decode_num")
    pools = Setup(prefill_gpus=prefill, decode_gpus=decode, gpu_count=prefill + decode)
    return workers["decode_"].setup | pools | Setup(settings=others)


def _stated(fields: Fields, prefix: str) -> Fields:
    """A size that has no field, or that cannot be trusted, still tells set-ups apart."""
    sizes = (key for key in fields if re.fullmatch(rf"(?={prefix}).*([tpde]p_size|workers)", key))
    return {key: size for key in sizes if (size := count(fields[key]) or 1) > 1}
