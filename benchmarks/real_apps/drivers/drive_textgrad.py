"""TextGrad answers a question, and twice grades that answer, works out its feedback and rewrites it."""

from kit import absent, fresh, prose, role_in, serve, stub, turn

SIGNS = {"optimiser": "<IMPROVED_VARIABLE>", "critic": "gradient (feedback) engine", "grader": "Grade", "solver": ""}


def answer(request, text):
    role, _ = key = turn(role_in(text, SIGNS))
    return role, f"<IMPROVED_VARIABLE>{prose(key, 7)}</IMPROVED_VARIABLE>" if role == "optimiser" else prose(key, 7)


def main():
    serve(answer)
    absent("litellm")
    stub("platformdirs", user_cache_dir=lambda name: str(fresh("cache")))
    import textgrad

    textgrad.set_backward_engine("gpt-4o", override=True)
    question = textgrad.Variable(prose("user", 3), role_description="question to the LLM", requires_grad=False)
    solution = textgrad.BlackboxLLM("gpt-4o")(question)
    solution.set_role_description("concise and accurate answer to the question")
    optimiser, loss = textgrad.TGD(parameters=[solution]), textgrad.TextLoss(f"Grade an answer to: {question.value}")
    for _ in range(2):
        optimiser.zero_grad()
        loss(solution).backward()
        optimiser.step()
    print(solution.value)
