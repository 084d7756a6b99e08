"""How much a server takes on. The row counts equal those that batching.config gives TF Serving."""

from dataclasses import dataclass

MIB = 1 << 20


@dataclass(frozen=True)
class Limits:
    """Sizes in rows or bytes and times in seconds."""

    request_rows: int = 1024
    request_bytes: int = 4 * MIB
    reply_bytes: int = 256 * MIB
    queue_rows: int = 2048
    queue_bytes: int = 16 * MIB
    upload_bytes: int = 64 * MIB  # REST bodies on their way in, over all connections
    batch_rows: int = 64
    batch_bytes: int = 16 * 1024  # a longer row runs alone
    batch_threads: int = 2
    gather_seconds: float = 0.05  # the longest that a spare thread waits for more rows
    request_seconds: float = 120.0  # unless a gRPC call brings its own deadline
    poll_seconds: float = 1.0
