"""Signing a request again after an experiment has changed it. AWS's SigV4 covers the body."""

import functools
import re
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

_SIGNED = re.compile(r"AWS4-HMAC-SHA256 Credential=([^,]+), ?SignedHeaders=([^,]+)")
# By the key's id, day, region and service: the program's own signer, which holds its credentials.
_signers: dict[str, Any] = {}


def install(auth: ModuleType) -> None:
    """Anthropic's client, litellm and aiobotocore all sign with botocore's class, and send with another library."""
    add_auth = auth.SigV4Auth.add_auth

    @functools.wraps(add_auth)
    def remembering(signer: Any, request: Any) -> None:
        add_auth(signer, request)
        if signed := _SIGNED.match(request.headers.get("Authorization", "")):
            _signers[signed[1]] = signer

    auth.SigV4Auth.add_auth = remembering


def signed_again(url: str, headers: Mapping[str, str], content: bytes) -> dict[str, str]:
    """The headers to change, so that the signature holds for the new content. None if the request is not signed."""
    given = {name.lower(): value for name, value in headers.items()} | {"content-length": str(len(content))}
    if not (signed := _SIGNED.match(str(given.get("authorization")))) or signed[1] not in _signers:
        return {}
    kept = {name: given[name] for name in signed[2].split(";") if name in given}
    request = sys.modules["botocore.awsrequest"].AWSRequest("POST", url, kept, content)
    _signers[signed[1]].add_auth(request)
    return {name: value for name, value in request.headers.items() if given.get(name.lower()) != value}
