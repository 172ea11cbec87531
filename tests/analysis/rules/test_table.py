from handoff_trace.analysis.ledger.parts import TextPart
from handoff_trace.analysis.rules.state_wording import STATE_WORDINGS
from handoff_trace.analysis.rules.table import FINE, NOTE, RULES, Rule
from handoff_trace.analysis.rules.wording import WORDINGS, Said
from tests.analysis.ledger.building import ASK, OTHER, PLAN, Builder


def cut_plan():
    return Builder().agent("planner", ASK, PLAN).agent("executor", f"Plan: {PLAN[:95]}\nGo.", OTHER).analysis()


def test_the_rules_that_report_are_those_that_have_a_wording():
    reporting = {rule.name for rules in RULES.values() for rule in rules if rule.outcome != FINE}
    assert reporting == WORDINGS.keys() | STATE_WORDINGS.keys()


def test_a_finding_has_a_ruling_about_its_value():
    analysis = cut_plan()
    (ruling,) = (ruling for ruling in analysis.rulings if ruling.outcome == "loss")
    assert ruling.rule == analysis.findings[0].evidence
    assert [value.text for value in analysis.ledger.values if value.id == ruling.value_id] == [PLAN]


def test_a_dismissal_gives_its_reason():
    trace = Builder().agent("planner", ASK, PLAN)
    analysis = trace.step("reader", prompts=[f"Part: {PLAN[:140]}\nGo.", f"Part: {PLAN[140:]}\nGo."]).analysis()
    assert analysis.findings == []
    assert {(ruling.outcome, ruling.reason) for ruling in analysis.rulings} == {
        (FINE, "The other parts went on as further chunks.")
    }


def test_a_new_finding_takes_one_rule_and_one_wording(monkeypatch):
    rule = Rule("plans", NOTE, "A plan is cut.", lambda gap: gap.route.producer == "planner")
    monkeypatch.setitem(RULES, TextPart, [rule, *RULES[TextPart]])
    monkeypatch.setitem(WORDINGS, "plans", lambda gap: Said("truncated", "cut", f"{gap.route.step} cut it."))
    assert [(f.severity, f.message) for f in cut_plan().findings] == [("note", "executor cut it.")]
