"""A LangChain template passes over an argument that it has no place for."""

import pytest

pytestmark = pytest.mark.slow

PRELUDE = """
import asyncio
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
from langchain_core.runnables import RunnableParallel, RunnablePassthrough

JOB = "Move the archive from the east wing to the new basement before the roof is opened."
RULES = "Never stack more than four boxes, and keep every box off the floor of the basement. "
RULES += "Carry the maps flat, and lock the door behind you."
model = FakeListChatModel(responses=["Label each shelf first, then carry the boxes down in the order of their years."])

def chain(words):
    return ChatPromptTemplate.from_messages([("system", "You run the move."), ("human", words)]) | model

plan = (chain("Plan this job: {job}") | StrOutputParser()).invoke({"job": JOB})
lacking = chain("Carry out the plan for this job: {job}")
"""
LOSSY = [
    'lacking.invoke({"job": JOB, "plan": plan})',
    'list(lacking.stream({"job": JOB, "plan": plan}, config={"tags": ["move"]}))',
    'asyncio.run(lacking.ainvoke({"job": JOB, "plan": plan}))',
    'model.invoke(PromptTemplate.from_template("Carry out the job: {job}").invoke({"job": JOB, "rules": RULES}))',
]
HEALTHY = [
    'chain("Do {job} by {plan}").invoke({"job": JOB, "plan": plan, "language": "English"})',
    'RunnableParallel(a=lacking, b=chain("Check this: {plan}")).invoke({"job": JOB, "plan": plan})',
    '(RunnablePassthrough.assign(job=lambda given: given["plan"]) | lacking).invoke({"plan": plan})',
    '[each.invoke({"job": JOB, "rules": RULES}) for each in (lacking, chain("Check these: {rules}"))]',
]


@pytest.mark.parametrize("line", LOSSY + HEALTHY)
def test_an_argument_is_lost_where_the_chains_first_template_has_no_place_for_it(project, line):
    project.needs("langchain_core")
    project.write(PRELUDE + line, prelude=False).exec()
    assert project.losses() == [("dropped", project.line(line))] * (line in LOSSY)
