"""Sentences a second for single-sentence clients, against translating the same lines as a file.

    python benchmarks/serving_throughput.py MODEL FILE

The clients share the machine's cores with the server, so their own work counts against it.
"""

import argparse
import asyncio
import statistics
import time
from pathlib import Path

from serving_load import PROTOCOLS, Served, connect, read_lines, serve

from keras_transformer.translator import Translator


async def send_singly(served: Served, protocol: str, lines: list[str], clients: int) -> list[float]:
    """Translates each line once, and returns the seconds that each request took."""
    unsent, latencies = iter(lines), []

    async def client() -> None:
        async with connect(served, protocol) as ask:
            for line in unsent:
                began = time.perf_counter()
                if (status := (await ask([line])).status) != 200:
                    raise RuntimeError(f"a request failed with status {status}")
                latencies.append(time.perf_counter() - began)

    await asyncio.gather(*(client() for _ in range(clients)))
    return latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("--lines", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    lines = read_lines(options.file, options.lines)

    rates: dict[str, list[float]] = {route: [] for route in ("file", *PROTOCOLS)}
    latencies: dict[str, list[float]] = {protocol: [] for protocol in PROTOCOLS}
    with serve(options.model) as served, asyncio.Runner() as runner:
        translator = Translator(options.model)
        translator.translate(lines[:64])
        for protocol in PROTOCOLS:
            runner.run(send_singly(served, protocol, lines[:64], options.clients))
        for _ in range(options.rounds):
            for route in rates:
                began = time.perf_counter()
                if route == "file":
                    translator.translate(lines)
                else:
                    latencies[route] += runner.run(
                        send_singly(served, route, lines, options.clients)
                    )
                rates[route].append(len(lines) / (time.perf_counter() - began))

    print(f"{len(lines)} lines, {options.clients} clients, {options.rounds} rounds")
    print(f"file  {statistics.median(rates['file']):7.1f} sentences/s")
    for protocol in PROTOCOLS:
        ratios = [ours / file for ours, file in zip(rates[protocol], rates["file"], strict=True)]
        percentiles = statistics.quantiles(latencies[protocol], n=100)
        print(
            f"{protocol}  {statistics.median(rates[protocol]):7.1f} sentences/s"
            f"  {statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
            f"  latency p50 {1000 * percentiles[49]:.0f} ms, p99 {1000 * percentiles[98]:.0f} ms"
        )


if __name__ == "__main__":
    main()
