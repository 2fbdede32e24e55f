"""Files of a git repository at a ref. They are read from git's objects; nothing is checked out."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from filelock import FileLock

from perflake.assets.fetch.addresses import without_secrets
from perflake.assets.fetch.fetched import FetchError, TryAgain
from perflake.assets.fetch.raw_store import Place, RawStore, is_clutter, matches
from perflake.warehouse import ids
from perflake.warehouse.settings import GitSource
from perflake.warehouse.storage.content import MAX_FILE_BYTES, too_large

_FOR_GOOD = re.compile(
    r"(?i)couldn't find remote ref|not (appear to be )?a git repo|invalid refspec"
)
_NOT_BY_HASH = re.compile(r"unadvertised object|not our ref")
_REMOTE = "source"
_NO_BLOBS = "--filter=blob:none"


def fetch(source: GitSource, raw_store: RawStore) -> None:
    url = without_secrets(source.url)
    mirror = raw_store.lake.cache / "git" / ids.digest(url)
    mirror.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(mirror.with_suffix(".lock")):
        try:
            commit, blobs = _mirrored(source, mirror)
        except FetchError:
            shutil.rmtree(mirror, ignore_errors=True)  # in case it is the mirror that is broken
            raise
        raw_store.fetched.revision = commit
        sizes = _git(
            source, mirror, "cat-file", "--batch-check=%(objectsize)", lines=blobs.values()
        )
        for (name, blob), size in zip(blobs.items(), sizes.split(), strict=True):
            place = Place(raw_store.request.name, name, f"{url}@{commit}: {name}", name)
            if int(size) > MAX_FILE_BYTES:
                raw_store.refuse(place, str(too_large()))
            else:
                raw_store.add_bytes(place, _git(source, mirror, "cat-file", "blob", blob))


def _mirrored(source: GitSource, mirror: Path) -> tuple[str, dict[str, str]]:
    """The ref's commit, and the blob of each wanted file, all of which are then in the mirror."""
    # A server that allows no filter ignores it, and sends every blob.
    commit = _update(source, mirror, *[_NO_BLOBS] * bool(source.globs))
    blobs = _wanted(source, mirror, commit)
    listed = _git(source, mirror, "rev-list", "--objects", "--missing=print", f"{commit}^{{tree}}")
    absent = {blob.decode() for blob in re.findall(rb"(?m)^\?(\w+)$", listed)}
    if needed := absent & {*blobs.values()}:
        try:
            _fetch(source, mirror, [_NO_BLOBS, "--stdin"], lines=needed)
        except FetchError as error:
            if not _NOT_BY_HASH.search(str(error)):
                raise
            shutil.rmtree(mirror)
            commit = _update(source, mirror)
            blobs = _wanted(source, mirror, commit)
    return commit, blobs


def _wanted(source: GitSource, mirror: Path, commit: str) -> dict[str, str]:
    blobs = {}
    for entry in _git(source, mirror, "ls-tree", "-rz", commit).split(b"\0")[:-1]:
        about, _, name = os.fsdecode(entry).partition("\t")
        mode, _, blob = about.split()
        is_file = mode.startswith("100")  # links and submodules have other modes
        if is_file and not is_clutter(name) and matches(name, source.globs):
            blobs[name] = blob
    return blobs


def _update(source: GitSource, mirror: Path, *options: str) -> str:
    """Fetch the ref, and return its commit."""
    mirror.mkdir(exist_ok=True)
    _git(source, mirror, "init", "--quiet", "--bare")
    try:
        _fetch(source, mirror, [*options, "--depth=1"], f"+{source.ref}:refs/wanted")
        wanted = "refs/wanted"
    except FetchError as error:
        is_commit = re.fullmatch(r"[0-9a-f]{7,64}", source.ref)
        if not is_commit and "shallow" not in str(error):
            raise
        # Some servers give neither shallow history nor a commit by its hash.
        everything = ("+HEAD:refs/wanted", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        _fetch(source, mirror, options, *everything)
        wanted = "refs/wanted" if source.ref == "HEAD" else source.ref
    found = _git(
        source, mirror, "rev-parse", "--verify", "--end-of-options", f"{wanted}^{{commit}}"
    )
    return found.decode().strip()


def _fetch(
    source: GitSource, mirror: Path, options: Sequence[str], *refs: str, lines: Iterable[str] = ()
) -> None:
    """The address may hold a password, so neither FETCH_HEAD nor the mirror's config gets it."""
    config = [f"remote.{_REMOTE}.url={source.url}"]
    if lines:  # having a commit would otherwise tell the server that we have its blobs
        config.append("fetch.negotiationAlgorithm=noop")
    arguments = ("--quiet", "--no-tags", "--no-write-fetch-head", *options, "--", _REMOTE, *refs)
    _git(source, mirror, "fetch", *arguments, config=config, lines=lines)


def _git(
    source: GitSource,
    mirror: Path,
    *arguments: str,
    config: Sequence[str] = ("protocol.allow=never",),  # git would fetch absent blobs one by one
    lines: Iterable[str] = (),
) -> bytes:
    options = (word for one in ("protocol.ext.allow=never", *config) for word in ("-c", one))
    command = ["git", f"--git-dir={mirror}", *options, *arguments]
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            input="".join(f"{line}\n" for line in lines).encode(),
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
