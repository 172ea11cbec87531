"""What the drivers share: a guard that keeps an app offline, distinct prose, and a scripted model that keeps a log."""

import atexit
import collections
import hashlib
import json
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
import types
import zlib
from pathlib import Path
from unittest.mock import MagicMock

import scripted

SRC = Path("src").resolve()
# Every sentence and phrase that was made up in this run, and the text of each request with the role that got it.
TEXTS, REQUESTS = set(), []
_asked = collections.Counter()
# With RESAMPLE set, replies differ in their words, lengths and delays, as those of a real model do.
_answering = threading.local()
_MOST_DELAY = 0.06

WHO = "Auditors Regulators Suppliers Engineers Lenders Insurers Dealers Inspectors Economists Shareholders Installers"
WHO += " Brokers Utilities Councils Exporters Chemists Planners Unions Retailers Surveyors Analysts Operators Ministers"
SAID = "reported estimated confirmed warned found noted disclosed calculated argued conceded projected observed showed"
KIND = "quarterly offshore residential refurbished imported wholesale seasonal unhedged regional certified modular"
KIND += " deferred coastal industrial leased municipal recycled overnight premium subsidised legacy rural contracted"
WHAT = "cathode_output freight_cost warranty_spending order_backlog cell_yield storage_capacity margin inventory"
WHAT += " cash_flow defect_rate demand headcount debt_service cycle_life tariff_exposure permit_volume downtime revenue"
WHAT += " lithium_use grid_load licence_income scrap_value lead_time churn"
DID = "rose fell doubled slipped climbed recovered stalled widened narrowed jumped eased dropped"
WHERE = "Gdansk Porto Osaka Tucson Leeds Busan Tampere Lyon Pune Perth Graz Recife Malmo Quebec Izmir Durban Turin"
WHERE += " Hanoi Bergen Austin Ghent Cusco Dalian Cork"
MONTH = "January February March April May June July August September October November December"
WHY = "after despite following ahead_of because_of amid during before"
EVENT = "strike recall merger flood audit shortage lawsuit rebate outage tender embargo retrofit fire inquiry expansion"
SENTENCES = (
    "{Who} in {where} {said} that {kind} {what} {did} {share} percent {why} the {month} {event}.",
    "In {month} {year}, {kind} {what} near {where} {did} to {units} units, {who} {said}.",
    "The {where} {event} cost ${share} million, while {kind} {what} {did} for {weeks} weeks.",
    "{Who} {said} no link between {kind} {what} and the {year} {event} in {where}, which affected {units} sites.",
)
WORDS = {
    name: [word.replace("_", " ") for word in words.split()]
    for name, words in {
        "Who": WHO,
        "who": WHO.lower(),
        "said": SAID,
        "kind": KIND,
        "what": WHAT,
        "did": DID,
        "where": WHERE,
        "month": MONTH,
        "why": WHY,
        "event": EVENT,
    }.items()
}


def seed(value):
    text = json.dumps(value, sort_keys=True, default=str) + getattr(_answering, "salt", "")
    return hashlib.sha1(text.encode()).hexdigest()[:10]


def turn(role):
    """The role, and how often it has now been asked: a key for its reply."""
    _asked[role] += 1
    return role, _asked[role]


def role_in(text, signs):
    """The first role whose sign is in the text."""
    return next(role for role, sign in signs.items() if sign in text)


def _made_up(form, chance):
    words = {name: chance.choice(choices) for name, choices in WORDS.items()}
    numbers = {"year": chance.randint(2019, 2026), "units": chance.randint(120, 9800), "weeks": chance.randint(3, 40)}
    TEXTS.add(text := form.format(**words, **numbers, share=chance.randint(21, 979) / 10))
    return text


def prose(key, sentences=6, per=4):
    """Paragraphs of `per` sentences. The same key gives the same text."""
    chance = random.Random(seed(key))
    if getattr(_answering, "salt", "") and sentences > 1:
        sentences = max(round(sentences * 2 ** chance.uniform(-1, 1)), 2)
    made = [_made_up(chance.choice(SENTENCES), chance) for _ in range(sentences)]
    return "\n\n".join(" ".join(made[start : start + per]) for start in range(0, sentences, per))


def phrase(key):
    return _made_up("{kind} {what} in {where} {why} the {event}", random.Random(seed(key)))


def report(key, sections):
    body = (f"## On {phrase([key, n])}\n\n{prose([key, n], 7)}" for n in range(sections))
    return "\n\n".join([f"# On {phrase(key)}", *body])


