"""AI_NovelGenerator sets up a novel, and drafts and finalises three chapters. Its vector store stays empty."""

from kit import absent, fresh, phrase, prose, role_in, serve, turn

SIGNS = {
    "first writer": "即将创作",
    "writer": "参考文档",
    "recapper": "专业的小说编辑",
    "searcher": "检索关键词",
    "keeper": "以下是新完成的章节文本",
    "outliner": "节奏分布",
    "architect": "",
}
FIELDS = ("本章定位", "核心作用", "悬念密度", "伏笔操作", "认知颠覆")


def chapter(key, number):
    fields = (f"{name}：{phrase([key, number, name])}" for name in FIELDS)
    return "\n".join([f"第{number}章 - {phrase([key, number])}", *fields, f"本章简述：{prose([key, number], 1)}"])


def answer(request, text):
    role, _ = key = turn(role_in(text, SIGNS))
    if role == "outliner":
        return role, "\n\n".join(chapter(key, number) for number in (1, 2, 3))
    if role == "searcher":
        return role, "\n".join(phrase([key, n]).replace(" in ", "·") for n in range(3))
    return role, f"当前章节摘要: {prose(key, 3)}" if role == "recapper" else prose(key, 14 if "writer" in role else 5)


def main():
    client = {"interface_format": "OpenAI", "api_key": "scripted", "base_url": f"{serve(answer).url}/v1"}
    absent("azure", "azure.ai", "azure.ai.inference", "azure.ai.inference.models", "azure.core.credentials")
    absent("google", "google.genai", "langchain_chroma", "chromadb", "chromadb.config", "nltk")
    import novel_generator as novel

    book = client | {"filepath": str(fresh("novel")), "max_tokens": 8192, "temperature": 0.7}
    wishes = {"user_guidance": prose("user", 2)}
    outline = book | wishes | {"llm_model": "gpt-4o", "number_of_chapters": 3}
    novel.Novel_architecture_generate(**outline, topic=prose("topic", 2), genre="Thriller", word_number=300)
    novel.Chapter_blueprint_generate(**outline)
    book |= {"embedding_api_key": "scripted", "embedding_url": client["base_url"], "embedding_model_name": "small"}
    book |= {"embedding_interface_format": "OpenAI", "model_name": "gpt-4o", "word_number": 300}
    wishes |= {name: phrase(name) for name in ("characters_involved", "key_items", "scene_location", "time_constraint")}
    for number in (1, 2, 3):
        print(novel.generate_chapter_draft(**book, **wishes, novel_number=number))
        novel.finalize_chapter(**book, novel_number=number)
