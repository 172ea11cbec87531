"""A Japanese tool result goes to one prompt as ASCII-escaped JSON and to the next as folded YAML with sorted keys; every value arrives."""

NEEDS = "langchain"
STEPS = ["fetch", "plan", "announce"]
CALLS = 3
EXPECT = []

import json
import os
from typing import TypedDict

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")
import yaml
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from scripted import call, in_turn, serve

MENU = {
    "日付": "6月12日",
    "確定": True,
    "代替食": None,
    "献立": [
        {
            "料理": "鯖の味噌煮",
            "食数": 420,
            "注意": "小骨が残っている場合があります。\n低学年には「よく噛んで食べる」よう声をかけてください。",
        },
        {
            "料理": "ほうれん草の胡麻和え",
            "食数": 415,
            "注意": "ごまを使用しています。アレルギーのある児童五名には配膳しないでください。",
        },
    ],
    "supplier_note": 'The fish arrives chilled at 07:30 in crates marked "B/2"; keep it below 4 °C and don\'t refreeze any that is left over after service.',
}
PLAN = "七時半に鯖を受け取り、四度以下で保管します。九時から四百二十食分を煮込み、胡麻和えは混入を防ぐため別の調理台で四百十五食分を仕上げます。"
NOTICE = "六月十二日の給食は鯖の味噌煮とほうれん草の胡麻和えです。小骨に気をつけて、よく噛んで食べましょう。ごまアレルギーのある児童には胡麻和えを配膳しません。"
server = serve(in_turn(call("get_menu", day="6月12日"), PLAN, NOTICE))
model = ChatOpenAI(model="gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")


@tool
def get_menu(day: str) -> dict:
    """その日の給食の献立を返す。"""
    return MENU


class State(TypedDict, total=False):
    request: str
    menu: dict
    plan: str
    notice: str


def fetch(state: State):
    return {"menu": get_menu.invoke(model.bind_tools([get_menu]).invoke(state["request"]).tool_calls[0]["args"])}


def plan(state: State):
    return {
        "plan": model.invoke(f"{state['request']}\n調理計画を立ててください。\n{json.dumps(state['menu'])}").content
    }


def announce(state: State):
    menu = yaml.safe_dump(state["menu"], allow_unicode=True, width=50)
    return {
        "notice": model.invoke(f"{state['request']}\nお知らせを書いてください。\n{state['plan']}\n---\n{menu}").content
    }


graph = StateGraph(State).add_sequence([fetch, plan, announce]).add_edge(START, "fetch").compile()
print(graph.invoke({"request": "6月12日の給食について、調理計画と教室向けのお知らせを用意してください。"})["notice"])
second, third = (request["messages"][0]["content"] for request in server.requests[1:])
assert "鯖" not in second and json.loads(second.rpartition("\n")[2]) == MENU
assert yaml.safe_load(third.partition("---\n")[2]) == MENU and PLAN in third
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
