from tests.integrations.model_server import calls, server

__all__ = ["calls", "server"]
