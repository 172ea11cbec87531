from tests.runners.mock_server import server  # noqa: F401
