"""Paper2Code's scripts in turn: a plan in four parts, an analysis of each of three files, and their code."""

import json
import runpy
import sys

from kit import SRC, code, fresh, prose, report, role_in, serve, turn

SIGNS = {"coder": "Write code with triple", "analyst": "comprehensive logic analysis", "planner": ""}
FILES = ["data.py", "model.py", "main.py"]


def plan(key):
    if key[1] == 1:
        return report(key, 2)
    if key[1] == 4:
        return f"## Code: config.yaml\n```yaml\n# {prose(key, 1)}\nepochs: 3\n```"
    design = {"Implementation approach": prose(key, 3), "File list": FILES}
    tasks = {"Logic Analysis": [[name, prose([key, name], 2)] for name in FILES], "Task list": FILES}
    return f"[CONTENT]\n{json.dumps(design if key[1] == 2 else tasks, indent=2)}\n[/CONTENT]"


def answer(request, text):
    role, _ = key = turn(role_in(text, SIGNS))
    if role == "planner":
        return role, plan(key)
    return role, prose(key, 7) if role == "analyst" else f"## Code\n```python\n{code(key)}```"


def main():
    import scripted

    serve(answer)
    plain = scripted.ROUTES["/chat/completions"]

    def with_details(*given):
        body = plain(*given)
        body["usage"]["prompt_tokens_details"] = {"cached_tokens": 0}
        return body

    scripted.ROUTES["/chat/completions"] = with_details
    (paper := (out := fresh("out")) / "paper.tex").write_text(report("paper", 3))
    given = ["--gpt_version", "o3-mini", "--paper_format", "LaTeX", "--pdf_latex_path", str(paper)]
    stages = {"1_planning": given, "1.1_extract_config": [], "2_analyzing": given}
    for script, options in (stages | {"3_coding": [*given, "--output_repo_dir", str(out / "code")]}).items():
        sys.argv = [script, "--output_dir", str(out), *options]
        runpy.run_path(str(SRC / f"{script}.py"), run_name="__main__")
