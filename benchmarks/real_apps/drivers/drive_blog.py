"""The AI Cookbook's orchestrator, which plans a post of three sections, writes each, and reviews them."""

import importlib
import json

from kit import phrase, prose, serve, turn


def answer(request, text):
    role, _ = key = turn(request["response_format"]["json_schema"]["name"])
    if role == "OrchestratorPlan":
        sections = [
            {"section_type": phrase([key, n]), "description": prose([key, n], 5), "style_guide": prose([n, key], 2)}
            for n in range(3)
        ]
        reply = {"topic_analysis": prose(key, 3), "target_audience": prose([key], 2)}
        return role, json.dumps(reply | {"sections": [each | {"target_length": 300} for each in sections]})
    if role == "SectionContent":
        return role, json.dumps({"content": prose(key, 8), "key_points": [phrase([key, n]) for n in range(2)]})
    return role, json.dumps({"cohesion_score": 0.8, "suggested_edits": [], "final_version": prose(key, 12)})


def main():
    serve(answer)
    orchestrator = importlib.import_module("4-orchestrator").BlogOrchestrator()
    print(orchestrator.write_blog(prose("request", 2))["review"].final_version)
