"""Signing a request again. AWS's SigV4 covers the body and the host, which experiments and `--proxy` change."""

import functools
import hashlib
import hmac
import os
import re
from collections.abc import Mapping
from types import ModuleType
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from handoff_trace.record.guard import warn_once

ALGORITHM = "AWS4-HMAC-SHA256"
_SIGNED = re.compile(rf"({ALGORITHM} Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=)")
_BODY_HASH = "x-amz-content-sha256"
# The program's secret keys, by their ids. They are never stored.
_secrets: dict[str, str] = {}


def install(auth: ModuleType) -> None:
    """Anthropic's client, litellm and aiobotocore all sign with botocore's class, and send with another library."""
    add_auth = auth.SigV4Auth.add_auth

    @functools.wraps(add_auth)
    def remembering(signer: Any, request: Any) -> None:
        add_auth(signer, request)
        _secrets[signer.credentials.access_key] = signer.credentials.secret_key

    auth.SigV4Auth.add_auth = remembering


def learn_key(variables: Mapping[str, str]) -> None:
    if secret := variables.get("AWS_SECRET_ACCESS_KEY"):
        _secrets.setdefault(variables.get("AWS_ACCESS_KEY_ID", ""), secret)


def signed_again(url: str, headers: Mapping[str, str], content: bytes, method: str = "POST") -> dict[str, str]:
    """The headers to change, so that the signature holds for this address and content. None if it is not signed."""
    given = {name.lower(): value for name, value in headers.items()}
    if not (signed := _SIGNED.match(str(given.get("authorization")))):
        return {}
    start, key_id, scope, names = signed.groups()
    learn_key(os.environ)
    if key_id not in _secrets:
        warn_once(
            "a request to AWS must be signed again, and will be refused, since its key is not in the environment. "
            'Run `eval "$(aws configure export-credentials --format env)"` first.'
        )
        return {}
    parts, body_hash = urlsplit(url), hashlib.sha256(content).hexdigest()
    changed = {_BODY_HASH: body_hash} if len(given.get(_BODY_HASH, "")) == len(body_hash) else {}
    host = parts.netloc.rpartition("@")[2]
    values = {"host": host, ":authority": host} | given | changed | {"content-length": str(len(content))}
    pairs = (pair.partition("=")[::2] for pair in parts.query.split("&") if pair)
    request = (
        method,
        parts.path if "/s3/" in scope else quote(parts.path or "/", safe="/~"),
        "&".join(map("=".join, sorted([quote(unquote(word), safe="~") for word in pair] for pair in pairs))),
        "".join(f"{name}:{' '.join(values.get(name, '').split())}\n" for name in names.split(";")),
        names,
        values.get(_BODY_HASH, body_hash),
    )
    text = (ALGORITHM, given.get("x-amz-date", ""), scope, hashlib.sha256("\n".join(request).encode()).hexdigest())
    signature = f"AWS4{_secrets[key_id]}".encode()
    for part in (*scope.split("/"), "\n".join(text)):
        signature = hmac.digest(signature, part.encode(), "sha256")
    return changed | {"Authorization": start + signature.hex()}
