"""The results of this lake's own sweeps: one growing file for each."""

from perflake.assets.fetch.keeper import Keeper, Place


def fetch(keeper: Keeper) -> None:
    for path in sorted(keeper.lake.sweeps.glob("*/results.jsonl")):
        sweep_id, data = path.parent.name, path.read_bytes()
        if whole_lines := data[: data.rfind(b"\n") + 1]:  # its sweep may be writing the next
            name = f"{sweep_id}.jsonl"
            keeper.add_bytes(
                Place(keeper.request.name, name, f"sweep {sweep_id}", name), whole_lines
            )
