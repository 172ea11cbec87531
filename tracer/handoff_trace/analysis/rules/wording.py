"""What is said of a gap, by the name of the rule that reported it. `state_wording` has those of shared state."""

from collections.abc import Callable
from typing import Any, NamedTuple

from handoff_trace.analysis.ledger import contracts, declared, fields, models, parts, tools, unsent
from handoff_trace.analysis.ledger.cut_results import cut_result
from handoff_trace.analysis.ledger.gaps import Gap, Route
from handoff_trace.analysis.ledger.observed.cuts import WatchedCut
from handoff_trace.analysis.ledger.observed.missing import MissingKey
from handoff_trace.analysis.ledger.rewording import Rewording
from handoff_trace.model.findings import Kind
from handoff_trace.model.payloads import holds, is_conversation
from handoff_trace.phrases import some_of


class Said(NamedTuple):
    kind: Kind
    headline: str
    message: str
    fix: str = ""
    # What tells it from other faults of its kind at the same place. Baselines hold it, so it does not change.
    cause: str = ""
    amount: int | None = None


Wording = Callable[[Any], Said]
_ACCEPT = "If that is meant, end the line with `# handoff: ok`."
_RAISE = "Raise or remove the limit in {culprit}."
# The reader of a transcript may not own the agent's code.
_READ_ON = "Have the agent read the rest or ask for less, or raise its limit on what it is shown."
_SAY_AGAIN = "Say it again, or put it in the instruction file that the agent reads at every turn."
_KEPT = {"head": "the first", "tail": "the last", "ends": "the first and last", "middle": "some"}
_CAUSES = {"words": "characters", "messages": "items"}
_MOST_LISTED, _LONGEST_QUOTED = 10, 80


def _names(gap: Gap) -> dict[str, str]:
    """For a template's {subject}, {producer}, {consumer}, {receiver}, {culprit}, {key} and the like."""
    route = gap.route
    consumer, key, count = route.consumer or "the next step", route.full_key, len(route.lost)
    receiver = f"{consumer}'s prompt" if route.hop == "prompted" else consumer
    messages, are = (f"{count:,} messages", "are") if count > 1 else ("A message", "is")
    producer = route.producer or "the user"
    return {
        "subject": _subject(route),
        "producer": producer,
        "consumer": consumer,
        "receiver": receiver,
        "culprit": _culprit(route, receiver),
        "step": route.step or consumer,
        "key": key or "",
        "noun": route.noun,
        "asked": (route.observation and route.observation.key) or "",
        "messages": messages,
        "are": are,
        "what": f"The result of `{key}`" if key else f"{messages} from {producer}",
    }


def _subject(route: Route) -> str:
    owner = f"{route.producer}'s" if route.producer else "the run's"
    noun = route.noun if route.producer or route.noun != "output" else "input"
    return f"{owner} `{route.full_key}`" if route.full_key else f"{owner} {noun}"


def _culprit(route: Route, receiver: str) -> str:
    if route.basis == "declared":
        return "the boundary" if route.handoff.boundary in (None, "<lambda>") else f"`{route.handoff.boundary}`"
    if route.step and (route.step != route.consumer or route.hop != "prompted"):
        return route.step
    return f"the code that builds {receiver}" if route.hop == "prompted" else f"the code before {receiver}"


def _said(kind: Kind, cause: str, headline: str, message: str, fix: str) -> Wording:
    def wording(gap: Gap) -> Said:
        names = _names(gap)
        return Said(kind, headline, message.format_map(names), fix.format_map(names), cause)

    return wording


def _part(fix: str = _RAISE, sequel: str = "") -> Wording:
    def wording(gap: Gap) -> Said:
        names, route = _names(gap), gap.route
        end, kept, total, unit = _measure(gap)
        if isinstance(gap, WatchedCut) and is_conversation(gap.whole):
            names["subject"], unit = "a conversation", "messages"
        elif isinstance(gap, WatchedCut) and not (gap.origins or route.producer or route.full_key):
            names["subject"] = "a text" if gap.is_text else "a list"
        message = f"Only {end} {kept:,} of {total:,} {unit} of {names['subject']} reached {names['receiver']}."
        if route.step not in (None, route.consumer) and route.basis != "declared":
            message += f" It was cut in {route.step}."
        advice = fix.format_map(names) + (f" {_ACCEPT}" if route.observation else "")
        advice = _READ_ON if gap.flow.is_rebuilt else advice
        headline = f"cut to {kept:,} {unit if kept != 1 else unit[:-1]}"
        return Said("truncated", headline, message + sequel, advice, _CAUSES.get(unit, unit), kept)

    return wording


