"""Pydantic AI's medical triage example: one patient, for whom a specialist and then the senior doctor are asked."""

import asyncio

from kit import prose, role_in, serve, turn
from scripted import call

SIGNS = {"triage": "triage clinician", "senior": "senior clinician", "specialist": "cardiology specialist"}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    plan = {"plan_summary": prose("plan", 5), "refer_to_specialist": None, "follow_up_days": 3}
    if role == "senior":
        return role, call("final_result", **plan)
    if role == "specialist":
        fields = ("diagnosis", "differential", "recommended_tests", "immediate_actions")
        lists = {field: [prose([field, n], 1) for n in range(2)] for field in fields}
        return role, call("final_result", **lists, estimated_time_minutes=30)
    if number == 1:
        return role, call("consult_specialist", specialty="cardiology", question=prose(key, 5))
    if number == 2:
        texts = {name: prose([key, name], 4) for name in ("reason_for_escalation", "initial_complaint")}
        return role, call("consult_senior_doctor", **texts)
    return role, call("final_result", treatment_plan=plan, final_status="escalated")


def main():
    serve(answer)
    from medical_agent_delegation import MedicalTriageSystem, PatientInfo

    patient = PatientInfo("P001", 64, [prose(["condition", n], 1) for n in range(3)])
    print(asyncio.run(MedicalTriageSystem().handle_patient(prose("complaint", 5), patient)))
