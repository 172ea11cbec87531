"""Where each value went. It holds no verdicts and no wording."""
