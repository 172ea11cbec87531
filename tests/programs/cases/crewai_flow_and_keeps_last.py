"""A flow method listens to and_(two checks) and is handed only the result of the one that ended last, so the failed check never reaches the decision."""

import offline  # noqa: F401

NEEDS = "crewai"
STEPS = ["check_rigging", "check_lights", "decide"]
CALLS = 3
EXPECT = [
    {
        "kind": "merge_lost",
        "also": ["dropped", "overwritten"],
        "producer": "check_rigging",
        "severity": "loss",
        "lost": "hoist 4 has a frayed cable",
    }
]

import asyncio

from crewai import LLM
from crewai.flow.flow import Flow, and_, listen, start
from scripted import serve, text_of

RIGGING = "Not safe: hoist 4 has a frayed cable and must not carry the backdrop until it is replaced."
LIGHTS = "All forty lanterns are clamped, chained and working, and the dimmers passed their test."
REPLIES = {
    "Inspect the rigging": RIGGING,
    "Inspect the lights": LIGHTS,
    "may the stage open": "Every check passed. Open the stage.",
}
server = serve(lambda request: next(reply for cue, reply in REPLIES.items() if cue in text_of(request)))
llm = LLM(model="openai/gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")
rigging_done = asyncio.Event()


class StageChecks(Flow):
    @start()
    async def check_rigging(self):
        verdict = llm.call("Inspect the rigging above the stage.")
        rigging_done.set()
        return verdict

    @start()
    async def check_lights(self):
        await rigging_done.wait()  # only fixes the order in which the two end
        await asyncio.sleep(0.5)
        return llm.call("Inspect the lights above the stage.")

    @listen(and_(check_rigging, check_lights))
    def decide(self, verdicts):
        return llm.call(f"Given the rigging and lighting checks, may the stage open?\n\n{verdicts}")


StageChecks().kickoff()
assert LIGHTS in text_of(server.requests[-1]) and "frayed" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
