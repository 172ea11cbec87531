"""Reports. Each is built once as blocks, then rendered for a terminal, for Markdown or for a web page."""
