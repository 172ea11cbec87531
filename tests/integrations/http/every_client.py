"""Asks a scripted model through each real client, whole and streamed, and prints what each gave the program.

every_client.py             the server answers
every_client.py BODIES      an experiment first answers from these recorded bodies, and then sends edited requests
"""

import asyncio
import json
import os
import sys

os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", AWS_EC2_METADATA_DISABLED="true", HF_HUB_OFFLINE="1")
os.environ["DSPY_CACHEDIR"] = "dspy_cache"
import aiohttp
import anthropic
import boto3
import dspy
import ollama
import openai
import scripted
from google import genai

TEXT = "It left on Monday."
ASK = [{"role": "user", "content": "Where is order 7?"}]
CONVERSE = {"modelId": "us.m:0", "messages": [{"role": "user", "content": [{"text": "Where is order 7?"}]}]}
CONVERSED = {
    "output": {"message": {"role": "assistant", "content": [{"text": TEXT}]}},
    "stopReason": "end_turn",
    "usage": {"inputTokens": 9, "outputTokens": 5, "totalTokens": 14},
}


class Binary(str):
    """The scripted server sends text."""

    def encode(self):
        return super().encode("latin-1")


def converse(request, *_):
    from handoff_trace.providers import APIS, framing

    stream = framing.aws_stream(list(APIS["bedrock"].events(CONVERSED)))[1]
    return Binary(stream.decode("latin-1")) if request["_path"].endswith("-stream") else CONVERSED


scripted.ROUTES["/converse"] = converse
scripted.ROUTES["/api/chat"] = lambda *_: {
    "message": {"role": "assistant", "content": TEXT},
    "done": True,
    "done_reason": "stop",
}
server = scripted.serve(lambda request: TEXT)


def through_openai():
    client = openai.OpenAI()
    yield client.chat.completions.create(model="m", messages=ASK).choices[0].message.content
    with client.chat.completions.stream(model="m", messages=ASK) as stream:
        yield stream.get_final_completion().choices[0].message.content
    yield client.responses.create(model="m", input=ASK).output_text
    with client.responses.stream(model="m", input=ASK) as stream:
        yield "".join(event.delta for event in stream if event.type == "response.output_text.delta")


def through_anthropic():
    client = anthropic.Anthropic(base_url=server.url, api_key="opensesame")
    yield client.messages.create(model="m", max_tokens=99, messages=ASK).content[0].text
    with client.messages.stream(model="m", max_tokens=99, messages=ASK) as stream:
        yield stream.get_final_text()


def through_gemini():
    client = genai.Client(vertexai=False, api_key="opensesame", http_options={"base_url": server.url})
    yield client.models.generate_content(model="m", contents="Where is order 7?").text
    yield "".join(part.text for part in client.models.generate_content_stream(model="m", contents="Where is order 7?"))


def through_bedrock():
    keys = {"aws_access_key_id": "opensesame", "aws_secret_access_key": "opensesame"}
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=server.url, **keys)
    yield client.converse(**CONVERSE)["output"]["message"]["content"][0]["text"]
    events = client.converse_stream(**CONVERSE)["stream"]
    yield "".join(event["contentBlockDelta"]["delta"]["text"] for event in events if "contentBlockDelta" in event)


def through_ollama():
    client = ollama.Client(server.url)
    yield client.chat("m", ASK).message.content
    yield "".join(part.message.content for part in client.chat("m", ASK, stream=True))


async def through_aiohttp():
    client = genai.Client(vertexai=False, api_key="opensesame", http_options={"base_url": server.url}).aio
    whole = await client.models.generate_content(model="m", contents="Where is order 7?")
    parts = [
        part.text async for part in await client.models.generate_content_stream(model="m", contents="Where is order 7?")
    ]
    await client.aclose()
    # The messages can be serialised only once.
    body = {"model": "m", "messages": iter(ASK)}
    async with aiohttp.ClientSession(server.url, json_serialize=lambda body: json.dumps(body, default=list)) as session:
        reply = await (await session.post("/v1/chat/completions", json=body)).json()
    return [whole.text, "".join(parts), reply["choices"][0]["message"]["content"]]


async def through_dspy():
    model = dspy.LM("openai/m", "chat", api_base=f"{server.url}/v1", api_key="opensesame", cache=False, engine="lm15")

    class Asking(dspy.Module):
        async def aforward(self):
            return dspy.Prediction(said=await model.acall("Where is order 7?"))

    pieces = [piece async for piece in dspy.streamify(Asking(), is_async_program=True)() if hasattr(piece, "choices")]
    streamed = "".join(piece.choices[0].delta.content or "" for piece in pieces)
    return [streamed, *model("Where is order 7?"), *await model.acall("Where is order 7?")]


def intervene(bodies):
    from handoff_trace.providers.api import Recorded
    from handoff_trace.record.intervention import Intervention
    from handoff_trace.record.scope import current

    class Experiment(Intervention):
        def request(self, request, call):
            return request.editing(lambda role, text: f"{text} And order 8?")

        def reply(self, request, call):
            return Recorded(bodies.pop(0)) if bodies else None

    current().intervention = Experiment()


def ask_all():
    clients = (through_openai, through_anthropic, through_gemini, through_bedrock, through_ollama)
    awaited = (through_aiohttp, through_dspy)
    whole = [text for client in clients for text in client()]
    return whole + [text for client in awaited for text in asyncio.run(client())]


if sys.argv[1:]:
    intervene(json.loads(sys.argv[1]))
    served = {"served": ask_all(), "sent while served": len(server.requests)}
else:
    served = {}
print(
    json.dumps(
        served
        | {"replies": ask_all(), "requests": server.requests, "headers": [sorted(each) for each in server.headers]}
    )
)
