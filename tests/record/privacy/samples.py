"""Made-up secrets, and the places in which programs put them."""

import json
import re
import string

from handoff_trace.record.privacy.spans import SpanMasker
from handoff_trace.record.snapshot import payload_attributes
from handoff_trace.record.splitting import Splitter
from handoff_trace.spans.keys import OUTPUT
from handoff_trace.spans.pieces import ADDRESS
from handoff_trace.spans.span import Span

SURE_NAMES = [
    "password",
    "DB_PASSWORD",
    "adminPassword",
    "passwd",
    "passphrase",
    "api_key",
    "OPENAI_API_KEY",
    "X-Api-Key",
    "apiKey",
    "secret_key",
    "AWS_SECRET_ACCESS_KEY",
    "private_key",
    "client_secret",
    "access_token",
    "refreshToken",
]
OTHER_NAMES = ["token", "GITHUB_TOKEN", "secret", "JWT_SECRET", "Authorization", "cookie"]
ALPHABETS = {
    "hex": "0123456789abcdef",
    "letters and digits": string.ascii_letters + string.digits,
    "base64": string.ascii_letters + string.digits + "+/",
    "punctuation": string.ascii_letters + string.digits + "!#$%&()*+,-./:;?@[]^_{|}~",
}
# NAME and SECRET stand for a name and a secret.
TEXTS = (
    "NAME=SECRET",
    "export NAME='SECRET'",
    "NAME = SECRET",
    "NAME: SECRET",
    "  - NAME: 'SECRET'",
    'NAME: str = "SECRET"',
    'NAME: Optional[str] = "SECRET"',
    'const NAME: string = "SECRET";',
    'NAME := "SECRET"',
    "'NAME' => 'SECRET',",
    'connect(host="db", NAME="SECRET")',
    'NAME=SecretStr("SECRET")',
    'os.environ["NAME"] = "SECRET"',
    'os.getenv("NAME", "SECRET")',
    'if NAME == "SECRET":',
    "**NAME:** SECRET",
    "**NAME**: `SECRET`",
    "| NAME | SECRET |",
    "The NAME is SECRET",
    "<NAME>SECRET</NAME>",
    "mysql --NAME SECRET --verbose",
    "mysql --NAME=SECRET",
    "Command ['mysql', '--NAME', 'SECRET'] returned 1",
    "[(b'NAME', b'SECRET')]",
    "{'name': 'NAME', 'value': 'SECRET'}",
    "- name: NAME\n  value: SECRET",
    "{'NAME': {'prod': 'SECRET'}}",
    "NAME:\n  prod: SECRET",
    "https://example.com/v1?NAME=SECRET&page=2",
    "Server=db;NAME=SECRET;Timeout=30",
    "postgres://app:SECRET@db:5432/orders",
    "redis://:SECRET@cache",
    "smtp://me@example.com:SECRET@mail.example.com",
    "curl -u admin:SECRET https://example.com",
)
STRUCTURES = (
    lambda name, secret: {name: secret},
    lambda name, secret: {name: secret.encode()},
    lambda name, secret: {name: [secret]},
    lambda name, secret: {name: {"prod": {"current": secret}}},
    lambda name, secret: {name: {"type": "string", "default": secret}},
    lambda name, secret: [(name, secret)],
    lambda name, secret: [(name.encode(), secret.encode())],
    lambda name, secret: ["mysql", f"--{name}", secret, "orders"],
    lambda name, secret: {"name": name, "value": secret},
    lambda name, secret: {"ParameterValue": secret, "ParameterKey": name},
    lambda name, secret: {"key": name, "value": {"stringValue": secret}},
)
SURROUNDINGS = (
    lambda value: value,
    lambda value: {"messages": [{"role": "tool", "content": value}]},
    lambda value: [value, *(f"Filler {n}. " * 100 for n in range(12))],
    lambda value: f"Here it is:\n{value}\nThat is all.",
    lambda value: f"Résumé 🙂 İ {value} fin",
    lambda value: json.dumps({"output": f"{value}\n"}),
    lambda value: json.dumps(value, default=bytes.decode),
)


def secret(rng):
    """It has a letter beside a digit, as nearly all generated secrets do."""
    alphabet = rng.choice(list(ALPHABETS.values()))
    chars = rng.choices(alphabet, k=rng.randint(10, 40))
    place = rng.randrange(len(chars))
    chars[place:place] = rng.choice("abcdef") + rng.choice(string.digits)
    return "".join(chars)


def case(rng):
    """A value to record, and the secret in it."""
    name, hidden = rng.choice([*SURE_NAMES, *OTHER_NAMES]), secret(rng)
    if rng.random() < 0.3:
        value = rng.choice(STRUCTURES)(name, hidden)
    else:
        value = hidden.join(part.replace("NAME", name) for part in rng.choice(TEXTS).split("SECRET"))
    return rng.choice(SURROUNDINGS)(value), hidden


def leak(secret, stored):
    """Any five characters of it in a row."""
    return next((secret[at : at + 5] for at in range(len(secret) - 4) if secret[at : at + 5] in stored), None)


def stored(value):
    """The text of all that a new recording would store for it."""
    span = Span(
        run_id="r", trace_id="t", span_id="s", name="n", start_ns=0, attributes=payload_attributes(OUTPUT, value)
    )
    rows = Splitter(SpanMasker()).split(span)
    texts = [text for row in rows for text in row.attributes.get("items") or [row.attributes[OUTPUT]]]
    return re.sub(ADDRESS, "", " ".join(texts))
