"""Imported before a framework, it switches off its telemetry, uploads and downloads."""

import os
import tempfile

os.environ.update(
    ANONYMIZED_TELEMETRY="False",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_TRACKING="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_STORAGE_DIR=tempfile.mkdtemp(dir="."),
    CREWAI_TESTING="true",
    CREWAI_TRACING_ENABLED="false",
    GOOGLE_API_KEY="scripted",
    GOOGLE_GENAI_USE_VERTEXAI="false",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_OFFLINE="1",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
)
