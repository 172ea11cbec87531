"""RAPTOR chunks a document, summarises clusters into a tree, and answers two questions. Clustering is a stub."""

from kit import absent, also_post, embeddings, phrase, prose, role_in, serve, turn

SIGNS = {"summariser": "Write a summary", "answerer": ""}


def answer(request, text):
    role, _ = key = turn(role_in(text, SIGNS))
    return role, prose(key, 4, 2)


def main():
    import numpy

    also_post(serve(answer), "/embeddings", embeddings)
    absent("torch", "transformers", "sentence_transformers", "umap", "sklearn", "sklearn.mixture")
    from raptor import RetrievalAugmentation, cluster_utils, tree_builder

    cluster_utils.perform_clustering = lambda vectors, **_: [numpy.array([n // 4]) for n in range(len(vectors))]
    # The leaves would be listed in the order in which their threads end.
    tree_builder.as_completed = list
    tree = RetrievalAugmentation()
    tree.add_documents(prose("document", 60))
    for n in range(2):
        print(tree.answer_question(f"{prose(['user', n], 2)} What explains {phrase(n)}?"))