def _cut(gap: Gap) -> Said:
    """A text that stops between words or sentences need not have met a limit."""
    is_plain = isinstance(gap, parts.TextPart) and not gap.is_limit
    return _part("Look for a limit, a pattern or an index in {culprit}." if is_plain else _RAISE)(gap)


def _failure_cut(gap: Gap) -> Said:
    cut = cut_result(gap)
    return _part(sequel=f" The rest tells of a failure: {_quoted((cut and cut.failure) or '')}")(gap)


def _measure(gap: Gap) -> tuple[str, int, int, str]:
    """Which part was kept, how much of how much, and counted in what."""
    whole = gap.route.produced
    if isinstance(gap, WatchedCut):
        unit = "characters" if isinstance(gap.whole, str) else "words" if gap.is_text else "items"
        ends = (gap.ranges[0][0] == 0, gap.ranges[-1][1] == len(gap.whole))
        end = {(True, False): "head", (False, True): "tail", (True, True): "ends"}.get(ends, "middle")
        return _KEPT[end], sum(stop - start for start, stop in gap.ranges), len(gap.whole), unit
    if isinstance(gap, parts.ListPart | declared.Changed) and isinstance(whole, list):
        kept = gap.kept if isinstance(gap, parts.ListPart) else gap.change.seen
        return _KEPT["head" if kept == whole[: len(kept)] else "tail"], len(kept), len(whole), "items"
    return _KEPT[_end_kept(gap)], gap.route.seen_chars or 0, len(whole), "characters"


def _end_kept(gap: Gap) -> str:
    if isinstance(gap, tools.Preview) and gap.is_head:
        return "head"
    if not isinstance(gap, parts.TextPart):
        return gap.cut.kept if isinstance(gap, declared.Changed) and gap.cut else "middle"
    kept = (gap.kept or gap.taken.excerpt.cut).kept
    # What stands before the part in an earlier prompt is that prompt's own wording.
    return "head" if kept == "middle" and gap.taken.source.author == "prompt" else kept


def _request(gap: unsent.Request) -> Said:
    headline, message, fix = _DROPPED["request"]
    if gap.route.lost == [unsent.MEDIA]:
        message = "{consumer}'s request holds an image, a sound or a file, and no prompt has that."
        fix = "Use a model that takes it, and tell its client so."
    return _said("dropped", "request", headline, message, fix)(gap)


def _window(gap: WatchedCut) -> Said:
    kept = sum(end - start for start, end in gap.ranges)
    last = "message" if kept == 1 else f"{kept:,} messages"
    message = f"{_names(gap)['receiver']} keeps the last {last}, and older ones have left it."
    fix = f"If the model still needs them, keep more or summarise what leaves. {_ACCEPT}"
    return Said("dropped", "left the context", message, fix, "left_context")


def _marker(gap: unsent.Marked) -> Said:
    names, sign = _names(gap), f"with the marker “{gap.marker}”" if gap.marker else "as JSON that breaks off"
    message = f"{names['subject']} reached {names['receiver']} {sign}. The trace does not hold what was cut."
    fix = f"Raise the limit in {names['culprit']}, or let the model ask for the rest."
    fix = _READ_ON if gap.flow.is_rebuilt else fix
    return Said("truncated", "says that it was cut" if gap.marker else "breaks off", message, fix, "marker")


def _unprinted(gap: unsent.Unprinted) -> Said:
    if gap.name == "undefined":
        message = f"{_names(gap)['receiver']} has {_quoted(gap.name)} in place of a value."
        fix = "Check the name of the property, and that the function which gives it returns."
        return Said("dropped", "prompt has `undefined` for a value", message, fix, "undefined")
    message = f"{_names(gap)['receiver']} has {_quoted(gap.name)} in place of that object's content."
    fix = "Await it, call it, or take its text, before it goes into the prompt."
    return Said("dropped", "prompt has an object's name for its content", message, fix, "object_unprinted")


def _unknown_key(gap: MissingKey) -> Said:
    names, held = _names(gap), ", ".join(f"`{key}`" for key in gap.keys_alike)
    message = f"{names['step']} asked for `{names['asked']}`, which nothing in the run held, and got an empty default."
    fix = f"If {names['receiver']} needs it, check the key's spelling. {_ACCEPT}"
    return Said("dropped", _WRONG_KEY[0], message + f" The mapping has {held}." * bool(held), fix, "unknown_key")


