"""The `serve` command."""

import click

_PORT = click.IntRange(0, 65535)


@click.command()
@click.argument("model")
@click.option("--name", default="translator", show_default=True, help="The model's name in URLs.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--rest-port", type=_PORT, default=8501, show_default=True, help="0: any free port.")
@click.option("--grpc-port", type=_PORT, default=8500, show_default=True, help="0: any free port.")
def serve(model: str, name: str, host: str, rest_port: int, grpc_port: int) -> None:
    """Serve a model over TF Serving's REST and gRPC APIs.

    MODEL is a run's directory, a base path of numbered versions, or one SavedModel. New versions
    and rollbacks take effect without a restart.
    """
    from keras_transformer.console import framework_noise_to, say
    from keras_transformer_serving import addresses

    addresses.check_name(name)
    addresses.check_ports(host, rest_port, grpc_port)
    with framework_noise_to():
        from keras_transformer_serving.server import Server

        with Server(model, name, host, rest_port, grpc_port) as server:
            _wait_for_signal_after(
                f"Serving version {server.version} of {model} as {name!r} on {host}.\n"
                f"  Page and REST  {server.rest_url}\n"
                f"  gRPC           {server.grpc_url}\n"
                f"Try: curl {server.rest_url}/v1/models/{name}:predict "
                """-d '{"instances": ["A dog runs."]}'"""
            )
            say("Finishing the requests in progress.")


def _wait_for_signal_after(announcement: str) -> None:
    """Returns on the first SIGINT or SIGTERM; a second one ends the process at once."""
    import signal
    import time

    from keras_transformer.console import say

    signals = (signal.SIGINT, signal.SIGTERM)
    received: list[int] = []
    for number in signals:
        signal.signal(number, lambda number, _: received.append(number))
    say(announcement)
    # Short sleeps, since a signal that lands on another thread does not wake this one.
    while not received:
        time.sleep(0.1)
    for number in signals:
        signal.signal(number, signal.SIG_DFL)
