"""How the API refuses a request."""


class Refusal(Exception):
    """Becomes an answer with this status, and a `Problem` as its body.

    `field` names the part of the request that is to blame.
    """

    def __init__(
        self,
        status: int,
        message: str,
        headers: dict[str, str] | None = None,
        field: str | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}
        self.fields = {field: message} if field else {}