def _misspelt_key(gap: MissingKey) -> Said:
    names = _names(gap)
    message = f"{names['step']} asked for `{names['asked']}`, which nothing in the run held, and got an empty default."
    sequel = f" The mapping has `{gap.meant}`, which did not reach {names['receiver']}."
    return Said("dropped", _WRONG_KEY[0], message + sequel, f"Ask for `{gap.meant}`. {_ACCEPT}", "misspelt_key")


def _altered(gap: declared.Changed) -> Said:
    produced, seen, names = gap.change.produced, gap.change.seen, _names(gap)
    if gap.change.kind == "truncated" or (isinstance(produced, dict | list) and holds(produced, seen)):
        cause, how = "narrowed", "narrowed to one of its parts"
    elif type(produced) is not type(seen):
        cause, how = "retyped", f"changed from {type(produced).__name__} to {type(seen).__name__}"
    elif isinstance(produced, int | float):
        cause, how = "number", "changed in value"
    else:
        cause = how = "reordered" if isinstance(produced, list) else "rewritten"
    message = f"On its way to {names['receiver']}, {names['subject']} was {how}."
    return Said("altered", how, message, f"Check that {names['culprit']} keeps what {names['receiver']} needs.", cause)


def _twice(gap: Gap) -> Said:
    names = _names(gap)
    what = f"The item {names['subject']}" if gap.route.path else names["subject"]
    fix = f"Make {names['culprit']} pass each item once."
    return Said("duplicated", "arrived twice", f"{what} reached {names['receiver']} twice.", fix)


def _outvoted(gap: declared.Outvoted) -> Said:
    kept = some_of([name or "the input" for name in gap.winners], 3)
    message = (
        f"Of {len(gap.handoff.writes)} writes, {_names(gap)['culprit']} kept that of {kept} and discarded that of "
    )
    fix = "Gather the writes into a list and let one step reconcile them."
    return Said("merge_lost", "discarded by the merge", f"{message}{gap.write.producer}.", fix)


def _field(gap: fields.DiscardedField) -> Said:
    key, parser = gap.route.full_key, f"`{gap.parser}`" if gap.parser else "the schema"
    message = f"{gap.route.producer}'s model wrote the field `{key}`, and {parser} discarded it."
    fix = f"Add `{key}` to the schema, or make the parser refuse a reply that it cannot read whole."
    return Said("dropped", "discarded from the reply", message, fix, "field_discarded")


def _overflow(how: str, fitted: str = "did not fit") -> Wording:
    def wording(gap: models.Overflow) -> Said:
        # A window that the request asked for cannot be the one in force, if the model read far less.
        is_in_force = gap.window and (gap.call.context_window or not gap.read or gap.read >= gap.window / 3)
        counts = {"words": gap.words, "read": gap.read, "before": gap.read_before, "expected": gap.expected}
        window = f" of {gap.window:,} tokens" if is_in_force else ""
        sequel = " A later call of the step went through." if gap.call.status == "failed" and gap.later else ""
        message = f"{gap.route.step}'s prompt {fitted} the model's window{window}{how.format_map(counts)}.{sequel}"
        return Said(
            "context_overflow", "did not fit the context window", message, "Shorten the prompt, or use a larger window."
        )

    return wording


# By ending: what happened, and the fix.
_ENDINGS = {
    "length": ("stopped at the token limit", "Raise the limit on the reply's tokens, or ask for a shorter reply."),
    "context_window": ("stopped at the end of the context window", "Shorten the prompt, or use a larger window."),
    "content_filter": ("was stopped by a content filter", "Check why a reply ended, and ask again in other words."),
    "unfinished": ("stopped unfinished", "A server may end a reply that repeats itself. Try a better prompt or model."),
    "incomplete": ("stopped unfinished", "Check the reply's status before you pass it on, and ask again."),
}


def _cut_reply(gap: models.CutReply) -> Said:
    headline, fix = _ENDINGS[gap.ending]
    how = f"stopped at the limit of {gap.limit:,} tokens" if gap.limit else headline
    message = f"The model's reply to {gap.route.step} {how}."
    if not gap.call.reply and any(reply.reasoning for reply in gap.call.replies):
        message += " It had spent them all on thinking." if gap.ending == "length" else " It held only thinking."
    message += " A later call of the step went through." if gap.was_continued else ""
    return Said("output_cut", headline, message, fix, gap.ending, gap.limit)


