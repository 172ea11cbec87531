"""TinyTroupe: two people talk for three rounds, and what they agreed is extracted."""

import json
import time

from kit import absent, also_post, embeddings, phrase, prose, serve, turn

PEOPLE = ("Lisa", "Oscar")
MEMORY = {"type": "consolidated", "simulation_timestamp": "2026-01-02T09:00:00"}


def answer(request, text):
    if "cognitive_state" not in json.dumps(request.get("response_format")):
        role, _ = key = turn("extractor" if "Extraction objective" in text else "consolidator")
        memories = [MEMORY | {"content": prose([key, n], 2)} for n in range(2)]
        return role, json.dumps({"agreed": prose(key, 2)} if role == "extractor" else {"consolidation": memories})
    role, other = PEOPLE if "Lisa's work" in request["messages"][0]["content"] else PEOPLE[::-1]
    key = turn(role)
    deeds = (("THINK", prose([key, "thought"], 2), ""), ("TALK", prose(key, 4), other), ("DONE", "", ""))
    state = {"goals": prose([key, "goals"], 1), "context": [phrase(key)], "attention": other, "emotions": "calm"}
    actions = [dict(zip(("type", "content", "target"), each, strict=True)) for each in deeds]
    return role, json.dumps({"actions": actions, "cognitive_state": state})


def main():
    also_post(serve(answer), "/embeddings", embeddings)
    absent("llama_index.readers.web", "ipywidgets", "markdown", "pypandoc", "seaborn", "textdistance")
    absent("matplotlib", "matplotlib.pyplot", "scipy", "scipy.stats")
    time.sleep = lambda seconds: None
    from tinytroupe.agent import TinyPerson
    from tinytroupe.environment import TinyWorld
    from tinytroupe.extraction import ResultsExtractor

    people = [TinyPerson(name) for name in PEOPLE]
    for person in people:
        person.define("occupation", f"{person.name}'s work. {prose(person.name, 2)}")
    world = TinyWorld("Office", people, initial_datetime=None)
    world.make_everyone_accessible()
    people[0].listen(prose("user", 3))
    world.run(3, parallelize=False, randomize_agents_order=False)
    print(ResultsExtractor().extract_results_from_world(world, "What they agreed", fields=["agreed"]))
