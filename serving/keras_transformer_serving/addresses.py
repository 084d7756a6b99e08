"""Listening addresses and model names, checked before the slow work of loading begins."""

import errno
import os
import re
import socket

from keras_transformer.errors import UserError

DEFAULT_NAME = "translator"
LOOPBACK = "127.0.0.1"
_BACKLOG = 2048


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def listen(host: str, port: int, protocol: str) -> socket.socket:
    """Opens a port on one address of `host`."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (socket.gaierror, UnicodeError) as error:
        raise UserError(f"The host {host!r} is neither a known name nor an address.") from error
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise port_in_use(port, protocol) from error
        reason = os.strerror(error.errno or 0).lower()
        raise UserError(f"Cannot listen on {host_and_port(host, port)}: {reason}.") from error


def port_in_use(port: int, protocol: str) -> UserError:
    return UserError(f"Port {port} is in use; choose another with --{protocol.lower()}-port.")


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        raise UserError(
            f"The model name {name!r} must start with a letter or digit, "
            "and may go on with those, dots, hyphens and underscores."
        )


def check_ports(host: str, rest_port: int, grpc_port: int) -> None:
    with listen(host, rest_port, "REST"), listen(host, grpc_port, "gRPC"):
        pass