def _violation(gap: contracts.Violation) -> Said:
    check, producer, receiver = gap.check, gap.route.producer, gap.route.consumer or "the next step"
    who, retried = producer or "the run's input", check.result == "retried"
    outcome, sequel = {
        "retried": ("mended by a retry", f"Attempt {gap.mended} met it.")
        if gap.mended
        else ("retried", "It was tried again."),
        "passed": ("passed anyway", f"The broken payload went on to {receiver}."),
        "refused": (
            "refused",
            f"{'No attempt was left' if gap.attempt else 'It was refused'}, so {receiver} got nothing.",
        ),
    }[check.result]
    listed = [str(problem) for problem in check.problems[:_MOST_LISTED]]
    listed += [f"and {len(check.problems) - _MOST_LISTED} more"] if len(check.problems) > _MOST_LISTED else []
    subject = (
        f"Attempt {gap.attempt} of {who}" if gap.attempt else f"The output of {who}" if producer else "The run's input"
    )
    return Said(
        "contract_violation",
        f"broke {check.contract}, {outcome}",
        f"{subject} broke the contract {check.contract}{': ' if listed else ''}{'; '.join(listed)}. {sequel}",
        ""
        if retried
        else f"Check that {who} is told the contract's rules, allow more attempts, or use a stronger model.",
        f"{check.contract}:{check.result}{':mended' if gap.mended else ''}",
    )


def _omitted(gap: Rewording) -> Said:
    step, consumer, count = gap.route.step, gap.route.consumer, len(gap.lost)
    is_delegation = gap.stand_in.is_delegation
    beside = "the request itself beside the delegation" if is_delegation else "these facts beside the summary"
    fix = f"Give {consumer} {beside}, or name in the prompt of {step} what it must keep."
    fix = _SAY_AGAIN if gap.flow.is_rebuilt else fix
    if gap.required:
        quoted = ", ".join(map(_quoted, gap.required))
        message = f"{step} was given {quoted}, which must be kept, and {consumer} got it in no form."
        return Said("omitted", f"a fact that must be kept was left out by {step}", message, fix, "required")
    noun = "instruction" if len(gap.instructions) == count else "fact"
    facts, deed = (
        f"{count:,} {noun}{'s' * (count > 1)}",
        "delegated the request" if is_delegation else "put what it was given",
    )
    example = f"{', such as' if count > 1 else ':'} {_quoted((*gap.instructions, *gap.lost)[0])}"
    message = f"{step} {deed} in its own words, and {consumer} went without {facts}{example}"
    return Said("omitted", f"{facts} left out by {step}", message, fix, amount=count)


def _quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= _LONGEST_QUOTED else f'"{text[:_LONGEST_QUOTED].rstrip()}…"'


