"""Make a SmolLM2 model in a running Ollama from its weights on huggingface.co, for the live tests and the recordings.

Usage: python scripts/create_model.py 135M | 360M | 1.7B
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub import snapshot_download

QUANTISATION = {"135M": [], "360M": ["-q", "q8_0"], "1.7B": ["-q", "q8_0"]}


def main(size: str) -> None:
    name = f"smollm2-{size.lower()}"
    if subprocess.run(["ollama", "show", name], capture_output=True).returncode == 0:
        return
    with tempfile.TemporaryDirectory() as folder:
        weights = snapshot_download(
            f"HuggingFaceTB/SmolLM2-{size}-Instruct",
            allow_patterns=["*.json", "*.safetensors", "merges.txt"],
            local_dir=Path(folder, "weights"),
        )
        modelfile = Path(folder, "Modelfile")
        modelfile.write_text(f"FROM {weights}\n")
        subprocess.run(["ollama", "create", name, *QUANTISATION[size], "-f", modelfile], check=True)


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in QUANTISATION:
        sys.exit(__doc__)
    main(sys.argv[1])
