from handoff_trace.results.ablation.arm import Arm
from handoff_trace.results.ablation.sentences import fault_words


def test_two_faults_that_would_read_the_same_name_their_routes():
    ticket, policy, plan = (
        Arm(f"whole:{key}", "whole", None, step, key, step, "truncated", "app.py:9")
        for key, step in (("ticket", "writer"), ("policy", "writer"), ("plan", "judge"))
    )
    assert [fault_words(arm, [ticket, policy, plan]) for arm in (ticket, policy, plan)] == [
        "the cut in writer (ticket → writer), line 9",
        "the cut in writer (policy → writer), line 9",
        "the cut in judge, line 9",
    ]
