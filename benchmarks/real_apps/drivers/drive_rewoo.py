"""ReWOO: a plan of three searches, of which the last uses the others' evidence, and the solver. Search is a stub."""

from types import SimpleNamespace

from kit import absent, phrase, prose, serve, stub, turn


def answer(request, text):
    role, _ = key = turn("planner" if "make plans that can solve" in text else "solver")
    steps = (
        f"Plan: {prose([key, n], 2)}\n#E{n} = Google[{phrase([key, n])}{' given #E1' * (n == 3)}]" for n in (1, 2, 3)
    )
    return role, "\n".join(steps) if role == "planner" else prose(key, 2)


def main():
    address = f"{serve(answer).url}/v1"
    absent("geopy", "geopy.geocoders", "alpaca", "alpaca.lora", "langchain", "langchain.indexes")
    absent("langchain.agents", "langchain.agents.react", "langchain.agents.react.base", "langchain.document_loaders")
    stub("langchain.utilities", SerpAPIWrapper=lambda: SimpleNamespace(run=lambda query: prose(query[:30], 5)))
    stub("langchain.utilities.wolfram_alpha", WolframAlphaAPIWrapper=object)
    import openai
    from algos.PWS import PWS_Base

    openai.api_base = address
    agent = PWS_Base(planner_model="gpt-4", solver_model="gpt-4", available_tools=["Google"])
    print(agent.run(prose("request", 3))["output"])
