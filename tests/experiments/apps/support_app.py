"""An ordinary support bot with four faults, marked A to D. It knows nothing of handoff-trace.

It answers every ticket in tickets.jsonl and prints its accuracy. Its scripted model answers only from its prompt.
Each run appends the number of model calls that it really made to calls.log in the working folder.
"""

import json
import re
from pathlib import Path
from typing import Annotated, TypedDict

import scripted
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from langgraph.graph.message import add_messages

HERE = Path(__file__).parent
TICKETS = [json.loads(line) for line in (HERE / "tickets.jsonl").read_text().splitlines()]
ORDERS = json.loads((HERE / "orders.json").read_text())


def model(request):
    system, prompt = request["messages"][0]["content"], scripted.text_of(request["messages"][1:])
    order, low = next(iter(re.findall(r"ORD-\d{5}", prompt)), "none"), prompt.lower()
    if system.startswith("Extract"):
        return order
    if system.startswith("Summarise"):
        notes = re.search(r"Staff notes: (.*)", prompt)[1]
        parts = [f"The buyer is unhappy with their {re.search(r'Item: (.*)', prompt)[1]}, from order {order}."]
        parts += ["They are a VIP member."] * ("tier: vip" in low)
        # It misses an instruction that is buried in long notes.
        parts += ["Staff say: do not refund."] * ("do not refund" in low and len(notes) < 80)
        return " ".join(parts)
    if system.startswith("Write"):
        action = "ask"
        if "money back" in low:
            action = "escalate" if "do not refund" in low else "refund"
        elif "new one" in low:
            action = "express" if "vip" in low else "replace"
        return f"We are sorry for the trouble with order {order}. Next step: {action}."
    return "PASS" if "sorry" in low else "FAIL"


server = scripted.serve(model)
llm = ChatOpenAI(model="support-mini", temperature=0)


def ask(system, prompt):
    return llm.invoke([SystemMessage(system), HumanMessage(prompt)]).content


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    ticket: str
    preview: str
    order_id: str
    order: dict
    customer_tier: str
    summary: str
    reply: str


class CaseState(TypedDict, total=False):  # A: no customer_tier
    order_id: str
    order: dict
    facts: str
    summary: str


@tool
def lookup_order(order_id: str) -> dict:
    """Fetch an order from the shop's database."""
    return ORDERS[order_id]


def intake(state: State):
    ticket = state["messages"][-1].content
    order_id = ask("Extract the order number.", ticket)
    return {"ticket": ticket, "order_id": order_id, "preview": ticket[:70]}  # D: harmless


def lookup(state: State):
    order = lookup_order.invoke({"order_id": state["order_id"]})
    return {"order": {"item": order["item"], "notes": order["notes"]}, "customer_tier": order["tier"]}


def gather(state: CaseState):
    order, tier = state["order"], state.get("customer_tier", "standard")
    return {"facts": f"Order: {state['order_id']}\nItem: {order['item']}\nTier: {tier}\nStaff notes: {order['notes']}"}


def summarise(state: CaseState):
    return {"summary": ask("Summarise this case briefly.", state["facts"])}  # C: the summary omits an instruction


def writer(state: State):
    prompt = f"Case summary: {state['summary']}\n\nCustomer wrote: {state['ticket'][:200]}"  # B
    return {"reply": ask("Write the reply. Name the order and the next step.", prompt)}


def qa(state: State):
    verdict = ask("Check the tone. Say PASS or FAIL.", f"Subject: {state['preview']}\n\nReply: {state['reply']}")
    return {"messages": [AIMessage(state["reply"] if verdict == "PASS" else "A colleague will write to you.")]}


case = StateGraph(CaseState).add_sequence([gather, summarise]).add_edge(START, "gather").compile(name="case")
steps = [intake, lookup, ("case", case), writer, qa]
graph = StateGraph(State).add_sequence(steps).add_edge(START, "intake").compile(name="support")

if __name__ == "__main__":
    right = 0
    for task in TICKETS:
        reply = graph.invoke({"messages": [HumanMessage(task["input"])]})["messages"][-1].content
        right += task["expected"]["reply"][0] in reply
    print(f"{right} of {len(TICKETS)}")
    with Path("calls.log").open("a") as log:
        print(len(server.requests), file=log)
