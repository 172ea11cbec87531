"""Two of optillm's approaches, without its server: a mixture of three agents, and a search over plans."""

from kit import SRC, absent, prose, role_in, serve, several_choices, stub, turn

SIGNS = {
    "critic": "Please provide your critique",
    "writer": "Critiques of all candidates",
    "deriver": "new observations derived",
    "observer": "non-obvious, and correct observations",
    "solver": "brainstorm a natural language solution",
    "coder": "Please implement the solution",
    "candidates": "",
}


def answer(request, text):
    role, _ = key = turn(role_in(text, SIGNS))
    if role == "candidates":
        return role, "\f".join(prose([key, n], 6) for n in range(3))
    if role in ("observer", "deriver"):
        return role, "\n".join(f"{n}. {prose([key, n], 2)}" for n in (1, 2, 3))
    return role, prose(key, 7)


def main(approach):
    serve(answer)
    several_choices()
    absent("optillm.conversation_logger")
    stub("optillm", __path__=[str(SRC / "optillm")], conversation_logger=None)
    from openai import OpenAI
    from optillm.moa import mixture_of_agents
    from optillm.plansearch import plansearch

    solve = mixture_of_agents if approach == "moa" else plansearch
    print(solve("You are a careful analyst.", prose("request", 5), OpenAI(), "gpt-4o")[0])
