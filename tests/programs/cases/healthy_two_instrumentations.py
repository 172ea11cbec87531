"""A program with its own LangChain and OpenAI instrumentations makes one cached call; it must count once, uninflated."""

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
import scripted
from langchain_openai import ChatOpenAI
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from scripted import serve

NEEDS = "langchain"
STEPS = []
CALLS = 1
EXPECT = []

chat = scripted.ROUTES["/chat/completions"]
USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 200,
    "total_tokens": 1200,
    "prompt_tokens_details": {"cached_tokens": 900},
    "completion_tokens_details": {"reasoning_tokens": 150},
}
scripted.ROUTES["/chat/completions"] = lambda *args: chat(*args) | {"usage": USAGE}
server = serve(lambda request: "Prune them in late winter.")
trace.set_tracer_provider(TracerProvider())
LangChainInstrumentor().instrument()
OpenAIInstrumentor().instrument()
reply = ChatOpenAI(model="scripted").invoke("When are quince trees pruned?")
assert len(server.requests) == 1 and reply.usage_metadata["input_tokens"] == 1000
print("ok")
