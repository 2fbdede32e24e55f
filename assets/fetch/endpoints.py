"""What `bench` has measured on this machine: one file for each point."""

from perflake.assets.fetch.raw_store import Place, RawStore


def fetch(raw_store: RawStore) -> None:
    folder = raw_store.lake.endpoints
    for path in sorted(folder.glob("*/*/*.json")):
        name = path.relative_to(folder).as_posix()
        place = Place(raw_store.request.name, name, f"bench {name.rpartition('/')[0]}", name)
        raw_store.add_bytes(place, path.read_bytes())
