"""LangGraph programs. Each is a function of the scripted server."""

import operator
from functools import partial
from typing import Annotated, TypedDict

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Send
from pydantic import BaseModel

from tests.dialects.recording.story import DRAFT, JOB, PASSES, PLAN, RULE, SCRIPT, VERDICT, brief, look_up_rule


class State(TypedDict, total=False):
    job: str
    plan: str
    rule: str
    draft: str
    rounds: int
    notes: Annotated[list[str], operator.add]
    verdict: Annotated[str, lambda old, new: new]


def model(server, **options):
    return ChatOpenAI(model="scripted", base_url=server.url, api_key="none", **options)


def ask(server, role, text, **options):
    return model(server, **options).invoke([("system", f"You are the {role}."), ("user", text)]).content


def line(*nodes, state=State):
    return StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0][0]).compile()


def planner(server, **more):
    return "planner", lambda state: {"plan": ask(server, "planner", state["job"]), **more}


def relay(server, passing, **options):
    server.play(SCRIPT)
    executor = "executor", lambda s: {"draft": ask(server, "executor", brief(passing(s["plan"])), **options)}
    reviewer = "reviewer", lambda s: {"verdict": ask(server, "reviewer", f"Check: {s['draft']}", **options)}
    line(planner(server), executor, reviewer).invoke({"job": JOB})


def compacted(server):
    server.play(SCRIPT)
    executor = "executor", lambda s: {"draft": ask(server, "executor", brief(s["plan"]))}
    line(planner(server), ("compact", lambda s: {"plan": s["plan"][:80]}), executor).invoke({"job": JOB})


def fan(server, key, wrap):
    server.play(SCRIPT)
    graph = StateGraph(State).add_node(*planner(server)).add_edge(START, "planner")
    for role in ("executor", "reviewer"):
        graph.add_node(role, lambda s, role=role: {key: wrap(ask(server, role, s["plan"]))}).add_edge("planner", role)
    graph.add_node("file", lambda s: {"rounds": len(s[key])}).add_edge(["executor", "reviewer"], "file")
    graph.compile().invoke({"job": JOB})


def mapped(server):
    server.play({**SCRIPT, "executor": [DRAFT, RULE, VERDICT]})
    graph = StateGraph(State).add_node(*planner(server)).add_edge(START, "planner")
    graph.add_node("executor", lambda part: {"notes": [ask(server, "executor", f"Do: {part['plan']}")]})
    graph.add_conditional_edges(
        "planner", lambda s: [Send("executor", {"plan": s["plan"][n : n + 100]}) for n in (0, 100, 200)]
    )
    graph.add_node("reviewer", lambda s: {"verdict": ask(server, "reviewer", "\n".join(s["notes"]))})
    graph.add_edge("executor", "reviewer").compile().invoke({"job": JOB})


def loop(server):
    server.play(
        {"planner": [PLAN, PLAN.replace("three points", "five points"), f"{PLAN[:62]} {RULE}"], "reviewer": [VERDICT]}
    )

    def write(state):
        return {"plan": ask(server, "planner", f"{state.get('plan', state['job'])}\n{state['verdict']}")}

    def review(state):
        update = {"verdict": ask(server, "reviewer", state["plan"]), "rounds": state["rounds"] + 1}
        return Command(update=update, goto="planner" if update["rounds"] < 3 else END)

    line(("planner", write), ("reviewer", review)).invoke({"job": JOB, "rounds": 0})


def subgraph(server, inner_state):
    server.play(SCRIPT)
    inner = line(("executor", lambda s: {"draft": ask(server, "executor", brief(s["plan"]))}), state=inner_state)
    rule = "rules", lambda s: {"rule": RULE}
    line(
        planner(server, notes=["The hatch key is in the office."]), rule, ("work", inner), ("file", lambda s: {})
    ).invoke({"job": JOB})


class Narrow(TypedDict, total=False):
    plan: str
    draft: str


class Private(Narrow):
    remark: str


def unreturned(server):
    server.play(SCRIPT)
    inner = line(("executor", lambda s: {"remark": ask(server, "executor", brief(s["plan"]))}), state=Private)
    line(planner(server), ("work", inner), ("file", lambda s: {}), state=Both).invoke({"job": JOB})


class Both(Narrow):
    job: str


def undeclared(server):
    server.play(SCRIPT)
    executor = "executor", lambda s: {"drat": ask(server, "executor", brief(s["plan"]))}
    line(planner(server), executor, ("file", lambda s: {})).invoke({"job": JOB})


def tools(server):
    server.play({"executor": [{"tool": "look_up_rule"}, DRAFT]})
    bound = model(server).bind_tools([look_up_rule])
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([look_up_rule]))
    graph.add_node("executor", lambda s: {"messages": [bound.invoke([("system", "executor"), *s["messages"]])]})
    graph.add_edge(START, "executor").add_conditional_edges("executor", tools_condition).add_edge("tools", "executor")
    graph.compile().invoke({"messages": [("user", JOB)]})


def chat(server, passing):
    server.play(SCRIPT)

    def speak(role, take):
        return role, lambda s: {"messages": [model(server).invoke([("system", role), *take(s["messages"])])]}

    nodes = (
        speak("planner", list),
        speak("executor", lambda m: [("user", brief(passing(m[-1].content)))]),
        speak("reviewer", list),
    )
    line(*nodes, state=MessagesState).invoke({"messages": [("user", JOB)]})


class Typed(BaseModel):
    job: str
    plan: str = ""
    draft: str = ""


def chain(server, role, template):
    return ChatPromptTemplate([("system", role), ("user", template)]) | model(server) | StrOutputParser()


def typed(server, passing):
    server.play(SCRIPT)
    first = "planner", lambda s: {"plan": chain(server, "planner", "{job}").invoke({"job": s.job})}
    second = (
        "executor",
        lambda s: {"draft": chain(server, "executor", "Plan: {plan}").invoke({"plan": passing(s.plan)})},
    )
    line(first, second, state=Typed).invoke(Typed(job=JOB))


def chains(server, passing):
    server.play(SCRIPT)
    first = chain(server, "planner", "{job}").with_config(run_name="planner")
    second = chain(server, "executor", "Plan: {plan}").with_config(run_name="executor")
    (first | (lambda plan: {"plan": passing(plan)}) | second).invoke({"job": JOB})


def stopped(server):
    server.play({"planner": [{"text": PLAN[:100], "finish": "length"}]})
    line(planner(server)).invoke({"job": JOB})


PROGRAMS = {
    **{name: partial(relay, passing=passing) for name, passing in PASSES.items()},
    "streamed-head": partial(relay, passing=PASSES["head"], streaming=True, stream_usage=True),
    "compacted": compacted,
    "gathered": partial(fan, key="notes", wrap=lambda text: [text]),
    "last-wins": partial(fan, key="verdict", wrap=str),
    "mapped": mapped,
    "loop": loop,
    "narrow-subgraph": partial(subgraph, inner_state=Narrow),
    "doubling-subgraph": partial(subgraph, inner_state=State),
    "unreturned": unreturned,
    "undeclared": undeclared,
    "tools": tools,
    "stopped": stopped,
    **{
        f"{f.__name__}-{how}": partial(f, passing=PASSES[how])
        for f in (chat, typed, chains)
        for how in ("whole", "head")
    },
}
