"""The one table of rules. For each kind of gap, the first rule that applies decides it.

A rule reports a loss or a note, or dismisses the gap. Its reason shows an example, and `check --explain` prints it.
A new kind of finding is one rule here, and one entry under that rule's name in `wording.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from handoff_trace.analysis.ledger import (
    contracts,
    conversations,
    declared,
    fields,
    models,
    parts,
    tools,
    unsent,
)
from handoff_trace.analysis.ledger.cut_results import cut_result, is_inherited, is_only_mentioned, logged
from handoff_trace.analysis.ledger.gaps import Gap
from handoff_trace.analysis.ledger.observed.cuts import WatchedCut
from handoff_trace.analysis.ledger.observed.missing import EmptyField, MissingKey, Unfilled, Unused
from handoff_trace.analysis.ledger.observed.watched import was_watched
from handoff_trace.analysis.ledger.rewording import Rewording
from handoff_trace.analysis.ledger.state import gaps as state
from handoff_trace.analysis.ledger.state.values import is_label, is_number
from handoff_trace.model.findings import Hazard, Severity

G = TypeVar("G", contravariant=True)
Outcome = Severity | Literal["dismissed"]
LOSS: Outcome = "loss"
NOTE: Outcome = "note"
FINE: Outcome = "dismissed"
# A limit this low asks for a label or a probe, and is meant to be reached.
_LABEL_TOKENS = 5
_COMBINING = ("append", "add_on_text", "shallow_merge", "reducer")


@dataclass(frozen=True)
class Rule(Generic[G]):
    name: str
    outcome: Outcome
    reason: str
    when: Callable[[G], object] = lambda gap: True


_WATCHED_CUT: list[Rule[WatchedCut]] = [
    Rule("no_prompt", FINE, "The kept part reached no prompt, as with a line for a log.", lambda g: not g.place),
    Rule("no_words", FINE, "Only spaces or punctuation were taken off.", lambda g: not g.lost_texts),
    Rule("token", FINE, "A hash, an id or a time stamp was shortened.", lambda g: g.is_token),
    Rule("loop", LOSS, "for step in plan[:2] lists every step, and asks about two.", lambda g: g.ended_a_loop),
    Rule("rest_is_here", FINE, "The same prompt has the rest too, as beside a preview.", lambda g: g.rest_is_here),
    Rule(
        "assigned_over",
        LOSS,
        'A loop has notes = f"{reply}" for +=.',
        lambda g: g.was_overwritten and not g.rest_came_too,
    ),
    Rule("parsed_own_reply", FINE, 'A step took what follows "Answer:" in its own reply.', lambda g: g.was_parsed),
    Rule("stripped", FINE, "A prefix or a fence was stripped, or a title taken out.", lambda g: g.is_stripped),
    Rule(
        "only_one", LOSS, "Of five replies, a prompt has only results[-1].", lambda g: g.keeps_one and g.left_the_others
    ),
    Rule("pick", FINE, "One item was picked, such as the latest draft or the top hit.", lambda g: g.is_pick),
    Rule("fresh_start", FINE, "A new conversation begins with messages[:1].", lambda g: g.is_fresh_start),
    Rule("asked_for", FINE, "A model called search(limit=3), and got three hits.", lambda g: g.was_asked_for),
    Rule("another_way", FINE, "A step kept one item, and a later step has it too.", lambda g: g.came_another_way),
    Rule("pages_left", LOSS, "lines[i : i + size - 1] skips a line on each page.", lambda g: g.skips_between_pages),
    Rule("pages_left", NOTE, "range(len(text) // size) leaves out the last page.", lambda g: g.unpaged),
    Rule("page", FINE, "It is one page or chunk, as in text[i : i + n].", lambda g: g.is_page),
    Rule("chunks", FINE, "The other parts went on as further chunks.", lambda g: g.rest_is_in_other_chunks),
    Rule("new_items", FINE, "Only what is new was passed, as in log[seen:].", lambda g: g.is_remainder),
    Rule("oldest", LOSS, "history[:10] leaves out the latest messages.", lambda g: g.keeps_the_oldest),
    Rule("no_memory", LOSS, "A chatbot prompts with messages[-1:] alone.", lambda g: g.has_no_memory),
    Rule("instructions_left", NOTE, "A window took the system message.", lambda g: g.is_window and g.took_instructions),
    Rule("window", NOTE, "history[-10:] slid over messages that a model had.", lambda g: g.is_window),
    Rule("had_it_whole", NOTE, "An earlier prompt had it whole.", lambda g: g.rest_came_before),
    Rule(
        "another_job",
        NOTE,
        "Its step asks for a title on part, and a summary on all.",
        lambda g: g.rest_went_to_another_job,
    ),
    Rule("rest_came_later", FINE, "The rest came in a later call.", lambda g: g.rest_came_too),
    Rule("top_k", NOTE, "The program ranked or shuffled a list, and kept the first.", lambda g: g.is_top_k),
    Rule(
        "early_return",
        LOSS,
        "A loop gathers notes, and returns them in its first round.",
        lambda g: g.observation.expression.startswith("return "),
    ),
    Rule("split", LOSS, 'A prompt has only plan.split("Actions")[0].', lambda g: g.observation.operation == "split"),
    Rule("limit", LOSS, "A prompt has ticket[:200], and its step never got the rest."),
]
_MISSING_KEY: list[Rule[MissingKey]] = [
    Rule("misspelt_key", LOSS, 'Code asks for "results", and no prompt gets "result".', lambda g: g.is_misspelt),
    Rule("unknown_key", NOTE, 'Only get("topic_text", "") names that key, and nothing has it.', lambda g: g.is_a_guess),
    Rule("nothing_unsent", FINE, "All that lay in the mapping reached a prompt or the answer.", lambda g: not g.lost),
    Rule("optional_key", FINE, "The key is held at other times, or is declared.", lambda g: g.is_held_elsewhere),
    Rule("look_up", FINE, "cache.get(digest) finds nothing the first time.", lambda g: g.is_a_look_up),
    Rule("optional_flag", FINE, 'It is a test or a count, as in get("tries", 0).', lambda g: g.is_a_test),
    Rule(
        "no_channel",
        LOSS,
        'A node asks its state for "chat", and prompts without "messages".',
        lambda g: g.is_no_channel,
    ),
    Rule("optional_field", FINE, 'A step looked for "error" in its own reply.', lambda g: g.is_in_a_message),
    Rule("optional_field", FINE, 'A model was to give "warnings", if any.', lambda g: g.was_left_to_the_model),
    Rule("wrong_key", LOSS, 'A judge asks for "minutes", and the debate is in "transcript".', lambda g: g.lost_a_reply),
    Rule("wrong_field", LOSS, 'A result has "content", and code prompts with "text".', lambda g: g.lost_a_body),
    Rule("optional_detail", FINE, 'Code looked for a detail such as "date" in a result.'),
]
_UNFILLED: list[Rule[Unfilled]] = [
    Rule("unfilled", LOSS, 'A prompt holds "{audit}", and the audit reached no prompt.', lambda g: g.texts),
    Rule(
        "missing_f",
        LOSS,
        '"{title}" lacks its f, beside a variable title.',
        lambda g: g.observation.operation == "missing_f",
    ),
    Rule("placeholder", NOTE, 'A prompt holds "{name}", which may be an example for the model.'),
]
_EMPTY_FIELD: list[Rule[EmptyField]] = [
    Rule("told_already", FINE, "It is reported at the wrong key that emptied it.", lambda g: g.has_a_known_cause),
    Rule("optional_field", FINE, "A history is empty in its first round.", lambda g: g.gets_filled and not g.texts),
    Rule("empty_field", NOTE, "It is empty only at times, as when a reply is not parsed.", lambda g: g.gets_filled),
    Rule("empty_field", NOTE, "A router chose to answer without research.", lambda g: g.follows_a_decision),
    Rule("empty_field", LOSS, 'A prompt has "Notes: None", and the notes went nowhere.', lambda g: g.texts),
    Rule("always_empty", NOTE, 'No prompt has anything after "Context:".'),
]
_CHOSEN: list[Rule[parts.Shortened]] = [
    Rule("chosen", FINE, "A tool looked the part up, or a person edited it during a pause.", lambda g: g.was_chosen),
    Rule("may_lie_unread", FINE, "It lies in a state, and the step may not have read it.", lambda g: g.may_lie_unread),
]
_CUT_RESULT: list[Rule[Gap]] = [
    Rule("failure_cut", LOSS, "The failing test is in the part that was cut.", logged(lambda c: c.hides_a_failure)),
    Rule("opened", FINE, "The model opened or searched the saved output.", logged(lambda c: c.was_opened)),
    Rule("asked_again", FINE, "The model ran it again, or asked more narrowly.", logged(lambda c: c.was_asked_again)),
    Rule("failure_cut", LOSS, "The model saw one failure, and not the others.", logged(lambda c: c.failure)),
    Rule("only_passes", FINE, "It is the log of a run in which nothing failed.", logged(lambda c: c.only_passes)),
    Rule("own_marker", FINE, "The command shortened its own output.", logged(lambda c: c.is_within_limit)),
    Rule("own_work", FINE, "It shows what the model wrote, as a diff does.", logged(lambda c: c.is_own_work)),
    Rule("listing", FINE, "It lists files, or hits that the model followed up.", logged(lambda c: c.is_listing)),
    Rule("sample", FINE, "The model itself asked for a part, as with `| head`.", logged(lambda c: c.is_sample)),
    Rule("slight", FINE, "Little of it was cut, and nothing failed.", logged(lambda c: c.is_slight)),
    Rule("seen_failing", FINE, "The model saw it fail, and worked on.", logged(lambda c: c.went_on and c.has_failed)),
]
_TEXT_PART: list[Rule[parts.TextPart]] = [
    Rule("phrase", FINE, "A few words are shared, or quoted inside a sentence.", lambda g: g.is_phrase),
    Rule("printed", FINE, "The model's own code printed just that part.", lambda g: g.was_printed_by_model),
    *_CHOSEN,
    Rule("built_from_it", FINE, "The longer text may have been built from the shorter.", lambda g: g.may_be_older),
    Rule("template", FINE, "Two prompts share their wording.", lambda g: g.is_shared_wording),
    Rule("template", FINE, 'One step gets f"Write about {topic}", and the next the topic.', lambda g: g.ends_at_seams),
    Rule("passage", FINE, "A passage from the middle stands among other words.", lambda g: g.is_passage),
    Rule("quoted", FINE, "A model wrote just that part.", lambda g: not g.is_limit and g.was_quoted),
    Rule(
        "parsed_own_reply",
        FINE,
        "An agent took the action out of its reply.",
        lambda g: not g.is_limit and g.was_parsed,
    ),
    Rule("echo", FINE, "A reply opens with its question.", lambda g: not g.is_limit and g.repeats_its_prompt),
    Rule("rest_is_here", FINE, "The step gets the whole too, now or later.", lambda g: g.comes_whole_too),
    Rule("refers_back", FINE, "It had the whole, and is reminded of it.", lambda g: g.wholes and g.is_reminder),
    Rule("rest_is_here", FINE, "A transcript has the whole, and quotes it.", lambda g: g.wholes and g.flow.is_rebuilt),
    Rule("had_it_whole", NOTE, "Middleware trims a result that the model had whole.", lambda g: g.wholes),
    Rule("cut_by_sender", FINE, "The sender cut the recorded prompt, not the program.", lambda g: g.was_cut_by_sender),
    Rule("chunks", FINE, "The other parts went on as further chunks.", lambda g: not g.kept or g.is_chunked_alike),
    Rule("rest_came_later", FINE, "The rest arrived in another call or layout.", lambda g: g.rest.share >= 0.9),
    *_CUT_RESULT,
    Rule("read_in_part", NOTE, "The model opened the saved output.", lambda g: (c := cut_result(g)) and c.was_opened),
    Rule("read_in_part", NOTE, "Some of the rest came in other calls.", lambda g: g.is_limit and g.rest.share > 0.2),
    Rule("scattered", NOTE, "Stretches from here and there arrived, as from a search.", lambda g: g.is_scattered),
    Rule("cut_or_edit", NOTE, "Other words go on where the text stops.", lambda g: g.taken.excerpt.runs_on),
    Rule("doubtful", NOTE, "The trace does not hold all of the prompt.", lambda g: g.is_in_partial_prompt),
    Rule("doubtful", NOTE, "Whole sentences went under a new key, for code to read.", lambda g: g.may_be_a_title),
    Rule(
        "doubtful", NOTE, "One step is given three rules as one text, and the next two.", lambda g: g.may_be_assembled
    ),
    Rule("cut", LOSS, "A prompt has the first 60 characters of a plan, and stops."),
]
_LIST_PART: list[Rule[parts.ListPart]] = [
    Rule("printed", FINE, "The model's own code printed just those items.", lambda g: g.output.code is not None),
    *_CHOSEN,
    Rule("setting", FINE, "An argument's tuple or tool schema is no list of values.", lambda g: g.is_a_setting),
    Rule("pick", FINE, "One item of a list is a choice.", lambda g: g.is_pick and not g.copy),
    Rule("items_in_part", FINE, "The other items are there in part.", lambda g: g.shows_the_last),
    Rule("rest_was_used", FINE, "The other items went to other calls, or a model chose.", lambda g: g.rest_was_used),
    Rule("doubtful", NOTE, "A queue may be being worked through.", lambda g: g.is_popped or g.is_pick),
    Rule("doubtful", NOTE, "A filter would keep just these.", lambda g: g.place.is_unsure or g.may_be_filtered),
    Rule("cut", LOSS, "A prompt has the first three of five documents."),
]
_CHANGED: list[Rule[declared.Changed]] = [
    Rule("arrived_twice", LOSS, "A list arrives with its items doubled.", lambda g: g.change.kind == "duplicated"),
    Rule("latest_turns", NOTE, "Some turns of a conversation were kept.", lambda g: g.is_shorter_history),
    Rule("cut", LOSS, "A boundary keeps plan[:60].", lambda g: g.change.kind == "truncated" and g.route.lost),
    Rule("altered", NOTE, "A boundary rounds, reorders or rewrites a value.", lambda g: g.change.kind != "dropped"),
    Rule("emptied", LOSS, "A boundary gives nothing for a value.", lambda g: not g.change.path),
    Rule("asked", LOSS, "A step asked for a key that a boundary left out.", lambda g: g.was_asked_for),
    Rule(
        "reads_unknown",
        NOTE,
        "A key was left out, and the step's reads are unknown.",
        lambda g: g.was_asked_for is None,
    ),
    Rule("not_asked", NOTE, "A key was left out that the step did not ask for."),
]
_OUTVOTED: list[Rule[declared.Outvoted]] = [
    Rule("computed", FINE, "The merge made a sum or a text of its own.", lambda g: g.was_computed),
    Rule(
        "outvoted", NOTE, "One flag of several may be their `any` or `all`.", lambda g: isinstance(g.write.value, bool)
    ),
    Rule("outvoted", LOSS, "Three verdicts are merged, and the last is kept."),
]
_TOOL_RESULT: list[Rule[tools.ToolResult]] = [
    Rule("prompt_unseen", FINE, "The trace does not hold all of the next prompt.", lambda g: g.is_next_prompt_unseen),
    Rule(
        "media", LOSS, "A tool returns a chart, and no prompt has an image.", lambda g: isinstance(g, tools.ToolMedia)
    ),
    Rule("restated", FINE, "The tool's message says it in another form.", lambda g: g.is_restated),
    Rule("opened", FINE, "The model opened or searched the saved output.", logged(lambda c: c.was_opened)),
    Rule("result_fields", NOTE, "The model got a count and not the rows.", lambda g: g.lacks_fields),
    Rule("partly_shown", FINE, "Other parts of it reached the model.", lambda g: not g.is_whole),
    Rule("is_the_answer", FINE, "The result went to the user.", lambda g: g.is_answer),
    Rule("output_unused", NOTE, "It lies in the final state, and no model got it.", lambda g: g.lies_in_final_state),
    Rule("is_the_answer", FINE, "The result went to the program.", lambda g: g.is_in_final_state),
    Rule("result_replaced", LOSS, 'A call is answered with "[cleared]".', lambda g: g.is_replaced),
    Rule("result_fields", NOTE, "The model got an object's own summary of itself.", lambda g: g.answer),
    Rule("read_by_code", FINE, "A later step or tool read it.", lambda g: g.was_read),
    Rule(
        "last_action", FINE, "The last tool of a job acted and said so.", lambda g: not g.place and not g.came_too_late
    ),
    Rule("receipt", FINE, "It only names the next agent, or repeats the call.", lambda g: g.place and g.is_receipt),
    Rule("output_unused", NOTE, "An agent returned it to the program.", lambda g: g.place and g.is_an_output),
    Rule("result_unread", LOSS, "A model asked for a result, and no model got it."),
]
_PREVIEW: list[Rule[tools.Preview]] = [
    *_CUT_RESULT,
    Rule("cut", LOSS, "A model got a preview that says that it is cut, and read no more.", lambda g: g.says_so),
    Rule("scattered", NOTE, "A model got some lines of a long result."),
]
_UNRUN_CALL: list[Rule[tools.UnrunCall]] = [
    Rule("second_handover", LOSS, "A model hands over to two agents, and one runs.", lambda g: g.is_second_handover),
    Rule("answered", FINE, "The framework answered the call itself.", lambda g: g.asked not in g.unanswered),
    Rule("transfer", FINE, "The call only names the step that ran next.", lambda g: g.is_transfer),
    Rule("asked_again", FINE, "The model was asked again, and made the call again.", lambda g: g.was_repeated),
    Rule("call_unanswered", LOSS, "A parser takes the first of two calls.", lambda g: g.was_passed_over),
    Rule("structured_reply", FINE, "Its arguments went on as data.", lambda g: g.was_parsed),
    Rule("answered", FINE, "A later prompt may answer it in another form.", lambda g: g.may_be_answered),
    Rule("call_unanswered", LOSS, "A loop runs only a reply's first tool call.", lambda g: g.was_meant_to_run),
    Rule("structured_reply", FINE, "The model had to call just that tool.", lambda g: tools.is_forced(g.flow, g.call)),
    Rule("call_unseen", NOTE, "No prompt answers it, and tools are not recorded.", lambda g: g.may_have_run),
    Rule("call_unseen", NOTE, "A loop asks again, and adds neither the call nor a result.", lambda g: g.is_in_a_loop),
    Rule("structured_reply", FINE, "Nothing ever answers such a call, so it is a way to reply."),
]
_LEFT: list[Rule[conversations.Left]] = [
    Rule("erased", LOSS, "A summary replaces turns that its writer never saw.", lambda g: g.step.summarisers),
    Rule(
        "erased",
        LOSS,
        "A stock phrase replaces the request.",
        lambda g: g.step.lost_its_request and g.step.is_same_step,
    ),
    Rule("request", LOSS, "An agent takes over, and is not told the request.", lambda g: g.step.lost_its_request),
    Rule("separate_jobs", FINE, "Two jobs only share examples or wording.", lambda g: not g.step.is_one_conversation),
    Rule("left_context", NOTE, "A window slid over messages that a model had.", lambda g: g.step.is_same_step),
    Rule("not_handed_over", NOTE, "One agent had it, and the next does not."),
]
_UNREPEATED: list[Rule[conversations.Unrepeated]] = [
    Rule("instructions_left", NOTE, "A window took the system message.", lambda g: g.route.noun == "instructions"),
    Rule(
        "reasoning_left", NOTE, "A tool call is sent back without its reasoning.", lambda g: g.route.noun == "reasoning"
    ),
    Rule("reply_left", NOTE, "Only the user's messages are added to a history.", lambda g: g.route.noun == "reply"),
    Rule("media_left", NOTE, "A summary of the text alone replaces a photo."),
]
_REQUEST: list[Rule[unsent.Request]] = [
    Rule("request", LOSS, "An agent's model never got what it was to act on.", lambda g: g.is_an_agents_task),
    Rule("erased", LOSS, "A summary replaces turns that its writer never saw.", lambda g: g.gave_way_to_a_summary),
    Rule("message_unprompted", NOTE, "A message of a graph's input is in no prompt."),
]
_READ_AND_LEFT: list[Rule[unsent.ReadAndLeft]] = [
    Rule(
        "passed_over", LOSS, "A history is trimmed before a model saw its start.", lambda g: g.are_messages_passed_over
    ),
    Rule(
        "for_code", FINE, "Code wrote the message, and code may be its reader.", lambda g: g.texts[0].author == "code"
    ),
    Rule("read_not_prompted", NOTE, "A step reads a survey, and its template lacks that variable."),
]
_UNACCOUNTED: list[Rule[unsent.Unaccounted]] = [
    Rule("output_withheld", LOSS, "A tool runs an agent and returns none of its report.", lambda g: g.was_withheld),
    Rule("branch_unjoined", LOSS, "Two checks run side by side, and the decision gets one.", lambda g: g.lost_a_join),
    Rule("output_unused", NOTE, "A reply or a result is in no later prompt and not in the answer."),
]
_OVERFLOW: list[Rule[models.Overflow]] = [
    Rule(
        "refused",
        NOTE,
        "The call was refused, and the next went through.",
        lambda g: g.call.status == "failed" and g.later,
    ),
    Rule("refused", LOSS, "The server refused a prompt as too long.", lambda g: g.call.status == "failed"),
    Rule("overflow", LOSS, "The server says that it left part of the prompt out.", lambda g: g.call.overflow),
    Rule(
        "over_window",
        LOSS,
        "The prompt has more words than the window tokens.",
        lambda g: g.words > (g.window or g.words),
    ),
    Rule("read_too_little", LOSS, "3,500 words were read as 2,050 tokens.", lambda g: g.read_too_little and g.is_sure),
    Rule("read_too_little", NOTE, "The count may leave cached tokens out.", lambda g: g.read_too_little),
    Rule("filled_window", LOSS, "The model read all that it can.", lambda g: g.window and g.read >= g.window - 1),
    Rule("usual_window", NOTE, "The model read exactly 4,096 tokens.", lambda g: g.may_have_filled),
    Rule("stopped_growing", LOSS, "A conversation grew, and the tokens read did not.", lambda g: g.stopped_growing),
    Rule("grew_too_little", NOTE, "The tokens read fall behind the conversation.", lambda g: g.grew_too_little),
]
_CUT_REPLY: list[Rule[models.CutReply]] = [
    Rule(
        "only_thought",
        FINE,
        "In a transcript, a model ran out while thinking, and was asked again.",
        lambda g: g.call.rebuilt and not any(each.text or each.tool_calls for each in g.call.replies),
    ),
    Rule("reply_continued", NOTE, "The step asked again, or for the rest.", lambda g: g.was_continued),
    Rule("reply_cut", NOTE, "A limit of one token asks for a label.", lambda g: g.limit and g.limit <= _LABEL_TOKENS),
    Rule("reply_cut", NOTE, 'A program sends "Hello" to try its key.', lambda g: g.is_a_probe),
    Rule("reply_cut", LOSS, "A reply stops at its token limit, and is passed on."),
]
_VIOLATION: list[Rule[contracts.Violation]] = [
    Rule("contract_broken", NOTE, "The step was tried again.", lambda g: g.check.result == "retried"),
    Rule("contract_broken", LOSS, "A payload that broke its contract was passed on or refused."),
]
_REWORDING: list[Rule[Rewording]] = [
    Rule("required_fact", LOSS, 'A summary lacks "do not refund", which is to be kept.', lambda g: g.required),
    Rule("facts_left_out", NOTE, "A model put a text in its own words, and left facts out."),
]
_MISSED: list[Rule[state.Missed]] = [
    Rule("withheld", LOSS, "A graph obeys only its first command to its parent.", lambda g: g.is_second_command),
    Rule("withheld", LOSS, "A resume redid the work, with another result.", lambda g: g.was_redone),
    Rule("withheld", NOTE, "A paused subgraph was given up.", lambda g: g.withheld.barrier == "restart"),
    Rule("optional_key", FINE, "No model went without what lies under the other key.", lambda g: g.is_optional),
    Rule("withheld", LOSS, "A result went under a mistaken key.", lambda g: not g.reader and g.leaves_a_result_unset),
    Rule(
        "stray_key",
        NOTE,
        "A node returns a key that nobody declares or wants.",
        lambda g: not g.reader and g.is_misplaced,
    ),
    Rule("narrow_schema", FINE, "A schema keeps out a key that nobody asks for.", lambda g: not g.reader),
    Rule("withheld", NOTE, "A schema kept it from a step whose reads are unknown.", lambda g: g.asked is None),
    Rule("withheld", NOTE, "The reader's graph has a key of that name.", lambda g: g.own_key and not g.is_misplaced),
    Rule("withheld", LOSS, "A node asks for `tier`, which its schema lacks.", lambda g: g.got_a_stand_in),
    Rule("withheld", NOTE, "It asked, and got another step's value."),
]
_HARMLESS: list[Rule[state.WriteGap]] = [
    Rule("default", FINE, 'It is a caller\'s {"answer": "none yet"}.', lambda g: g.is_callers_default),
    Rule("set_up", FINE, 'It is a first step\'s {"answer": "pending", "tries": 0}.', lambda g: g.is_set_up),
    Rule(
        "kept_elsewhere",
        FINE,
        'It is kept elsewhere, as in {"quote": q, "quotes": [q]}.',
        lambda g: g.is_kept_elsewhere,
    ),
    Rule("progress", FINE, 'It is a label such as every step\'s "status".', lambda g: g.is_progress),
]
_UNREAD: list[Rule[state.Replaced]] = [
    Rule("overwritten", NOTE, "It was replaced, and no step reads the key afterwards.", lambda g: not g.next_reader),
    Rule("overwritten", LOSS, "sales replaces legal's `verdict` unread, and decide reads it."),
]
_COMMAND = Rule[state.Replaced]("command", FINE, "The reducer was told to start again.", lambda g: g.commanded)
_REPLACED: list[Rule[state.Replaced]] = [
    Rule("cut_in_place", LOSS, "A node writes back half of an id.", lambda g: g.cut and g.next_reader),
    Rule("revision", FINE, "The step read the key, and wrote a new value.", lambda g: g.informed),
    Rule("used", FINE, "It had been read.", lambda g: g.write.read and not g.ignores_its_reducer),
    *_HARMLESS,
    _COMMAND,
    Rule("used", FINE, "A step whose reads are unknown had it.", lambda g: g.reads_unknown and g.was_probably_used),
    Rule("perhaps_unread", NOTE, "A step whose reads are unknown may have read it.", lambda g: g.reads_unknown),
    Rule(
        "counter",
        FINE,
        "A step updates its own count.",
        lambda g: g.by_itself and (is_number(g.piece) or is_label(g.piece)),
    ),
    Rule("retry", FINE, "The same step asked the same again.", lambda g: g.is_retry),
    *_UNREAD,
]
# A conversation is meant to grow, so having been read does not make it dispensable.
_HISTORY_REPLACED: list[Rule[state.HistoryReplaced]] = [
    _COMMAND,
    Rule("revision", FINE, "The conversation was trimmed, summarised or rewritten.", lambda g: g.was_trimmed),
    Rule("fresh_prompt", FINE, "A step builds its prompt afresh.", lambda g: g.is_a_fresh_prompt),
    *_UNREAD,
]
_DISCARDED: list[Rule[state.Discarded]] = [
    Rule("reducer_unknown", FINE, "The spans do not show the reducer.", lambda g: g.is_guesswork),
    Rule(
        "discarded", LOSS, "A format strips a field that code reads.", lambda g: g.how == "field" and g.is_read_by_code
    ),
    Rule("discarded", NOTE, "A format strips a field of a message.", lambda g: g.how == "field"),
    Rule("revision", FINE, "The step read the key, and wrote a new value.", lambda g: g.is_revised),
    Rule(
        "discarded", NOTE, "A shallow merge takes an entry that was read.", lambda g: g.was_used and g.is_shallow_merge
    ),
    Rule("used", FINE, "It had been read.", lambda g: g.was_used),
    Rule(
        "by_value",
        FINE,
        "The reducer is a maximum, a ranking or a filter.",
        lambda g: g.choice == "value" and g.how != "twin",
    ),
    Rule(
        "counter",
        FINE,
        "It is a zero or a flag that is off.",
        lambda g: not g.choice and is_number(g.piece) and not g.piece,
    ),
    Rule("discarded", NOTE, "The reducer is a window over a conversation.", lambda g: g.is_chat and g.how == "item"),
    Rule("discarded", NOTE, "Records are made unique by a field.", lambda g: not g.is_chat and g.how == "twin"),
    Rule(
        "entry_updated",
        FINE,
        "One entry of several was updated.",
        lambda g: not g.fresh and g.how == "leaf" and not g.whole,
    ),
    Rule("discarded", NOTE, "A step keeps its own latest.", lambda g: g.gave_way_to_its_own),
    *_HARMLESS,
    Rule("discarded", LOSS, "Three reviewers write `verdict`, and decide reads the last.", lambda g: g.next_reader),
    Rule(
        "discarded",
        LOSS,
        "A later step is given the key, and no code made it.",
        lambda g: g.possible_reader and g.is_result,
    ),
    Rule("discarded", NOTE, "No step is known to read the key afterwards."),
]
_DOUBLED: list[Rule[state.Doubled]] = [
    Rule("doubled", LOSS, "A node returns the whole `log` to a reducer that appends.", lambda g: g.is_seen),
    Rule("doubled", NOTE, "It is doubled where nobody looks."),
]
_CHANGED_IN_PLACE: list[Rule[state.ChangedInPlace]] = [
    Rule(
        "changed_in_place", LOSS, "A node pops an item to look at it, and the next lacks it.", lambda g: g.harms_another
    ),
    Rule("changed_in_place", NOTE, "A node adds to a list in place, or works through a queue."),
]

# `audit` finds these in a graph's source.
HAZARDS: list[Rule[Hazard]] = [
    Rule("combined", NOTE, "The reducer keeps something of every write.", lambda h: h.hazard in _COMBINING),
    Rule("possible", NOTE, "It depends on a route, or no node is seen to ask.", lambda h: not h.certain),
    Rule("certain", LOSS, "Three reviewers write `verdict` at once, and its reducer keeps the last."),
]

# A gap that no rule takes, such as a prompt that fitted, is none.
RULES: dict[type[Gap], list[Rule[Any]]] = {
    WatchedCut: _WATCHED_CUT,
    MissingKey: _MISSING_KEY,
    Unfilled: _UNFILLED,
    EmptyField: _EMPTY_FIELD,
    Unused: [
        Rule("argument_unused", LOSS, "PROMPT.format(notes=notes) has no {notes}.", lambda g: g.is_a_value),
        Rule("setting_unused", FINE, "A template leaves out a setting, or what the step had already."),
    ],
    parts.TextPart: _TEXT_PART,
    parts.ListPart: _LIST_PART,
    declared.Changed: _CHANGED,
    declared.Outvoted: _OUTVOTED,
    tools.ToolResult: _TOOL_RESULT,
    tools.ToolMedia: _TOOL_RESULT,
    tools.Preview: _PREVIEW,
    tools.SignOff: [Rule("sign_off", NOTE, 'An agent writes its report, ticks its list, and returns only "Done".')],
    tools.UnrunCall: _UNRUN_CALL,
    fields.DiscardedField: [
        Rule("field_discarded", LOSS, "A model writes `allergens`, and the schema has no such field.")
    ],
    conversations.Left: _LEFT,
    conversations.Unrepeated: _UNREPEATED,
    conversations.Repeated: [Rule("arrived_twice", LOSS, "The user's message is added to the prompt twice.")],
    unsent.Request: _REQUEST,
    unsent.Instructions: [Rule("instructions_unsent", NOTE, "An agent runs on another's history and instructions.")],
    unsent.Marked: [
        *_CUT_RESULT,
        Rule("browsed", FINE, "The model saw both ends of it, and worked on.", logged(lambda c: c.was_browsed)),
        Rule("inherited", FINE, "A fork was given the result, which its parent's run reports.", is_inherited),
        Rule("mentioned", FINE, "An agent's manual speaks of a marker.", is_only_mentioned),
        Rule("marked_by_own_cut", FINE, "A watched cut added the marker.", was_watched),
        Rule("marker", NOTE, 'A result ends in "[truncated]", and its whole was never recorded.'),
    ],
    unsent.Blank: [Rule("blank_message", NOTE, 'A system message is the text "None", or a user\'s is empty.')],
    unsent.Unprinted: [Rule("object_unprinted", NOTE, 'A prompt has "[object Promise]" or "<Page object at …>".')],
    unsent.ReadAndLeft: _READ_AND_LEFT,
    unsent.Unaccounted: _UNACCOUNTED,
    unsent.Leftover: [Rule("rest_unused", NOTE, 'A pattern "PLAN: (.*)" takes the first of three lines.')],
    models.Overflow: _OVERFLOW,
    models.CutReply: _CUT_REPLY,
    contracts.Violation: _VIOLATION,
    contracts.Unread: [Rule("unread", NOTE, "A step is given a field and never reads it.")],
    Rewording: _REWORDING,
    state.Missed: _MISSED,
    state.Replaced: _REPLACED,
    state.HistoryReplaced: _HISTORY_REPLACED,
    state.Discarded: _DISCARDED,
    state.WritesRefused: [Rule("writes_refused", NOTE, "Parallel writes to a plain key made the graph fail aloud.")],
    state.RunTogether: [Rule("run_together", NOTE, "A reducer joins texts with nothing between them.")],
    state.Doubled: _DOUBLED,
    state.ChangedInPlace: _CHANGED_IN_PLACE,
    state.PassedOver: [Rule("branch_passed_over", NOTE, "A step passes on only the first of several branches.")],
}
# Whatever rule reported a gap, each of these makes it a note, and its reason is added to the message.
SOFTENERS: list[Rule[Gap]] = [
    Rule(
        "declared_filter",
        NOTE,
        "The boundary is a declared filter.",
        lambda g: isinstance(g, declared.Crossed) and g.is_filter,
    ),
    Rule("held_back", NOTE, "Its contract had held that output back.", contracts.was_held_back),
    Rule(
        "still_running",
        NOTE,
        "The graph has not ended, so the order of its writes is not certain.",
        lambda g: isinstance(g, state.WriteGap) and not g.run.settled,
    ),
]
