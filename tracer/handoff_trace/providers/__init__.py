"""What the requests and replies of each LLM API mean."""
