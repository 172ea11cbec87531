"""An experiment takes no action in the world unless it is allowed to, and compares what the program does."""

import itertools
import json
import sys

import pytest

from tests.runners.mock_server import MockServer, running

pytestmark = pytest.mark.slow

START = """
import json, os, httpx
import handoff_trace as ht

OPTIONS = {"temperature": 0}
TICKET = "My lamp arrived last week and I would like to return it for a refund. It was a sale item, marked as final."

def chat(messages, **more):
    body = {"model": "tiny", "stream": False, "messages": messages, "options": OPTIONS, **more}
    return httpx.post(os.environ["OLLAMA_HOST"] + "/api/chat", json=body).json()["message"]

def ask(text):
    return chat([{"role": "user", "content": text}])["content"]

def did(action):
    print(action, file=open("happened.log", "a"))

def agent(text, **tools):
    messages = [{"role": "user", "content": text}]
    offered = [{"type": "function", "function": {"name": name}} for name in tools]
    while (said := chat(messages, tools=offered)).get("tool_calls"):
        [asked] = [each["function"] for each in said["tool_calls"]]
        messages += [said, {"role": "tool", "content": tools[asked["name"]](**asked["arguments"])}]
    return said["content"]

def send_email(verdict, **more):
    did(verdict)
    return "Sent."
"""
END = """
for n in range(COUNT):
    with ht.task(f"t{n}", input=f"{n}. {TICKET}") as task:
        task.output(handle(f"{n}. {TICKET}"))
"""
EMAILING = "def handle(ticket):\n    return agent(ticket[:70], send_email=send_email)\n"


def asking(tool, **arguments):
    return {"content": "", "tool_calls": [{"function": {"name": tool, "arguments": arguments}}]}


def verdict(body):
    return "denied" if "sale item" in str(body["messages"]) else "approved"


def clerk(body):
    if not body.get("tools"):
        return verdict(body)
    return "Told." if body["messages"][-1]["role"] == "tool" else asking("send_email", verdict=verdict(body))


@pytest.fixture
def happened(folder):
    def since_last_asked():
        lines = log.read_text().split() if (log := folder / "happened.log").exists() else []
        log.unlink(missing_ok=True)
        return lines

    return since_last_asked


@pytest.fixture
def record(cli, server, folder, happened):
    # A count that stays the same while a conversation grows would show a full window.
    server.reply, server.counts = clerk, {}

    def run(code, count=1):
        (folder / "app.py").write_text(f"{START}COUNT = {count}\n{code}{END}")
        assert cli("exec", "--", sys.executable, "app.py").exit_code == 0
        server.chats.clear()
        return happened()

    return run


def only(arms):
    assert len(arms) == 1, [arm["sentence"] for arm in arms.values()]
    return next(iter(arms.values()))


def test_a_new_tool_call_is_the_outcome_and_runs_only_once_it_is_allowed(record, ablate, happened):
    assert record(EMAILING) == ["approved"]
    arm = only(ablate("--arm", "whole"))
    assert (arm["stopped"], arm["changed"], happened()) == ({"t0": "would now call send_email(verdict=denied)"}, 1, [])
    arm = only(ablate("--arm", "whole", "--allow", "send_email"))
    assert (arm["stopped"], arm["changed"], happened()) == ({}, 1, ["approved", "denied"])


def test_the_program_never_gets_a_request_for_a_tool_that_nothing_could_hold_back(record, ablate, server, happened):
    server.reply = lambda body: asking("refund", amount=9) if verdict(body) == "denied" else "No."
    record("""
def handle(ticket):
    said = chat([{"role": "user", "content": ticket[:70]}], tools=[{"function": {"name": "refund"}}])
    if said.get("tool_calls"):
        did("refund")
    return said["content"]
""")
    assert (only(ablate("--arm", "whole"))["stopped"], happened()) == ({"t0": "would now call refund(amount=9)"}, [])


def test_a_result_of_any_type_comes_from_the_record(record, ablate, happened):
    record("""
import collections, dataclasses, datetime, decimal, enum, pydantic
@dataclasses.dataclass
class Receipt: on: datetime.date
class Charge(pydantic.BaseModel): amounts: list[decimal.Decimal]
Colour, Pair = enum.Enum("Colour", "RED"), collections.namedtuple("Pair", "ok id")
KEY = "sk-ant-api03-" + "aB3dE6gH9" * 5
RESULTS = [Receipt(datetime.date(2026, 1, 2)), Charge(amounts=["1.50"]), Colour.RED, Pair(True, b"7"), (1, {2}), None]
class Shop:
    @ht.tool
    def refund(self, kind, key):
        did("refund")
        return RESULTS[kind]
    @ht.tool
    def pages(self):
        did("pages")
        yield from (1, 2)
    @ht.tool
    def broken(self):
        did("broken")
        raise KeyError("no such order")
def handle(ticket):
    assert [Shop().refund(kind, KEY) for kind in range(len(RESULTS))] == RESULTS and [*Shop().pages()] == [1, 2]
    try:
        Shop().broken()
    except KeyError as error:
        return ask(f"{error} {ticket[:70]}")
""")
    assert (only(ablate("--arm", "whole"))["pairs"][0]["after"].endswith("denied"), happened()) == (True, [])


