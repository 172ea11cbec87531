"""The first reply stops at max_tokens in mid-sentence, and the program passes it on without looking at stop_reason."""

NEEDS = "clients"
STEPS = ["write_procedure", "make_checklist"]
CALLS = 2
EXPECT = [{"kind": "output_cut", "producer": "write_procedure", "severity": "loss"}]

from anthropic import Anthropic
from scripted import Cut, in_turn, serve, text_of

HALF = Cut(
    "Switch off the boiler and let it cool for two hours. Fit a hose to the lowest radiator. Before opening the drain valve, always"
)
server = serve(in_turn(HALF, "1. Switch off. 2. Fit the hose. 3. Open the valve."))
client = Anthropic(base_url=server.url, api_key="scripted")
stops = []


def ask(prompt, limit):
    reply = client.messages.create(
        model="claude-scripted", max_tokens=limit, messages=[{"role": "user", "content": prompt}]
    )
    stops.append(reply.stop_reason)
    return reply.content[0].text


def write_procedure(job):
    return ask(f"Write the procedure for {job}.", 40)


def make_checklist(procedure):
    return ask(f"Turn this into a checklist:\n{procedure}", 500)


make_checklist(write_procedure("draining a heating circuit"))
assert stops == ["max_tokens", "end_turn"] and HALF in text_of(server.requests[1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
