"""Record tests/dialects/fixtures again: real frameworks and instrumentations, on a scripted model.

    python -m tests.dialects.recording [SETUP...]

It needs the packages that each fixture's .json file names, and openai, langchain-openai and the OTLP exporter.
opentelemetry-instrumentation-openai-v2 2.4b0 needs opentelemetry-util-genai below 0.5.
"""

import gzip
import importlib
import json
import os
import subprocess
import sys
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.dialects.recording.scripted_server import ScriptedServer

FIXTURES = Path(__file__).parent.parent / "fixtures"
OI, OT = "openinference-instrumentation-", "opentelemetry-instrumentation-"
INSTRUMENTORS = {
    f"{OI}langchain": "openinference.instrumentation.langchain:LangChainInstrumentor",
    f"{OI}openai": "openinference.instrumentation.openai:OpenAIInstrumentor",
    f"{OI}openai-agents": "openinference.instrumentation.openai_agents:OpenAIAgentsInstrumentor",
    f"{OT}langchain": "opentelemetry.instrumentation.langchain:LangchainInstrumentor",
    f"{OT}openai": "opentelemetry.instrumentation.openai:OpenAIInstrumentor",
    f"{OT}openai-v2": "opentelemetry.instrumentation.openai_v2:OpenAIInstrumentor",
}
SETUPS = {
    "graphs-openinference": ("graphs", [f"{OI}langchain"]),
    "graphs-openllmetry": ("graphs", [f"{OT}langchain"]),
    "graphs-twice": ("graphs", [f"{OI}langchain", f"{OI}openai"]),
    "agents-openinference": ("openai_agents", [f"{OI}openai-agents"]),
    "agents-twice": ("openai_agents", [f"{OI}openai-agents", f"{OI}openai"]),
    "pydantic": ("pydantic_agents", ["pydantic-ai-slim"]),
    "pydantic-twice": ("pydantic_agents", ["pydantic-ai-slim", f"{OT}openai"]),
    "client-openinference": ("client", [f"{OI}openai"]),
    "client-openllmetry": ("client", [f"{OT}openai"]),
    "client-genai": ("client", [f"{OT}openai-v2"]),
}
VARIANTS = {
    "": {},
    "+limited": {"OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "200"},
    "+few": {"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "12"},
    "+hidden": {
        "OPENINFERENCE_HIDE_INPUTS": "true",
        "OPENINFERENCE_HIDE_OUTPUTS": "true",
        "TRACELOOP_TRACE_CONTENT": "false",
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "no_content",
    },
}
ENVIRONMENT = {
    "LANGSMITH_TRACING": "false",
    "TRACELOOP_TELEMETRY": "false",
    "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only",
}


def instrument(package, provider, hidden):
    if package == "pydantic-ai-slim":
        from pydantic_ai import Agent, InstrumentationSettings

        return Agent.instrument_all(InstrumentationSettings(include_content=not hidden))
    if package.endswith("agents"):
        # The SDK's own processor would upload the traces.
        importlib.import_module("agents").set_trace_processors([])
    module, name = INSTRUMENTORS[package].split(":")
    return getattr(importlib.import_module(module), name)().instrument(tracer_provider=provider)


def record(name):
    module, packages = SETUPS[name.partition("+")[0]]
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    for package in packages:
        instrument(package, provider, name.endswith("+hidden"))
    spans, programs = [], {}
    with ScriptedServer() as server:
        for program, run in importlib.import_module(f"tests.dialects.recording.{module}").PROGRAMS.items():
            if name.endswith("twice") and not program.startswith(("whole", "head", "tools", "handed@")):
                continue
            # LangChain's spans are not made current, so without a span around both the client's would stand alone.
            with trace.get_tracer("app").start_as_current_span("app") if name == "graphs-twice" else nullcontext():
                run(server)
            traces = sorted({f"{span.context.trace_id:032x}" for span in exporter.get_finished_spans()})
            programs[program] = {"traces": traces, **server.served}
            spans += exporter.get_finished_spans()
            exporter.clear()
    (FIXTURES / f"{name}.pb.gz").write_bytes(gzip.compress(encode_spans(spans).SerializeToString(), mtime=0))
    facts = {"versions": {package: version(package) for package in packages}, "programs": programs}
    (FIXTURES / f"{name}.json").write_text(json.dumps(facts) + "\n")


if __name__ == "__main__":
    if os.environ.get("RECORDING"):
        record(os.environ["RECORDING"])
    else:
        # Instrumentations patch their libraries for good, so each set-up gets a process.
        for setup in sys.argv[1:] or SETUPS:
            for variant, settings in VARIANTS.items() if not setup.endswith("twice") else [("", {})]:
                environment = os.environ | ENVIRONMENT | settings | {"RECORDING": setup + variant}
                subprocess.run([sys.executable, "-m", __package__], env=environment, check=True)