def test_a_cut_inside_a_tool_is_undone_as_if_its_line_were_edited(record, ablate, server, happened):
    server.reply = lambda body: verdict(body) if body["messages"][-1]["role"] == "tool" else asking("search")
    code = """
def search():
    did("search")
    return json.dumps({"hits": [page[:70] for page in (f'"One" {TICKET}', f"Two\\n{TICKET}")]})
def handle(ticket):
    return agent("Decide.", search=search)
"""
    record(code)
    assert (only(ablate("--arm", "whole"))["changed"], happened()) == (1, [])
    [undone] = server.chats
    server.reply, reply = (lambda body: edited.append(body) or reply(body)), server.reply
    edited = []
    record(code.replace("page[:70]", "page"))
    assert undone == edited[-1]


def test_a_read_after_a_changed_write_is_never_called_harmless(cli, record, ablate, folder):
    record("""
@ht.tool
def write_file(text): open("note", "w").write(text)
@ht.tool
def read_file(): return open("note").read()
def handle(ticket):
    write_file(ask(ticket[:70]))
    ht.score("verdict", read_file() == "denied")
""")
    held = only(ablate("--arm", "whole", "--margin", 99))
    assert (held["verdict"], held["gain"], (folder / "note").read_text()) == ("inconclusive", None, "approved")
    partly = only(ablate("--arm", "whole", "--allow", "write_file"))
    assert partly["stopped"] == {"t0": "would now call read_file()"}
    assert only(ablate("--arm", "whole", "--live-tools"))["fixed"] == ["t0"]


def test_a_tool_that_is_a_block_must_be_allowed_first(cli, record, happened):
    record('def handle(ticket):\n    said = ask(ticket[:70])\n    with ht.tool("notify"):\n        did(said)\n')
    refused = cli("ablate", "--yes")
    assert (refused.exit_code, "--allow notify" in refused.stderr, happened()) == (2, True, [])


def test_a_block_that_only_the_experiment_reaches_does_not_run(record, ablate, happened):
    record('def handle(ticket):\n    if ask(ticket[:70]) == "denied":\n        with ht.tool("notify"): did("it")\n')
    assert (only(ablate("--arm", "whole"))["stopped"], happened()) == ({"t0": "would now call notify()"}, [])


@pytest.mark.parametrize("when", ["True", "said == 'denied'"])
def test_a_request_outside_any_tool_is_sent_only_once_its_host_is_allowed(cli, record, ablate, when):
    with running(MockServer()) as shop:
        post = f"httpx.post('{shop.url}/refunds', json=dict(model='tiny', verdict=said))"
        record(f"def handle(ticket):\n    said = ask(ticket[:70])\n    if {when}:\n        {post}\n    return said\n")
        shop.chats.clear()
        first, host = cli("ablate", "--yes"), shop.url.removeprefix("http://")
        assert (host in first.stdout + first.stderr, shop.chats) == (True, [])
        ablate("--allow", host)
        assert shop.chats[-1]["verdict"] == "denied"


def test_a_decision_is_told_from_wording_that_chance_changes(cli, record, ablate, server):
    words = (f"Dear customer, this is letter number {n} that we have written." for n in itertools.count())
    server.reply = lambda body: json.dumps({"verdict": verdict(body), "letter": next(words)})
    record('OPTIONS["temperature"] = 0.7\ndef handle(ticket):\n    return ask(ticket[:70])\n', count=3)
    assert '"verdict" in the answer on 3 of 3 tasks (chance alone changes none)' in only(ablate())["sentence"]


def test_all_faults_together_have_a_control_for_chance(record, ablate):
    code = """
OPTIONS["temperature"] = 0.7
def first(ticket): return ask("First: " + ticket[:70])
def second(ticket): return ask("Second: " + ticket[:60])
def handle(ticket): return {"first": first(ticket), "second": second(ticket)}
"""
    record(code)
    arm = ablate("--arm", "whole:all")["whole:all"]
    assert (arm["changed"], arm["changed_by_chance"]) == (1, 0)


@pytest.mark.parametrize(
    "noise", ["{__import__('tempfile').mktemp()}", "{__import__('uuid').uuid4()}", "password=hunter2xyz"]
)
def test_a_request_that_differs_only_by_noise_is_not_paid_for(record, ablate, server, noise):
    code = f"""
def sort(): return ask(f"Sort this, in {noise}")
def decide(ticket): return ask("Decide: " + ticket[:70])
def handle(ticket): return sort() and decide(ticket)
"""
    record(code, count=2)
    assert (only(ablate("--arm", "whole"))["changed"], len(server.chats)) == (2, 2)


def test_an_async_stream_is_answered_though_the_program_disables_opentelemetry(record, ablate):
    record("""
import asyncio, ollama
os.environ["OTEL_SDK_DISABLED"] = "true"
async def stream(text):
    parts = await ollama.AsyncClient().chat("tiny", [{"role": "user", "content": text}], stream=True, options=OPTIONS)
    return "".join([part.message.content async for part in parts])
def handle(ticket): return asyncio.run(stream(ticket[:70]))
""")
    assert only(ablate("--arm", "whole"))["changed"] == 1
