"""One ablation before it runs: its arms, which of them are still to do, and what they will cost."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from handoff_runners.ablation.matching import is_sampled
from handoff_runners.ablation.parent import RecordedRun
from handoff_runners.ablation.plan import PlannedArm, Untested, plan_ablation
from handoff_runners.ablation.record import reply_of, request_in
from handoff_trace.model.trace import Call
from handoff_trace.results.ablation import Arm, arm_of, latest_arms
from handoff_trace.results.ablation.pairing import pairing_of
from handoff_trace.results.reader import Results
from handoff_trace.results.usage import Usage, known_sum

_CHARS_A_TOKEN = 4
_DELIBERATE = "A declared filter or an accepted finding may hide text on purpose. It is undone only if --arm names it."


class Experiment:
    def __init__(self, results: Results, parent: RecordedRun, patterns: Sequence[str] = ()) -> None:
        """Nothing of the program's is imported or run."""
        self.results, self.parent = results, parent
        self.earlier = [run for run in results.runs() if run.parent == parent.info.id]
        self._finished = {name: run for name, run in latest_arms(self.earlier).items() if run.status == "ok"}
        plan = plan_ablation(parent)
        self.chosen = plan.choose(patterns)
        self.pending = [each for each in self.chosen if not self._is_done(each.arm)]
        unnamed = (each.arm for each in plan.arms if each.only_if_named and each not in self.chosen)
        self.untested = [
            *plan.untested,
            *(Untested(arm.name, _DELIBERATE) for arm in unnamed if not self._is_done(arm)),
        ]

    @property
    def runs_expected(self) -> tuple[int, int]:
        """How often the program will run, at least and at most."""
        least = len(self.pending) + (not self.parent.is_built_in)
        return least, least + sum(bool(self.sampled_calls(each)) for each in self.pending)

    @property
    def objection(self) -> str:
        """Why the program may not start: it would do something that cannot be held back, and is not allowed."""
        reach, allowed = self.parent.reach, self.parent.allowed
        servers = [server for server in reach.servers if not allowed.has_server(server)]
        return self.asking_for(servers, [tool for tool in reach.unholdable if not allowed.has_tool(tool)])

    @staticmethod
    def asking_for(servers: Iterable[str], tools: Iterable[str]) -> str:
        servers, tools = sorted(servers), sorted(tools)
        said = [f"Outside its tools, the program sends requests or mail to {', '.join(servers)}."] if servers else []
        said += [f"It runs {', '.join(tools)} in a way that cannot be held back."] if tools else []
        flags = " ".join(f"--allow {name}" for name in (*servers, *tools))
        return (
            " ".join([*said, f"Every experiment would do so again, for real. If that is safe, pass {flags}."])
            if said
            else ""
        )

    @property
    def usage_expected(self) -> dict[str | None, Usage]:
        """By model, about the most that its new calls may use. Text that is put back may be in each later prompt."""
        calls = (call for trace in self.parent.traces for call in trace.calls if not self.parent.holder_of(trace, call))
        sent_each_time = [call for call in calls if request_in(call) and not reply_of(call)]
        expected = [(call, 0) for call in sent_each_time * self.runs_expected[1]]
        for planned in self.pending:
            adds = {name: sum(each.adds for each in undos) for name, undos in planned.undos.items()}
            expected += [(call, adds.get(call.span.trace_id, 0)) for call in planned.calls_affected(self.parent)]
            expected += [(call, 0) for call in self.sampled_calls(planned)]
        usage: dict[str | None, Usage] = {}
        for call, chars in expected:
            one = Usage.of([call])
            one = replace(one, input_tokens=known_sum([one.input_tokens, chars // _CHARS_A_TOKEN]))
            usage[call.model] = usage.get(call.model, Usage()) + one
        return usage

    def calls_expected(self, planned: PlannedArm) -> list[Call]:
        """Recorded calls like the new ones that it may make."""
        return [*planned.calls_affected(self.parent), *self.sampled_calls(planned)]

    def sampled_calls(self, planned: PlannedArm) -> list[Call]:
        """Those to send again unchanged. Our own pipelines give each task its seed, and a recording has one reply."""
        fixed = self.parent.is_built_in or self.parent.info.replayed or planned.arm.change == "control"
        return [] if fixed else [*filter(is_sampled, planned.calls_affected(self.parent))]

    def _is_done(self, arm: Arm) -> bool:
        """A name passes to another fault once one is accepted. The first release did not say which an arm undid."""
        run = self._finished.get(arm.name)
        if run is None or set(arm_of(run).undoes or arm.undoes) != set(arm.undoes):
            return False
        # It may have been stopped at, or misled by, a tool that is allowed now. The last release ran tools unasked.
        allowed = run.settings.get("allowed")
        if not self.parent.allowed_by_user <= set(allowed or ()) or (allowed is None and self.parent.reach.holdable):
            return False
        return not ((pairing := pairing_of(run)) and pairing.sampled) or arm.sent_again.name in self._finished
