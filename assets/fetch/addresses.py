"""Addresses without their secrets, as lineage, logs and Dagster show them.

The result also names a source, so it must stay the same when a credential rotates, and differ when
anything else does. A parameter is therefore one of three things: ordinary and shown, a credential
and masked, or unclear and replaced by a digest.
"""

import hashlib
import re
from functools import cache
from urllib.parse import unquote, urlsplit, urlunsplit

MASK = "***"

# These patterns see a parameter's name in lower case, and without separators.
_SUSPECT = re.compile(r"token|key|sig|secret|pass|auth|credential|pwd|jwt")
_ORDINARY = re.compile(
    r"tokens|tokeni[sz]|pertoken|keyword|author(?!i[sz])|design|assign|signal|sigma|passat|passes"
    r"|(sort|partition|primary|group|order)key"
)
_CREDENTIAL = re.compile(
    r"(x|xamz|xgoog)?("
    r"(access|api|auth|oauth|bearer|id|refresh|private|personal|security|session|job|sas|user"
    r"|hf|gh|github|gitlab)?token"
    r"|.*(api|access|secret|private|subscription|auth|app|account|licen[sc]e)key(id)?"
    r"|.*(password|passwd|passphrase|passcode|secret|credentials?)"
    r"|(oauth)?signature|sig|pass|pwd|jwt|auth|authorization)"
)
# What S3, Google Cloud Storage, CloudFront and Azure make anew with each signature.
_SIGNATURE = re.compile(r"(xamz|xgoog)?signature|sig")
_SIGNED_WITH = re.compile(
    r"(xamz|xgoog)(algorithm|credential|date|expires|signedheaders|securitytoken|contentsha256)"
    r"|expires|awsaccesskeyid|googleaccessid|keypairid"
)
_AZURE_SIGNED_WITH = re.compile(r"s(v|s|rt|r|p|t|e|i|ip|pr|dd|es|k(oid|tid|t|e|s|v)|[auc]+o?id)")

_FILE_NAME = re.compile(r"(?i)[\w ./=-]+\.(csv|tsv|txt|md|jsonl?|ya?ml|parquet|xlsx|zip|tar|t?gz)")
_GOOGLE_API_KEY = re.compile(r"AIza[\w-]{35}")


def without_secrets(url: str) -> str:
    """Applying it to its own result changes nothing."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "an invalid address"
    host = parts.netloc.rpartition("@")[2]
    parameters = [parameter.partition("=") for parameter in parts.query.split("&")]
    names = {_plain(name) for name, _, _ in parameters}
    query = "&".join(
        name + equals + (equals and _shown(_plain(name), value, host + parts.path))
        for name, equals, value in parameters
        if not _comes_with_signature(_plain(name), names)
    )
    return urlunsplit(parts._replace(netloc=host, query=query))


def is_signed(url: str) -> bool:
    return any(_SIGNATURE.fullmatch(_plain(name)) for name in re.findall(r"[?&]([^=&]*)=", url))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unquote(name).lower())


def _comes_with_signature(name: str, names: set[str]) -> bool:
    if {"sig", "sv"} <= names and _AZURE_SIGNED_WITH.fullmatch(name):
        return True
    if name == "policy":
        return "keypairid" in names
    return bool(_SIGNED_WITH.fullmatch(name)) and any(map(_SIGNATURE.fullmatch, names))


def _shown(name: str, value: str, place: str) -> str:
    text = unquote(value)
    if re.fullmatch(rf"{re.escape(MASK)}([0-9a-f]{{8}})?", value):
        return value
    is_a_count = name == "pass" and re.fullmatch(r"\d\d?", text)  # as in the second pass
    if (_CREDENTIAL.fullmatch(name) and not is_a_count) or _GOOGLE_API_KEY.fullmatch(text):
        return MASK
    # The value may be an address itself, or go on after a semicolon.
    inner = re.findall(r"[?&;]([^=?&;]*)=", text)
    is_unclear = _SUSPECT.search(_ORDINARY.sub("-", name)) and not _FILE_NAME.fullmatch(text)
    if is_unclear or any(_CREDENTIAL.fullmatch(_plain(one)) for one in inner):
        return MASK + _digest(text, place + name)
    return value


@cache
def _digest(value: str, salt: str) -> str:
    """A password hash, because the value may be a weak secret and a fast hash invites guessing."""
    return hashlib.scrypt(value.encode(), salt=salt.encode(), n=2**14, r=8, p=5, dklen=4).hex()
