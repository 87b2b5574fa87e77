"""The errors that ops import from tierhost."""

from __future__ import annotations


class HostError(Exception):
    """A host call was refused."""

    __module__ = "tierhost"

    def __init__(self, message: str, code: str, status: int) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


class AppError(Exception):
    """A failure that the app means, and that its caller gets as it is."""

    __module__ = "tierhost"

    def __init__(self, code: str, message: str | None = None, *, status: int = 400, data: object = None) -> None:
        self.code = code
        self.message = code if message is None else message
        self.status = status
        self.data = data
        super().__init__(self.message)


class TerminalError(Exception):
    """Raised in a step, it stops the retries."""

    __module__ = "tierhost"


class RetryableError(Exception):
    """Raised in a step, it may name the delay before the next attempt."""

    __module__ = "tierhost"
    delay: str | float | None = None

    def __init__(self, message: str = "", delay: str | float | None = None) -> None:
        super().__init__(message)
        self.delay = delay