def serve(answer, pages=None):
    """Start the model. `answer(request, its text)` returns the role that is asked, and the reply.

    `pages(path)` answers a GET, with text or with something to send as JSON.
    """

    def get(handler):
        page = pages(handler.path)
        handler.send_response(200)
        handler.send_header("Content-Type", "text/html" if isinstance(page, str) else "application/json")
        handler.end_headers()
        handler.wfile.write((page if isinstance(page, str) else json.dumps(page)).encode())

    def logged(request):
        _answering.salt = os.environ.get("RESAMPLE", "")
        text = scripted.text_of(request)
        role, reply = answer(request, text)
        REQUESTS.append({"role": role, "text": text})
        time.sleep(random.random() * _MOST_DELAY if _answering.salt else 0)
        return reply

    atexit.register(save_log, os.getpid())
    server = scripted.serve(logged)
    if pages:
        server.RequestHandlerClass.do_GET = get
    return server


def redirect(client, address):
    """Whatever address a program gives a client of this class, the client gets this one."""
    plain = client.__init__
    client.__init__ = lambda self, **given: plain(self, **given | {"base_url": address, "api_key": "scripted"})


def also_post(server, ending, reply):
    """The server also answers a POST to a path with this ending, with `reply(its JSON)`. No prompt is logged."""
    others = server.RequestHandlerClass.do_POST

    def post(handler):
        if not handler.path.endswith(ending):
            return others(handler)
        body = json.dumps(reply(json.loads(handler.rfile.read(int(handler.headers["content-length"]))))).encode()
        handler.send_response(200)
        handler.send_header("Content-Type", "application/json")
        handler.send_header("Content-Length", str(len(body)))
        handler.end_headers()
        return handler.wfile.write(body)

    server.RequestHandlerClass.do_POST = post


def embeddings(request):
    """Any two texts are alike enough to be retrieved, and more so if they share words."""
    texts, data = [request["input"]] if isinstance(request["input"], str) else request["input"], []
    for index, text in enumerate(texts):
        places = {1 + zlib.crc32(word.encode()) % 1535 for word in re.findall(r"\w+", str(text))}
        vector = [0.8, *(0.6 * (place in places) / max(len(places), 1) ** 0.5 for place in range(1, 1536))]
        data.append({"object": "embedding", "index": index, "embedding": vector})
    return {"object": "list", "model": request["model"], "data": data, "usage": {"prompt_tokens": 1, "total_tokens": 1}}


def local_embeddings():
    """A stand-in for `sentence_transformers`, which would download a model."""
    import numpy

    def encode(texts, **_):
        vectors = numpy.array([each["embedding"] for each in embeddings({"input": texts, "model": ""})["data"]])
        return vectors[0] if isinstance(texts, str) else vectors

    stub("sentence_transformers", SentenceTransformer=lambda name, **_: types.SimpleNamespace(encode=encode))


def commit(folder, message, files):
    """Write the files into a git repository, which is made if need be, and commit them."""
    for name, text in files.items():
        (folder / name).write_text(text)
    author = (["config", "user.name", "Ada"], ["config", "user.email", "ada@example.com"])
    for command in (["init", "-b", "main"], *author, ["add", "."], ["commit", "-m", message]):
        subprocess.run(["git", "-C", folder, *command], check=True, capture_output=True)


def code(key, functions=3):
    """A Python module that only defines functions, each under a comment."""
    return "\n".join(
        f"# {prose([key, n], 1)}\ndef rate_{n}(units):\n    return units * {n + 2}\n" for n in range(functions)
    )


def fresh(name):
    """An empty folder, since a run may follow another in the same place."""
    shutil.rmtree(folder := Path(name).resolve(), ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def several_choices(plain=scripted.ROUTES["/chat/completions"]):
    """From now on, a form feed in a reply begins another choice."""

    def route(request, text, calls, tokens):
        body = plain(request, text, calls, tokens)
        first = body["choices"][0]
        messages = [first["message"] | {"content": each} for each in text.split("\f")]
        return body | {"choices": [first | {"index": n, "message": each} for n, each in enumerate(messages)]}

    scripted.ROUTES["/chat/completions"] = route


def save_log(pid):
    if os.getpid() == pid:
        Path("served.json").write_text(json.dumps({"texts": sorted(TEXTS), "requests": REQUESTS}))


def absent(*names):
    """Stand-ins for packages that an app imports, and that this run does not use."""
    for name in names:
        sys.modules[name] = MagicMock(name=name, __path__=[], __spec__=None)


def stub(name, **members):
    """A stand-in for a search client."""
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(members)


def _loopback_only(host, *args, resolve=socket.getaddrinfo, **kwargs):
    if host not in ("127.0.0.1", b"127.0.0.1", "localhost", None):
        raise OSError(f"the driver refused to resolve {host!r}")
    return resolve(host, *args, **kwargs)


socket.getaddrinfo = _loopback_only
sys.path.insert(0, str(SRC))
for _name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[_name]
os.environ.update(
    HOME=str(Path.cwd()),
    ANONYMIZED_TELEMETRY="false",
    AGENT_FRAMEWORK_USER_AGENT_DISABLED="true",
    AZURE_TELEMETRY_DISABLED="true",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    DO_NOT_TRACK="1",
    HAYSTACK_TELEMETRY_ENABLED="false",
    HF_HUB_OFFLINE="1",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
)
