"""τ-bench's tool-calling agent, talking to its simulated user. The orders are made up."""

from kit import prose, serve, turn
from scripted import call


def answer(request, text):
    role, number = key = turn("agent" if request.get("tools") else "user")
    if role == "user":
        # The first is asked for before the task is set.
        return role, "###STOP###" if number == 5 else prose(key, 3)
    return role, call("get_order_details", order_id=f"#W{number}") if number % 2 else prose(key, 4)


def main():
    serve(answer)
    from tau_bench.agents.tool_calling_agent import ToolCallingAgent
    from tau_bench.envs.base import Env
    from tau_bench.envs.retail.tools import ALL_TOOLS
    from tau_bench.envs.retail.wiki import WIKI
    from tau_bench.types import Task

    orders = {f"#W{n}": {"status": "delivered", "notes": prose(n, 4), "history": [prose([n], 1)]} for n in (1, 3, 5)}
    task = Task(user_id="u1", actions=[], instruction=prose("request", 4), outputs=[])
    shop = Env(lambda: {"orders": orders}, ALL_TOOLS, [task], WIKI, [], "llm", "gpt-4o", "openai", 0)
    print(ToolCallingAgent(shop.tools_info, shop.wiki, "gpt-4o", "openai").solve(shop, 0).reward)
