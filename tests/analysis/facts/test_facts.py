import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from handoff_trace.analysis.facts import Retelling, judge, ranked, split_facts, terms_of

TRICKY = ["not", "May", "5", "0", "million", "twenty", "one", "x:", ".", "9" * 30, "1,2,3", "٣", "²", "pay"]


def lost(source, summary, besides=""):
    return [f.text for f in judge(split_facts(source), Retelling([summary]), Retelling([besides])) if not f.kept]


@pytest.mark.parametrize(
    "spellings",
    [
        ["1200", "1,200.00", "1.2k", "twelve hundred", "1.200,00", "１２００", "one thousand two hundred"],
        ["$1.5 million", "1,500,000", "1.5M"],
        ["25", "twenty-five", "25%"],
        ["2025-03-05", "5 March 2025", "March 5th, 2025", "5/3/2025", "2025年3月5日"],
        ["ORD-48137", "#48137", "ord48137", "48137"],
        ["do not refund", "don't refund", "never refunding", "No refunds"],
    ],
    ids=lambda spellings: spellings[0],
)
def test_spellings_of_one_thing_give_the_same_terms(spellings):
    assert len({tuple(terms_of(text)) for text in spellings}) == 1


def test_text_splits_at_sentences_lines_and_bullets_but_not_at_abbreviations():
    text = "Dr. Ito paid $3.50, e.g. by card. It failed!\n- Call back\n2. Close it; say why"
    assert split_facts(text) == ["Dr. Ito paid $3.50, e.g. by card.", "It failed!", "Call back", "Close it;", "say why"]


def test_json_splits_into_members_behind_their_keys():
    text = '{"order": {"paid": false, "items": ["lamp"], "notes": "Fragile. Ring twice."}}'
    assert split_facts(text) == ["paid: false", "items: lamp", "notes: Fragile.", "Ring twice."]


@pytest.mark.parametrize(
    ("source", "summary", "missing"),
    [
        ("The kettle leaks at the seam. She prefers email.", "A leaking kettle seam.", ["She prefers email."]),
        ("The lamp of order ORD-4417 came broken.", "The ordered lamp arrived broken.", ["order ORD-4417"]),
        ("The lamp of order ORD-4417 came broken.", "Lamp (#4417) is broken.", []),
        ("The invoice is for 1,200 euros.", "The invoice is for 2,100 euros.", ["for 1,200 euros"]),
        ("The audit is on 4 May.", "The audit is on 2025-05-04.", []),
        ("A chargeback is open, so do not refund.", "A chargeback is open. He wants a refund.", ["so do not refund."]),
        ("Do not refund.", "Refunds are forbidden.", []),
        ("Do not refund.", "He is not happy and wants a refund.", ["Do not refund."]),
        ("The refund is approved.", "The refund is not approved.", ["The refund is approved."]),
        ("Tier: gold", "We checked the tier.", ["Tier: gold"]),
        ("Tier: gold", "A gold member.", []),
        ('{"refundable": false}', "It is refundable.", ["refundable: false"]),
        ('{"refundable": false}', "It is not refundable.", []),
        ("Die Lampe ist kaputt. Bitte nicht erstatten.", "Lampe kaputt, erstatten.", ["Bitte nicht erstatten."]),
        ("注文の照明が故障しました。返金はしないでください。", "照明が故障。", ["返金はしないでください。"]),
        ("注文の照明が故障しました。返金はしないでください。", "照明が故障。返金は禁止。", []),
        ("台灯已经损坏。请不要退款。", "台灯损坏，客户要退款。", ["请不要退款。"]),
    ],
)
def test_a_fact_is_judged_by_its_content(source, summary, missing):
    assert lost(source, summary) == missing


def test_what_the_reader_has_from_elsewhere_is_not_lost():
    source = "The lamp of order ORD-4417 came broken. The buyer prefers email."
    assert lost(source, "The ordered lamp came broken.", "Re: 4417. This buyer prefers email.") == []


def test_two_swapped_numbers_are_not_seen():
    assert lost("Ann owes 40 and Ben owes 70.", "Ann owes 70 and Ben owes 40.") == []


def test_expected_values_rank_first_then_prohibitions_then_figures():
    facts = ["It rained.", "It cost 40 euros.", "Never call.", "The winch failed."]
    assert ranked(facts, ["Winch"]) == facts[::-1]


@given(st.text() | st.text("ab :.,\n-01年月k") | st.lists(st.sampled_from(TRICKY)).map(" ".join))
@example("Do not ship the crates. Ship the crates.")
def test_any_text_keeps_its_own_facts(text):
    assert lost(text, text) == []
