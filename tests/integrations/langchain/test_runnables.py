import asyncio

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableBranch, RunnableLambda, RunnablePassthrough
from langchain_core.runnables.history import RunnableWithMessageHistory

from tests.integrations.langgraph.programs import TEXT, chain, drain, schema, trace

PROMPT = ChatPromptTemplate.from_template("Label {topic} for {who}")
REPLY = '{"name": "rye loaf"}'


def shout(text):
    return text.upper()


def labelling():
    parts = {"topic": RunnableLambda(shout), "who": RunnablePassthrough() | (lambda _: "the shop")}
    return (parts | PROMPT | FakeListChatModel(responses=[REPLY]) | JsonOutputParser()).with_config(run_name="label")


def outline(analysis):
    nodes = analysis.trace.nodes
    return [(node.name.split()[0], getattr(analysis.trace.by_id.get(node.parent_id), "name", None)) for node in nodes]


@pytest.mark.parametrize(
    "call",
    [
        lambda chain: [chain.invoke(given) for given in "ab"],
        lambda chain: [list(chain.stream(given)) for given in "ab"],
        lambda chain: chain.batch(["a", "b"]),
        lambda chain: [asyncio.run(chain.ainvoke(given)) for given in "ab"],
        lambda chain: [asyncio.run(drain(chain.astream(given))) for given in "ab"],
        lambda chain: [asyncio.run(drain(chain.astream_events(given, version="v2"))) for given in "ab"],
        lambda chain: asyncio.run(chain.abatch(["a", "b"])),
    ],
)
def test_each_input_of_a_chain_is_one_trace_however_it_is_called(call):
    found = trace(lambda: call(labelling()))
    assert len(found.analyses) == 2
    for given, analysis in zip("ab", found.analyses, strict=True):
        assert outline(analysis) == [("label", None), *((n, "label") for n in ("shout", "chat", "JsonOutputParser"))]
        root, function, parser = analysis.trace.steps
        assert (root.role, root.input, root.output) == ("container", given, {"name": "rye loaf"})
        assert (function.input, function.output) == (given, given.upper())
        assert function.source.startswith(__file__)
        assert (parser.role, parser.input, parser.output) == ("parser", REPLY, {"name": "rye loaf"})
        assert analysis.trace.calls[0].messages[0].text == f"Label {given.upper()} for the shop"


def test_a_batch_keeps_its_order_of_work_its_handlers_and_its_errors():
    def run():
        log = []

        class Listener(BaseCallbackHandler):
            def on_chain_start(self, serialized, inputs, **details):
                log.append((details["name"], inputs))

        steps = RunnableLambda(lambda n: 6 // n) | (lambda n: n + 1)
        config = {"callbacks": [Listener()], "max_concurrency": 1}
        return repr(steps.batch([1, 0, 2], config, return_exceptions=True)), log

    found = trace(run)
    assert found.result == run()
    assert [analysis.trace.root.status for analysis in found.analyses] == ["ok", "failed", "ok"]


def test_a_chain_inside_a_node_is_no_step_unless_it_is_named():
    plain = PROMPT | FakeListChatModel(responses=["ok"])
    node = lambda s: {"out": plain.invoke({"topic": 1, "who": 2}).content + str(labelling().invoke("a"))}  # noqa: E731
    found = trace(chain(schema(out=str), write=node))
    traced = found.analyses[0].trace
    assert [traced.step_of(call).name for call in traced.calls] == ["write", "label"]


def test_a_runnable_that_is_a_node_is_one_step():
    def count(state):
        return {"n": 1}

    found = trace(chain(schema(n=int), a=RunnableLambda(count), b=RunnableLambda(count).with_config(run_name="x")))
    assert [step.name for step in found.steps] == ["LangGraph", "a", "b"]


def test_a_chain_that_is_given_the_last_ones_output_goes_on_in_its_trace():
    prompt = ChatPromptTemplate.from_template("Work on this: {text}")

    def plan(job):
        return (prompt | FakeListChatModel(responses=[TEXT]) | StrOutputParser()).invoke({"text": job})

    def execute(steps):
        return (prompt | FakeListChatModel(responses=["Done."]) | StrOutputParser()).invoke({"text": steps[:70]})

    found = trace(lambda: [execute(plan(job)) for job in ("Mend the boiler", "Mend the other boiler")])
    chains = [[step.name for step in analysis.trace.roots] for analysis in found.analyses]
    assert chains == [["plan", "execute"]] * 2
    assert {(kind, *names) for kind, _, *names in found.losses} == {("truncated", "plan", "execute")}


@pytest.mark.parametrize("spread", ["batch", "gather"])
def test_chains_that_run_side_by_side_share_a_trace_with_the_chain_that_joins_them(spread):
    prompt = ChatPromptTemplate.from_template("Work on this: {text}")
    review, decide = (prompt | FakeListChatModel(responses=[each]) | StrOutputParser() for each in (TEXT, "Done."))
    decide.name = "decide"
    parts = [{"text": "The boiler"}, {"text": "The roof"}]

    async def job():
        reviews = await (review.abatch(parts) if spread == "batch" else asyncio.gather(*map(review.ainvoke, parts)))
        await decide.ainvoke({"text": f"Decide on {len(reviews)} reviews."})

    [analysis] = trace(lambda: asyncio.run(job())).analyses
    assert (len(analysis.trace.roots), analysis.coverage.unaccounted > 0) == (3, True)


def test_a_branch_is_one_trace():
    found = trace(lambda: RunnableBranch((lambda text: False, shout), labelling()).invoke("a"))
    assert [[step.role for step in a.trace.steps] for a in found.analyses] == [["container", None, None, "parser"]]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
def test_a_session_id_is_the_conversation_and_the_frameworks_own_parts_are_no_steps():
    history = InMemoryChatMessageHistory()
    reply = ChatPromptTemplate([("placeholder", "{past}"), ("user", "{text}")]) | FakeListChatModel(responses=["Yes"])
    chat = RunnableWithMessageHistory(reply, lambda _: history, input_messages_key="text", history_messages_key="past")
    found = trace(lambda: [chat.invoke({"text": t}, {"configurable": {"session_id": "s1"}}) for t in "ab"])
    assert [(a.trace.conversation, len(a.trace.steps)) for a in found.analyses] == [("s1", 1)] * 2


def test_a_stream_that_is_left_ends_its_steps():
    def program():
        stream = (PROMPT | FakeListChatModel(responses=["abc"]) | StrOutputParser()).stream({"topic": 1, "who": 2})
        next(stream)
        stream.close()

    assert {(step.role, step.status) for step in trace(program).steps} >= {("container", "ok")}
