"""LangChain: chat models, tools, retrievers, parsers, named runnables and top-level chains.

Methods are wrapped, and no callback handler is added: a handler would be called for every runnable of every graph's
node, and cannot make its span the current one in the code that it reports on.
"""
