"""A small support bot that turns each ticket into a returns form. It knows nothing of handoff-trace."""

import json
import os
from pathlib import Path
from typing import Any

import ollama

MODEL = os.environ.get("SUPPORT_MODEL", "smollm2-360m")
FORM = {
    "type": "object",
    "properties": {"order_number": {"type": "string"}, "pickup_day": {"type": "string"}},
    "required": ["order_number", "pickup_day"],
}


def ask(prompt: str, schema: dict[str, Any]) -> str:
    options = {"temperature": 0, "num_predict": 120, "num_thread": 1}
    reply = ollama.chat(MODEL, [{"role": "user", "content": prompt}], format=schema, options=options)
    return reply.message.content or ""


def find_product(ticket: str) -> str:
    product = {"type": "object", "properties": {"product": {"type": "string"}}, "required": ["product"]}
    return ask(f"Ticket: {ticket}\n\nWhich product is it about? Reply as JSON.", product)


def write_subject(ticket: str) -> str:
    subject = {"type": "object", "properties": {"subject": {"type": "string"}}, "required": ["subject"]}
    return ask(f"Ticket: {ticket[:70]}\n\nWrite a subject line of three words. Reply as JSON.", subject)


def fill_form(ticket: str, product: str) -> str:
    return ask(f"{product}\nTicket: {ticket[:200]}\n\nGive the order number and the pickup day as JSON.", FORM)


def handle(ticket: str) -> None:
    product = find_product(ticket)
    print(write_subject(ticket), fill_form(ticket, product))


if __name__ == "__main__":
    for line in Path(__file__).with_name("tickets.jsonl").read_text().splitlines():
        handle(json.loads(line)["input"])
