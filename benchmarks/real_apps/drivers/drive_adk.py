"""Two of ADK's samples: llm-auditor, and financial-advisor over three turns."""

import asyncio
import importlib
import json
import os
import re

from kit import prose, report, serve
from scripted import call, text_of

CLAIMS = [prose(["claim", n], 1) for n in range(5)]
TURNS = {
    "llm_auditor": [f"Double check this. Question: How did storage do last year? Answer: {' '.join(CLAIMS)}"],
    "financial_advisor": [
        "Please analyse the ticker NVLT for me.",
        "I am a moderate investor with a long-term horizon. Propose strategies.",
        "Plan the execution of the first one; I prefer limit orders.",
    ],
}


def llm_auditor(request, text):
    if "END-OF-EDIT" in text_of(request.get("systemInstruction")):
        return "reviser", f"{CLAIMS[0]} {CLAIMS[1]} {prose('fix', 3)}\n---END-OF-EDIT---\n"
    verdicts = (
        f"* Claim {n + 1}: {claim}\n  * Verdict: {'Accurate' if n < 2 else 'Inaccurate'}\n  * Why: {prose(n, 2)}"
        for n, claim in enumerate(CLAIMS)
    )
    return "critic", "\n\n".join(verdicts)


def financial_advisor(request, text):
    agents = re.findall(r'"name": "(\w+_agent)"', json.dumps(request.get("tools")))
    if not agents:
        role = re.search(r'internal name is "(\w+)"', text_of(request.get("systemInstruction")))[1]
        return role, report(role, 3)
    parts = [part for content in request["contents"] for part in content["parts"]]
    got = [part["functionResponse"]["response"]["result"] for part in parts if "functionResponse" in part]
    if "functionResponse" in request["contents"][-1]["parts"][0]:
        return "coordinator", "Here is what the analyst found. " + prose(["tell", len(got)], 4)
    if not got:
        asked = "Analyse the ticker NVLT over the last 7 days."
    elif len(got) == 1:
        asked = f"Risk attitude: moderate. Period: long-term. Market analysis:\n{got[0]}"
    else:
        asked = "Plan the first strategy for a moderate, long-term investor. Strategy:\n" + got[1].split("\n\n## ")[1]
    return "coordinator", call(agents[len(got)], request=asked)


def main(app):
    address = serve({"llm_auditor": llm_auditor, "financial_advisor": financial_advisor}[app]).url
    os.environ.update(GOOGLE_API_KEY="dummy", GOOGLE_GEMINI_BASE_URL=address, GOOGLE_GENAI_USE_VERTEXAI="false")
    asyncio.run(talk(importlib.import_module(f"{app}.agent").root_agent, TURNS[app]))


async def talk(agent, turns):
    from google.adk.runners import InMemoryRunner
    from google.genai import types

    runner = InMemoryRunner(agent, app_name="app")
    session = await runner.session_service.create_session(app_name="app", user_id="u")
    for turn in turns:
        message = types.Content(role="user", parts=[types.Part(text=turn)])
        async for event in runner.run_async(user_id="u", session_id=session.id, new_message=message):
            if event.is_final_response() and event.content:
                print(event.content.parts[0].text)
