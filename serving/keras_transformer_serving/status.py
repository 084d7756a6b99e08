"""A refused request, with the status that TF Serving gives it on each protocol."""

from grpc import StatusCode

HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.ABORTED: 409,
    StatusCode.ALREADY_EXISTS: 409,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.CANCELLED: 499,
    StatusCode.INTERNAL: 500,
    StatusCode.UNKNOWN: 500,
    StatusCode.DATA_LOSS: 500,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}
_LONGEST_MESSAGE = 1024


class Refusal(Exception):
    """The message goes to the caller alone, since it may quote the caller's text."""

    def __init__(self, code: StatusCode, message: str, http_status: int | None = None) -> None:
        super().__init__(
            message.encode(errors="replace")[:_LONGEST_MESSAGE].decode(errors="ignore")
        )
        self.code = code
        self.http_status = http_status or HTTP_STATUS[code]


def invalid(message: str) -> Refusal:
    return Refusal(StatusCode.INVALID_ARGUMENT, message)


def too_large(limit: int) -> Refusal:
    message = f"The request is larger than the limit of {limit} bytes; send it in parts."
    return Refusal(StatusCode.RESOURCE_EXHAUSTED, message, http_status=413)


def overloaded() -> Refusal:
    return Refusal(
        StatusCode.UNAVAILABLE,
        "The batch scheduling queue to which this task was submitted is full",
    )


def timed_out() -> Refusal:
    return Refusal(StatusCode.DEADLINE_EXCEEDED, "The request ran past its deadline.")


def check_row_count(rows: int, limit: int) -> None:
    if rows > limit:
        raise invalid(f"Task size {rows} is larger than maximum input batch size {limit}")
