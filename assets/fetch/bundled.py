"""The sources that ship inside the package."""

import gzip
import tomllib
from importlib.resources import files

from perflake.assets.fetch.raw_store import Place, RawStore


def fetch(raw_store: RawStore) -> None:
    folder = files("perflake.assets") / "bundled"
    for name, about in tomllib.loads((folder / "credits.toml").read_text("utf-8")).items():
        packed = folder / f"{name}.gz"
        # Unpacked first, so that lineage has the hash of the file that upstream published.
        data = (
            gzip.decompress(packed.read_bytes())
            if packed.is_file()
            else (folder / name).read_bytes()
        )
        raw_store.add_bytes(Place(raw_store.request.name, name, path=name, **about), data)
