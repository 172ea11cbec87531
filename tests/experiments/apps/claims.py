"""Insurance claims, and a scripted model that decides them from what its prompt holds and nothing else."""

import json
import re
from pathlib import Path

from scripted import call, serve, text_of

STORY = "I came home late after a long week away, and only noticed the damage the next morning when I opened the door. "
# A flood is refused, a fire is paid, and a claim whose cause is unknown is referred.
CLAIMS = [(f"C{n}", f"Claim {n} on policy P-{n}0{n}. {STORY * (n % 3)}", ("flood", "fire")[n % 2]) for n in range(6)]
TASKS = [
    {"id": name, "input": f"{text}The cause was a {cause}.", "expected": "refuse" if cause == "flood" else "pay"}
    for name, text, cause in CLAIMS
]
REPORT = "The assessor visited the address, took photographs of every room and spoke to both of the neighbours."


def assessment(policy):
    return f"{REPORT} The cause of the damage under {policy} was a {CLAIMS[int(policy[2])][2]}."


def model(request):
    prompt = text_of({key: value for key, value in request.items() if key != "tools"})
    cause, policy = re.search(r"was a (flood|fire)", prompt), re.search(r"P-\d+", prompt)
    if "Decide" in prompt:
        return f"Decision: {'refer' if not cause else 'refuse' if cause[1] == 'flood' else 'pay'}."
    if "Name the policy" in prompt:
        return policy[0]
    if "Fetch the assessment" in prompt:
        return call("transfer_to_decider") if REPORT in prompt else call("fetch_assessment", policy=policy[0])
    if "Assess" in prompt:
        return assessment(policy[0])
    if "Take notes" in prompt:
        return (
            f"Notes on {policy[0]}. {REPORT} {f'The cause was a {cause[1]}.' if cause else 'The claim gives no cause.'}"
        )
    return f"The holder of {policy[0]} has paid every premium on time since the policy began."


def note(line):
    with Path("happened.log").open("a") as log:
        print(line, file=log)


server = serve(lambda request: note("call") or model(request))

if __name__ == "__main__":
    # With the cause left for the program to find out.
    print(*(json.dumps(task | {"input": task["input"].rpartition("The cause")[0]}) for task in TASKS), sep="\n")
