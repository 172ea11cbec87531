"""Plain functions on Anthropic's client. The claim is cut on its way into the notes, and the notes on their way on."""

import anthropic
from claims import server

client = anthropic.Anthropic(base_url=server.url, api_key="scripted")


def ask(system, text):
    messages = [{"role": "user", "content": text}]
    with client.messages.stream(model="claude", max_tokens=300, system=system, messages=messages) as stream:
        return stream.get_final_text()


def find_policy(claim):
    return ask("Name the policy.", claim)


def take_notes(policy, claim):
    return ask("Take notes.", f"Policy {policy}\n{claim[:200]}")


def decide(notes):
    return ask("Decide the claim.", f"Notes: {notes[:100]}...")


def handle(claim):
    return decide(take_notes(find_policy(claim), claim))
