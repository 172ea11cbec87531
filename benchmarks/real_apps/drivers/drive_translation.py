"""translation-agent on a text of three chunks: each is translated, criticised and improved."""

from kit import prose, role_in, serve, turn

SIGNS = {"editor": "translation editing", "critic": "your goal is to improve", "translator": "expert linguist"}


def answer(request, text):
    role = role_in(text, SIGNS)
    return role, prose(turn(role), 6, per=1) if role == "critic" else prose(turn(role), 28)


def main():
    serve(answer)
    from translation_agent import translate

    print(translate("English", "Spanish", prose("source", 88), "Mexico"))
