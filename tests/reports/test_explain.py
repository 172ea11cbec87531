import json

from tests.reports.recorded import record


def test_it_gives_each_value_with_its_fate_and_the_rule_that_reported_it(cli):
    record("run", {"a": [1]}, keep=31)
    result = cli("check", "--explain")
    (trace,) = json.loads(cli("check", "--explain", "--json").stdout)["traces"]
    (plan,) = [value for value in trace["values"] if value["producer"] == "planner"]
    (rule,) = [ruling["rule"] for ruling in plan["rulings"] if ruling["outcome"] == "loss"]
    assert [round(edge["share"] * plan["chars"]) for edge in plan["edges"] if edge["consumer"] == "executor"] == [31]
    assert (result.exit_code, f'Rule "{rule}"' in result.stdout, "executor's input 29%" in result.stdout) == (
        1,
        True,
        True,
    )
