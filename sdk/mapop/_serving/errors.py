"""Errors in the shape that OpenAI's clients read."""

from typing import Any

from mapop_tools.records.decision import Decision


class ApiError(Exception):
    """A refusal or a failure, with its HTTP status."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    @property
    def body(self) -> dict[str, Any]:
        """The JSON for the client."""
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}

    @property
    def headers(self) -> dict[str, str]:
        """What tells the client whether to try again."""
        if self.code == "too_many_requests":
            return {"Retry-After": "1"}
        if self.status == 401:
            return {"WWW-Authenticate": "Bearer"}
        # Each agent has been retried already, and the client's retries would multiply that.
        return {"x-should-retry": "false"}


def bad_request(message: str, param: str | None = None) -> ApiError:
    """A 400."""
    return ApiError(400, "invalid_request", message, param)


def check_replied(decision: Decision) -> None:
    """Raise if too few agents replied, which is not the same as being unsure."""
    if decision.reason == "no-quorum":
        causes = {"budget": (429, "insufficient_quota"), "deadline": (504, "deadline_passed")}
        raise ApiError(*causes.get(decision.stopped or "", (502, "agents_failed")), decision.explanation)
