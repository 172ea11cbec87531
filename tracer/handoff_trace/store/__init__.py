"""The store: journals that traced processes append to, and the DuckDB file that they are folded into."""
