"""Model calls, recorded where they all pass. `exchange.py` does the work, and a file for each client feeds it."""