_NOTHING = "Nothing of {subject} reached {receiver}"
_PASS = "Let {culprit} pass it on, or accept this finding."
_WRONG_KEY = (
    "asked for under a key that nothing holds",
    "{step} asked for `{asked}`, which nothing in the run ever held, and got its default. "
    "{subject} lay in that mapping, and reached no later prompt.",
    f"Ask for the key that holds it. {_ACCEPT}",
)
_FILL = f"Fill it in: the string may lack its `f`, or its `.format()`. {_ACCEPT}"
_FIND_WHY = f"Find why `{{asked}}` is empty here: a missing `return`, a swallowed error, a wrong name. {_ACCEPT}"
# By rule: the headline, the message and the fix of a value that is `dropped`.
_DROPPED = {
    "asked": ("did not arrive", _NOTHING + ", which asked for it.", _PASS),
    "not_asked": ("did not arrive", _NOTHING + ", which did not ask for it.", _PASS),
    "reads_unknown": ("did not arrive", _NOTHING + "; the trace does not show if it was needed.", _PASS),
    "emptied": ("did not arrive", _NOTHING + ".", _PASS),
    "wrong_key": _WRONG_KEY,
    "wrong_field": _WRONG_KEY,
    "unfilled": (
        "left out by an unfilled placeholder",
        "{receiver} holds `{{{asked}}}` unfilled, and lacks {subject}.",
        _FILL,
    ),
    "empty_field": (
        "left out by an empty field",
        "{receiver} has nothing for `{asked}`, and {subject} reached no prompt.",
        _FIND_WHY,
    ),
    "always_empty": ("prompt has an empty field", "{receiver} has nothing for `{asked}`.", _FIND_WHY),
    "no_channel": (
        _WRONG_KEY[0],
        "{step} asked for `{asked}`, which nothing declares or writes, and {receiver} lacks {subject}.",
        _WRONG_KEY[2],
    ),
    "argument_unused": (
        "left out by a template",
        "The template has no place for `{asked}`, so {receiver} lacks {subject}.",
        f"Give `{{asked}}` a place in the template, or stop passing it. {_ACCEPT}",
    ),
    "blank_message": (
        "prompt has a message with nothing in it",
        "{receiver} has a {noun} that is empty or just says None.",
        "Check that the value which belongs there is set by then.",
    ),
    "placeholder": ("prompt holds an unfilled placeholder", "{receiver} holds `{{{asked}}}` unfilled.", _FILL),
    "result_unread": (
        "result reached no model",
        "A model called {producer}, and its result reached no prompt, no later step and not the answer.",
        "Give the result to the model that asked for it, or pass it on to {consumer}.",
    ),
    "result_replaced": (
        "result replaced before the model saw it",
        "A model called {producer}, and {receiver} answers that call with something else. No model saw the result.",
        "Let the model see each result once before anything clears or replaces it.",
    ),
    "result_fields": (
        "fields of the result not shown",
        "A model called {producer}, and some fields of the result are not in {receiver}.",
        "If the model needs them, put them in the tool's message.",
    ),
    "media": (
        "media reached no model",
        "{producer} returned an image, a sound or a file, and no prompt holds it.",
        "Use an API that takes media in a tool's result, or send it in a user message.",
    ),
    "call_unanswered": (
        "called and never run",
        "{producer}'s model called `{key}`. No prompt answers that call, and it was not seen to run.",
        "Run every call of a reply, and send back each result. Answer one that cannot be run with the error.",
    ),
    "second_handover": (
        "handed over in vain",
        "{producer}'s model called `{key}` beside another handover. Only the other agent ran.",
        "Switch off parallel tool calls for {producer}, or run the agents as tools.",
    ),
    "call_unseen": (
        "called and never answered",
        "{producer}'s model called `{key}`, and no prompt answers that call. The trace does not show whether it ran.",
        "Run the call, and give its result to the model.",
    ),
    "output_withheld": (
        "output not returned to its caller",
        "{producer} ran inside the tool {culprit}, which returned none of its output. No model saw it.",
        "Return {producer}'s output from {culprit}.",
    ),
    "sign_off": (
        "returned a sign-off in place of its report",
        "{culprit} returned only {producer}'s last words. The longer text that it wrote before reached no caller.",
        "Tell {producer} to end on its report, or return all that it said.",
    ),
    "branch_unjoined": (
        "output left out where the branches join",
        "{producer} ran beside another step, and {consumer} got only the other's output. No model saw {producer}'s.",
        "Give {consumer} the output of every branch.",
    ),
    "output_unused": (
        "reached no later step",
        "{subject} is in no later prompt and not in the answer. The program's own code may have read it.",
        "If {consumer} needs it, add it to what {consumer} is given.",
    ),
    "rest_unused": (
        "in part reached no prompt",
        "{receiver} has a part of {subject}. The rest is in no prompt, though code may have read it.",
        "If {consumer} needs it, check the pattern or filter that takes that part.",
    ),
    "pages_left": (
        "in part on no page",
        "{consumer} gets {subject} page by page, and some of it is on no page that reached a prompt.",
        f"If {{consumer}} needs all of it, check the range and the step of the loop. {_ACCEPT}",
    ),
    "read_not_prompted": (
        "read and left out of the prompt",
        "{consumer} read {subject}, and prompted without it. Its own code may be all that needed it.",
        "If {consumer}'s model needs it, put it in the prompt.",
    ),
    "passed_over": (
        "trimmed before any model saw it",
        "{messages} that {producer} added {are} in no prompt: {receiver} has only the later ones.",
        "Keep each message until a model has seen it.",
    ),
    "request": (
        "request reached no model",
        "{consumer} was to act on a request, and its model got nothing of it.",
        "Keep the request in {consumer}'s prompt.",
    ),
    "message_unprompted": (
        "message reached no model",
        "A message of the input is in no prompt. The program's own code may have read it.",
        "If a model needs it, put it in {receiver}.",
    ),
    "instructions_unsent": (
        "instructions never sent",
        "{consumer} has instructions of its own, and none of its prompts holds them.",
        "If it is given another agent's history, put its own instructions in front of that.",
    ),
    "erased": (
        "history erased without a summary of it",
        "{messages} left {receiver}, and what stands in their place was written without them.",
        "Give the summariser every message that its summary replaces.",
    ),
    "left_context": (
        "left the context",
        "{messages} from {producer} that the model had before {are} no longer in {receiver}.",
        "If {consumer} still needs that, keep more of the history or summarise it.",
    ),
    "instructions_left": (
        "system message left the context",
        "The conversation goes on in {receiver}, without the system message that the model had before.",
        "Keep the system message in every request of the conversation.",
    ),
    "reasoning_left": (
        "reasoning not sent back",
        "{producer}'s model reasoned before it called a tool, and goes on without that reasoning.",
        "If the model relies on it, use a client that sends the reasoning back with the call.",
    ),
    "reply_left": (
        "its replies are not sent back",
        "The conversation goes on in {receiver} with the user's messages, and without the model's reply.",
        "Add each reply to the history.",
    ),
    "media_left": (
        "media left the context",
        "A summary replaced an image, a sound or a file in {receiver}, and its writer was not shown that.",
        "Show it to the summariser, or keep its message.",
    ),
    "not_handed_over": (
        "left out of the handoff",
        "{what} in the conversation so far did not reach {consumer}.",
        "If {consumer} needs it, keep it in what is handed over.",
    ),
}
WORDINGS: dict[str, Wording] = {
    **{rule: _said("dropped", rule, *sentences) for rule, sentences in _DROPPED.items()},
    "cut": _cut,
    # Whether the value is known to have gone unsent may differ from run to run, and the fault is the same.
    "missing_f": _said(
        "dropped", "unfilled", "left out by a missing f", "{receiver} holds `{{{asked}}}` in place of its value.", _FILL
    ),
    "request": _request,
    "limit": _part("Raise or remove the limit, or pass the rest on in further calls."),
    "assigned_over": _part("Add to the text with `+=`.", " The rest was assigned over before anything had read it."),
    "no_memory": _part("Pass the earlier turns too.", " It never sees what it has said."),
    "oldest": _part("Keep the latest messages, as in `history[-10:]`."),
    "loop": _part("Let the loop take every item.", " The others are listed there, and get no call of their own."),
    "early_return": _part("Return after the loop, not inside it."),
    "only_one": _part("Pass on every item."),
    "split": _part("Prompt with the whole, or with the other pieces too."),
    "top_k": _part("Check that those are enough.", " The program had ranked or shuffled them."),
    "had_it_whole": _part("If {consumer} still needs the rest, keep it there.", " It had the whole before."),
    "another_job": _part(sequel=" Only a different prompt of that step has the rest."),
    "failure_cut": _failure_cut,
    "read_in_part": _part(sequel=" Some of the rest came in other calls."),
    "scattered": _part(sequel=" A search or a model may have chosen that part."),
    "cut_or_edit": _part("Check that {culprit} keeps what is needed.", " Other words follow, so it may be an edit."),
    "doubtful": _part(sequel=" The trace does not show whether the rest was used."),
    "latest_turns": _part(),
    "window": _window,
    "object_unprinted": _unprinted,
    "unknown_key": _unknown_key,
    "misspelt_key": _misspelt_key,
    "marker": _marker,
    "altered": _altered,
    "arrived_twice": _twice,
    "outvoted": _outvoted,
    "field_discarded": _field,
    "refused": _overflow(", and the call was refused"),
    "overflow": _overflow(", so the server left part of it out"),
    "over_window": _overflow(": it has {words:,} words"),
    "read_too_little": _overflow(": it has {words:,} words, and the model read only {read:,} tokens"),
    "filled_window": _overflow(": the model read {read:,} tokens, which is all that it can"),
    "usual_window": _overflow(": the model read {read:,} tokens, a usual size of window", "may not have fitted"),
    "stopped_growing": _overflow(": the conversation grew, but the tokens read went from {before:,} to {read:,}"),
    "grew_too_little": _overflow(
        ": it grew to about {expected:,} tokens, and the model read {read:,}", "may not have fitted"
    ),
    "reply_cut": _cut_reply,
    "reply_continued": _cut_reply,
    "contract_broken": _violation,
    "unread": _said(
        "unused",
        "",
        "passed and never read",
        "{consumer} was given `{key}` and never read it.",
        "Leave it out with a filter, or have {consumer} use it.",
    ),
    "required_fact": _omitted,
    "facts_left_out": _omitted,
}
