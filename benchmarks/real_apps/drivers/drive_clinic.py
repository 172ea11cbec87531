"""AgentClinic: a doctor asks a patient twice, orders a test, and gives a diagnosis that a moderator checks."""

import json
from pathlib import Path
from types import SimpleNamespace

from kit import absent, phrase, prose, role_in, serve, turn

SIGNS = {
    "moderator": "Are these the same",
    "reader": "measurement reader",
    "patient": "You are a patient",
    "doctor": "",
}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    lead = {3: "REQUEST TEST: ", 5: "DIAGNOSIS READY: "}.get(number, "") if role == "doctor" else ""
    return role, "Yes" if role == "moderator" else lead + prose(key, 3)


def main():
    absent("anthropic", "transformers", "replicate")
    import agentclinic
    import openai

    openai.api_base = f"{serve(answer).url}/v1"
    agentclinic.time = SimpleNamespace(sleep=lambda seconds: None)
    case = {
        "Objective_for_Doctor": prose("objective", 2),
        "Patient_Actor": {"History": prose("history", 3), "Symptoms": [phrase(n) for n in range(3)]},
        "Physical_Examination_Findings": {"Vital_Signs": prose("signs", 2)},
        "Test_Results": {"Blood_Tests": prose("blood", 2)},
        "Correct_Diagnosis": phrase("diagnosis"),
    }
    Path("agentclinic_medqa.jsonl").write_text(json.dumps({"OSCE_Examination": case}))
    agentclinic.main("scripted", None, "llm", "None", "None", *["gpt4o"] * 4, 1, "MedQA", False, 8)
