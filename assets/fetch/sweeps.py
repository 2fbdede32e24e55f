"""The results of this lake's own sweeps: one growing file for each."""

from perflake.assets.fetch.raw_store import Place, RawStore


def fetch(raw_store: RawStore) -> None:
    for path in sorted(raw_store.lake.sweeps.glob("*/results.jsonl")):
        sweep_id, data = path.parent.name, path.read_bytes()
        if whole_lines := data[: data.rfind(b"\n") + 1]:  # its sweep may be writing the next
            name = f"{sweep_id}.jsonl"
            raw_store.add_bytes(
                Place(raw_store.request.name, name, f"sweep {sweep_id}", name), whole_lines
            )
