"""What the scripted server got in a run, which is the truth that a planted fault is confirmed against."""

import json
from pathlib import Path


class Served:
    def __init__(self, folder: Path) -> None:
        log = json.loads((folder / "served.json").read_text())
        self.texts = set(log["texts"])
        self.prompts: dict[str, str] = {}
        for request in log["requests"]:
            self.prompts[request["role"]] = self.prompts.get(request["role"], "") + f"\n{request['text']}"

    def lost_since(self, clean: "Served") -> dict[str, list[str]]:
        """For each role that both runs ask: the sentences that both made, and that only the clean run gave it."""
        made = sorted(self.texts & clean.texts)
        lost = {
            role: [text for text in made if text in before and text not in self.prompts[role]]
            for role, before in clean.prompts.items()
            if role in self.prompts
        }
        return {role: texts for role, texts in lost.items() if texts}
