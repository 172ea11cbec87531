"""Three drafts all reach a judge whole; code passes on the one that the judge chose, and the other two are rejected, not lost."""

NEEDS = "clients"
STEPS = ["propose", "judge", "translate"]
CALLS = 5
EXPECT = []

import json

from google import genai
from scripted import in_turn, serve, text_of

OPENING = "The pool will be closed from 3 to 17 March while the filters are replaced. "
DRAFTS = [
    OPENING + "We regret any inconvenience and thank all our visitors for their patience during these essential works.",
    OPENING + "Season tickets will be extended by two weeks automatically, and the sauna and gym stay open as usual.",
    OPENING + "When we reopen, the water will be clearer and kinder to the eyes, so come back and see the difference.",
]
VERDICT = {
    "reason": "Only the second notice tells members what happens to their tickets and what they can still use.",
    "best": 2,
}
ITALIAN = (
    "La piscina resterà chiusa dal 3 al 17 marzo per la sostituzione dei filtri. Gli abbonamenti saranno prorogati "
    "automaticamente di due settimane; sauna e palestra restano aperte come di consueto."
)
server = serve(in_turn(*DRAFTS, json.dumps(VERDICT), ITALIAN))
client = genai.Client(vertexai=False, api_key="scripted", http_options={"base_url": server.url})


def propose(brief):
    return client.models.generate_content(model="gemini-2.5-flash", contents=brief, config={"temperature": 1.2}).text


def judge(brief, drafts):
    listed = "\n\n".join(f"Notice {n}:\n{draft}" for n, draft in enumerate(drafts, 1))
    reply = client.models.generate_content(
        model="gemini-2.5-pro",
        config={"response_mime_type": "application/json"},
        contents=f"Brief: {brief}\n\n{listed}\n\nReply with reason and best (a number).",
    )
    return drafts[json.loads(reply.text)["best"] - 1]


def translate(notice):
    return client.models.generate_content(model="gemini-2.5-flash", contents=f"Translate into Italian:\n{notice}").text


BRIEF = "Write a two-sentence door notice: the pool shuts 3 to 17 March for new filters; tickets get extended; sauna and gym are open."
print(translate(judge(BRIEF, [propose(BRIEF) for _ in range(3)])))
assert all(draft in text_of(server.requests[3]) for draft in DRAFTS)
assert [draft in text_of(server.requests[4]) for draft in DRAFTS] == [False, True, False]
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
