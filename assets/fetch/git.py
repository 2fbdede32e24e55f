"""Files of a git repository at a ref. They are read from git's objects; nothing is checked out."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from perflake.assets.fetch.fetched import FetchError, TryAgain
from perflake.assets.fetch.raw_store import Place, RawStore, is_clutter, matches
from perflake.assets.fetch.request import without_secrets
from perflake.warehouse import ids
from perflake.warehouse.settings import GitSource
from perflake.warehouse.storage.content import MAX_FILE_BYTES, too_large

_FOR_GOOD = re.compile(
    r"(?i)couldn't find remote ref|not (appear to be )?a git repo|invalid refspec"
)


def fetch(source: GitSource, raw_store: RawStore) -> None:
    url = without_secrets(source.url)
    mirror = raw_store.lake.cache / "git" / ids.digest(source.url)
    mirror.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(mirror.with_suffix(".lock")):
        try:
            commit = _update(source, mirror)
        except FetchError:
            shutil.rmtree(mirror, ignore_errors=True)  # in case it is the mirror that is broken
            raise
        raw_store.fetched.revision = commit
        for entry in _git(source, mirror, "ls-tree", "-rzl", commit).split(b"\0")[:-1]:
            about, _, name = os.fsdecode(entry).partition("\t")
            mode, _, blob, size = about.split()
            if not mode.startswith("100") or is_clutter(name) or not matches(name, source.globs):
                continue  # links and submodules have other modes
            place = Place(raw_store.request.name, name, f"{url}@{commit}: {name}", name)
            if int(size) > MAX_FILE_BYTES:
                raw_store.refuse(place, str(too_large()))
            else:
                raw_store.add_bytes(place, _git(source, mirror, "cat-file", "blob", blob))


def _update(source: GitSource, mirror: Path) -> str:
    """Fetch the ref, and return its commit."""
    mirror.mkdir(exist_ok=True)
    _git(source, mirror, "init", "--quiet", "--bare")
    try:
        # Into a ref of our own: FETCH_HEAD would keep the address, with any password in it.
        fetch = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head")
        _git(source, mirror, *fetch, "--depth=1", "--", source.url, f"+{source.ref}:refs/wanted")
        wanted = "refs/wanted"
    except FetchError as error:
        is_commit = re.fullmatch(r"[0-9a-f]{7,64}", source.ref)
        if not is_commit and "shallow" not in str(error):
            raise
        # Some servers give neither shallow history nor a commit by its hash.
        everything = ("+HEAD:refs/wanted", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        _git(source, mirror, *fetch, "--", source.url, *everything)
        wanted = "refs/wanted" if source.ref == "HEAD" else source.ref
    found = _git(
        source, mirror, "rev-parse", "--verify", "--end-of-options", f"{wanted}^{{commit}}"
    )
    return found.decode().strip()


def _git(source: GitSource, mirror: Path, *arguments: str) -> bytes:
    command = ["git", f"--git-dir={mirror}", "-c", "protocol.ext.allow=never", *arguments]
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            stdin=subprocess.DEVNULL,
            timeout=source.timeout_s,
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},
        )
    except FileNotFoundError:
        raise FetchError("git is not installed.") from None
    except subprocess.TimeoutExpired:
        raise TryAgain(f"git {arguments[0]} timed out after {source.timeout_s:g} s.") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        said = re.sub(r"\w+://[^\s']+", lambda found: without_secrets(found[0]), said)
        kind = FetchError if _FOR_GOOD.search(said) else TryAgain
        raise kind(f"git {arguments[0]} of {source.ref} failed: {said}")
    return done.stdout
