"""Research, writer and editor, with a contract on what each hands over and a filter on what the writer sees."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

import handoff_trace as ht
from handoff_runners import ask
from handoff_trace.contracts import Filter, MarkdownContract, ModelContract, produces, watch
from handoff_trace.errors import InputError

Mark = Annotated[int, Field(ge=1, le=5)]


class Research(BaseModel):
    topic_summary: str
    key_findings: list[str] = Field(min_length=5)
    sources: list[str] = Field(min_length=3)
    data_points: list[str]
    gaps: list[str]


class Edit(BaseModel):
    annotated_text: str = Field(min_length=1)
    accuracy: Mark
    clarity: Mark
    structure: Mark
    style: Mark
    completeness: Mark
    verdict: Literal["PASS", "REWORK", "FAIL"]


RESEARCH, EDIT = ModelContract(Research), ModelContract(Edit)
FOR_WRITER = Filter("topic_summary", "key_findings", "data_points")
OUTLINE, WORDS = ("Background", "Findings", "Outlook"), (900, 1100)


def chain(brief: str, extra: Mapping[str, Any], attempts: int = 3, constrain: str = "retries") -> Edit:
    """`constrain` says when the server holds the model to a JSON schema. At other times only the prompt does."""
    if constrain not in ("never", "retries", "always"):
        raise InputError(f'--set constrain takes never, retries or always, not "{constrain}".')
    words = extra.get("words", WORDS)
    article = MarkdownContract(sections=extra.get("outline", OUTLINE), words=words, name="Article")
    # Room for a text that runs over, so that it fails on its word count and not on a token limit.
    room = 2 * words[1] + 200

    def held_to(contract: ModelContract[Any], feedback: str) -> dict[str, Any]:
        return contract.schema if constrain == "always" or (feedback and constrain == "retries") else {"type": "object"}

    @produces(RESEARCH, consumer="writer", attempts=attempts)
    def research(brief: str, feedback: str = "") -> str:
        prompt = f"{brief}\n\nSum up these notes in short phrases. {RESEARCH.prompt} {feedback}"
        return ask(prompt, schema=held_to(RESEARCH, feedback), max_tokens=400)

    # A draft that misses its rules is still worth an editor's verdict, so the last attempt goes on.
    @produces(article, consumer="editor", attempts=attempts, strict=False)
    def writer(notes: Mapping[str, Any], feedback: str = "") -> str:
        prompt = f"{json.dumps(notes, ensure_ascii=False)}\n\nWrite an article from this. {article.prompt} {feedback}"
        return ask(prompt, max_tokens=room)

    @produces(EDIT, attempts=attempts)
    def editor(draft: str, rest: Mapping[str, Any], feedback: str = "") -> str:
        # It is given `gaps` too, and the trace shows that it never looks.
        sources = "; ".join(watch(rest)["sources"])
        prompt = (
            f"Sources: {sources}\n\nArticle:\n{draft}\n\n"
            f"Copy the article into annotated_text with your remarks in [brackets], and mark it from 1 to 5. "
            f"{EDIT.prompt} {feedback}"
        )
        return ask(prompt, schema=held_to(EDIT, feedback), max_tokens=room + 100)

    found = research(brief)
    draft = writer(ht.handoff(found, FOR_WRITER, producer="research", consumer="writer", intended=True))
    return editor(
        ht.handoff(draft, producer="writer", consumer="editor"),
        ht.handoff(FOR_WRITER.rest(found), producer="research", consumer="editor"),
    )
