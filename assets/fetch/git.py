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
_NOT_OFFERED = re.compile(r"shallow|unadvertised object|not our ref")
_REMOTE = "source"
_NO_BLOBS = "--filter=blob:none"


def fetch(source: GitSource, raw_store: RawStore) -> None:
    url = without_secrets(source.url)
    folder = raw_store.lake.cache / "git" / ids.digest(url)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        try:
            mirror, commit, blobs = _mirrored(source, folder)
        except FetchError:
            shutil.rmtree(folder, ignore_errors=True)  # in case it is the mirror that is broken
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


def _mirrored(source: GitSource, folder: Path) -> tuple[Path, str, dict[str, str]]:
    """A mirror that has all the wanted files, the ref's commit, and each such file's blob."""
    try:
        return _newest(source, folder / "newest")
    except FetchError as error:
        is_commit = re.fullmatch(r"[0-9a-f]{7,64}", source.ref)
        if not (is_commit or _NOT_OFFERED.search(str(error))):
            raise
    # It needs a mirror that has never had a filter. In one that has, git calls itself without end
    # when the server is a plain web server.
    return _whole(source, folder / "whole")


def _newest(source: GitSource, mirror: Path) -> tuple[Path, str, dict[str, str]]:
    """One commit, and then its wanted blobs. A server that allows no filter sends all at once."""
    _create(source, mirror)
    options = ["--depth=1", *[_NO_BLOBS] * bool(source.globs)]
    _fetch(source, mirror, options, f"+{source.ref}:refs/wanted")
    commit = _commit(source, mirror, "refs/wanted")
    blobs = _wanted(source, mirror, commit)
    listed = _git(source, mirror, "rev-list", "--objects", "--missing=print", f"{commit}^{{tree}}")
    absent = {blob.decode() for blob in re.findall(rb"(?m)^\?(\w+)$", listed)}
    if needed := absent & {*blobs.values()}:
        _fetch(source, mirror, [_NO_BLOBS, "--stdin"], lines=needed)
    return mirror, commit, blobs


def _whole(source: GitSource, mirror: Path) -> tuple[Path, str, dict[str, str]]:
    """For a server that gives no shallow history, or no object by its hash."""
    _create(source, mirror)
    everything = ("+HEAD:refs/wanted", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
    _fetch(source, mirror, [], *everything)
    commit = _commit(source, mirror, "refs/wanted" if source.ref == "HEAD" else source.ref)
    return mirror, commit, _wanted(source, mirror, commit)


def _create(source: GitSource, mirror: Path) -> None:
    mirror.mkdir(parents=True, exist_ok=True)
    _git(source, mirror, "init", "--quiet", "--bare")


def _commit(source: GitSource, mirror: Path, ref: str) -> str:
    found = _git(source, mirror, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    return found.decode().strip()


def _wanted(source: GitSource, mirror: Path, commit: str) -> dict[str, str]:
    blobs = {}
    for entry in _git(source, mirror, "ls-tree", "-rz", commit).split(b"\0")[:-1]:
        about, _, name = os.fsdecode(entry).partition("\t")
        mode, _, blob = about.split()
        is_file = mode.startswith("100")  # links and submodules have other modes
        if is_file and not is_clutter(name) and matches(name, source.globs):
            blobs[name] = blob
    return blobs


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
