"""Four unmarked functions, each on a different client, pass each reply whole to the next."""

NEEDS = "clients"
STEPS = ["outline", "draft", "shorten", "headline"]
CALLS = 4
EXPECT = []

import os

os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_BLOG_POSTS="True",
    LITELLM_LOCAL_AUTOROUTER_PRESETS="True",
    LITELLM_LOCAL_POLICY_TEMPLATES="True",
    HF_HUB_OFFLINE="1",
)
import litellm
from anthropic import Anthropic
from google import genai
from openai import OpenAI
from scripted import in_turn, serve, text_of

REPLIES = [
    "Cover three points: glass moves to Tuesdays, it starts in May, and the boxes stay the same.",
    "From May, glass will be collected on Tuesdays. Please keep using the box that you already have.",
    "Glass goes out on Tuesdays from May, in the same box.",
    "Tuesday is glass day from May",
]
server = serve(in_turn(*REPLIES))


def user(text):
    return [{"role": "user", "content": text}]


def outline(topic):
    client = OpenAI(base_url=f"{server.url}/v1", api_key="scripted")
    return client.chat.completions.create(model="gpt-4o", messages=user(f"Outline {topic}.")).choices[0].message.content


def draft(points):
    client = Anthropic(base_url=server.url, api_key="scripted")
    with client.messages.stream(
        model="claude-scripted", max_tokens=500, messages=user(f"Draft this:\n{points}")
    ) as stream:
        return stream.get_final_text()


def shorten(text):
    client = genai.Client(vertexai=False, api_key="scripted", http_options={"base_url": server.url})
    chunks = client.models.generate_content_stream(model="gemini-2.5-flash", contents=f"Shorten this:\n{text}")
    return "".join(chunk.text for chunk in chunks)


def headline(text):
    reply = litellm.completion(
        model="anthropic/claude-scripted",
        api_base=server.url,
        api_key="scripted",
        max_tokens=500,
        messages=user(f"Write a headline for:\n{text}"),
    )
    return reply.choices[0].message.content


assert headline(shorten(draft(outline("a notice about glass collection")))) == REPLIES[-1]
assert all(reply in text_of(request) for reply, request in zip(REPLIES, server.requests[1:]))
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
