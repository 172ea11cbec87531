"""An agent adds the same next-step reminder to its memory before every turn, by design. A later job is handed that agent, and nothing has been doubled by a handoff."""

NEEDS = "clients"
STEPS = []
CALLS = 5
EXPECT = []

from dataclasses import dataclass, field

from openai import OpenAI
from scripted import in_turn, serve, text_of

REPLIES = [
    "The boiler log shows three pressure drops in March, each on a Sunday night.",
    "The drops follow the weekly backwash of the softener. DONE",
    "A non-return valve on the softener's feed would stop the drops, for about 180 euros.",
    "Fitting takes two hours and needs the boiler cold. DONE",
]
server = serve(
    in_turn("Find out why the boiler keeps losing pressure.\nPropose a repair and say what it involves.", *REPLIES)
)
client = OpenAI(base_url=f"{server.url}/v1", api_key="scripted")
REMINDER = "Decide on the single most useful next action for the current job, explain it briefly, and end with DONE once the job is complete."


def ask(messages):
    return client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message.content


@dataclass
class Worker:
    reminder: str = REMINDER
    memory: list = field(default_factory=list)


def plan(request):
    return ask([{"role": "user", "content": f"List the jobs, one a line: {request}"}]).splitlines()


def carry_out(worker, job):
    worker.memory.append({"role": "user", "content": f"Your current job: {job}"})
    while True:
        worker.memory.append({"role": "user", "content": worker.reminder})
        reply = ask(worker.memory)
        worker.memory.append({"role": "assistant", "content": reply})
        if reply.endswith("DONE"):
            return


worker = Worker()
for job in plan("The boiler keeps losing pressure. Sort it out."):
    carry_out(worker, job)
assert all(text_of(server.requests[-1]).count(reply) == 1 for reply in REPLIES[:3])
assert [text_of(r).count(REMINDER) for r in server.requests] == [0, 1, 2, 3, 4]
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
