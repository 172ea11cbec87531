"""Where replies come from: a live Ollama, a replay file, or an earlier run."""
