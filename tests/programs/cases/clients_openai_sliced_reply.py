"""Two unmarked functions use the Responses API, and the second is given only the first 120 characters of the first's reply."""

NEEDS = "clients"
STEPS = ["plan_move", "brief_crew"]
CALLS = 2
EXPECT = [
    {
        "kind": "truncated",
        "producer": "plan_move",
        "severity": "loss",
        "lost": "the lift takes only 400 kg",
        "at": "plan[:120]",
    }
]

from openai import OpenAI
from scripted import in_turn, serve, text_of

PLAN = (
    "Pack the archive boxes first and label them by floor. Take the desks apart and carry them down in pairs. "
    "Leave the safe until last and use the stair crawler, because the lift takes only 400 kg."
)
server = serve(in_turn(PLAN, "Boxes first, then desks, and everything goes in the lift."))
client = OpenAI(base_url=f"{server.url}/v1", api_key="scripted")


def plan_move(job):
    return client.responses.create(model="gpt-4o", input=f"Plan this move: {job}").output_text


def brief_crew(plan):
    return client.responses.create(model="gpt-4o", input=f"Brief the crew on this plan:\n{plan[:120]}").output_text


brief_crew(plan_move("a third-floor office with a 600 kg safe"))
assert PLAN[:120] in text_of(server.requests[1]) and "400 kg" not in text_of(server.requests[1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
