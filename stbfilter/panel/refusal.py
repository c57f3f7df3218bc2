"""How the API refuses a request."""


class Refusal(Exception):
    """Becomes an answer with this status and the body `{"error": message}`."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}
