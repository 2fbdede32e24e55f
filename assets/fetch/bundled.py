"""The sources that ship inside the package."""

import gzip
import tomllib
from importlib.resources import files

from perflake.assets.fetch.keeper import Keeper, Place


def fetch(keeper: Keeper) -> None:
    folder = files("perflake.assets") / "bundled"
    for name, about in tomllib.loads((folder / "credits.toml").read_text("utf-8")).items():
        packed = folder / f"{name}.gz"
        # Unpacked first, so that lineage has the hash of the file that upstream published.
        data = (
            gzip.decompress(packed.read_bytes())
            if packed.is_file()
            else (folder / name).read_bytes()
        )
        keeper.add_bytes(Place(keeper.request.name, name, path=name, **about), data)
