"""The results of this lake's own sweeps, one growing file for each, and the providers they ran."""

from perflake.assets.fetch.raw_store import Place, RawStore


def fetch(raw_store: RawStore) -> None:
    lake, source, first_lines = raw_store.lake, raw_store.request.name, bytearray()
    for path in sorted(lake.sweeps.glob("*/results.jsonl")):
        sweep_id, data = path.parent.name, path.read_bytes()
        if whole_lines := data[: data.rfind(b"\n") + 1]:  # its sweep may be writing the next
            name = f"{sweep_id}.jsonl"
            raw_store.add_bytes(Place(source, name, f"sweep {sweep_id}", name), whole_lines)
            first_lines += data.partition(b"\n")[0]
    for path in sorted(lake.providers.glob("*/*.py")):
        if path.parent.name.encode() in first_lines:  # One that never ran is behind no row.
            name = path.relative_to(lake.sweeps).as_posix()
            raw_store.add_bytes(
                Place(source, name, f"provider {path.name}", name), path.read_bytes()
            )
