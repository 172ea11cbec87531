"""PR-Agent describes, reviews and improves a local branch, and scores its own suggestions. Nothing is published."""

import asyncio
import contextlib
import functools

import yaml
from kit import absent, code, commit, fresh, phrase, prose, role_in, serve, stub, turn

SIGNS = {
    "critic": "evaluating code suggestions",
    "improver": "code analysis and suggestions",
    "describer": "full description for the PR",
    "reviewer": "",
}
FILES = ("rates.py", "totals.py", "checks.py")
HOSTS = "AzureDevops Bitbucket BitbucketServer CodeCommit Gerrit Gitea Github GitLab"


def suggestion(key, name):
    about = {"relevant_file": name, "language": "python", "label": "possible issue"}
    change = {"existing_code": "return units * 5", "improved_code": f"# {prose([key, name], 1)}\nreturn abs(units) * 5"}
    return about | change | {"suggestion_content": prose([name, key], 2), "one_sentence_summary": phrase([key, name])}


def answer(request, text):
    role, _ = key = turn(role_in(text, SIGNS))
    lines = {"relevant_lines_start": 13, "relevant_lines_end": 15}
    if role == "improver":
        reply = {"code_suggestions": [suggestion(key, name) for name in FILES]}
    elif role == "critic":
        scores = [{"relevant_file": name, "suggestion_score": 8, "why": prose([key, name], 2)} for name in FILES]
        reply = {"code_suggestions": [score | lines for score in scores]}
    elif role == "describer":
        files = [{"filename": name, "changes_title": phrase([key, name]), "label": "enhancement"} for name in FILES]
        reply = {"type": ["Enhancement"], "description": prose(key, 3), "title": phrase(key), "pr_files": files}
    else:
        issue = {"issue_header": "Possible Bug", "start_line": 13, "end_line": 15}
        issues = [issue | {"relevant_file": name, "issue_content": prose([key, name], 2)} for name in FILES]
        reply = {"review": {"relevant_tests": "No", "key_issues_to_review": issues, "security_concerns": "No"}}
    return role, f"```yaml\n{yaml.safe_dump(reply, width=1000, sort_keys=False)}```"


def main():
    import git

    serve(answer)
    absent("github")
    for host in HOSTS.split():
        module = "bitbucket_server" if host == "BitbucketServer" else host.lower()
        stub(f"pr_agent.git_providers.{module}_provider", **{f"{host}Provider": type(host, (), {})})
    commit(project := fresh("project"), "Begin", {name: code(name, 3) for name in FILES})
    git.Repo(project).git.checkout("-b", "more-rates")
    for name in FILES:
        commit(project, f"Cover {phrase(name)}\n\n{prose(name, 2)}", {name: code(name, 6)})
    # Choosing faults opens a blob twice, which git's own pipe does not bear.
    git.Repo = functools.partial(git.Repo, odbt=git.GitDB)
    with contextlib.chdir(project):
        review()


def review():
    from pr_agent.config_loader import get_settings
    from pr_agent.tools import pr_code_suggestions, pr_description, pr_reviewer

    settings = {"git_provider": "local", "model": "gpt-4o", "fallback_models": [], "publish_output": False}
    for name, value in settings.items():
        get_settings().set(f"config.{name}", value)
    get_settings().set("openai.key", "scripted")
    for tool in (pr_description.PRDescription, pr_reviewer.PRReviewer, pr_code_suggestions.PRCodeSuggestions):
        asyncio.run(tool("main").run())
        print(get_settings().data["artifact"])
