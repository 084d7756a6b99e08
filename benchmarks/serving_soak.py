"""Many clients through a version swap, a corrupt version and a rollback; then an overload.

    python benchmarks/serving_soak.py MODEL FILE

It works on a copy of MODEL, and exits 1 if a check fails.
"""

import argparse
import asyncio
import contextlib
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import aiohttp
import psutil
from serving_load import PROTOCOLS, Served, connect, read_lines, serve

from keras_transformer.session import find_saved_model
from keras_transformer_serving.limits import MIB, Limits

MOST_GROWTH = 1.1
OVERLOAD_CLIENTS = 64
LONGEST_REFUSAL_SECONDS = 1.0


def push(base: Path, version: int, corrupt: bool = False) -> None:
    staged = Path(shutil.copytree(base / "1", base / "staged"))
    if corrupt:
        next(staged.glob("variables/*.data-*")).write_bytes(b"corrupt")
    staged.rename(base / str(version))


async def wait_for_state(served: Served, version: int, state: str) -> None:
    async with asyncio.timeout(120), aiohttp.ClientSession() as session:
        while True:
            async with session.get(f"{served.model_url}/versions/{version}") as response:
                if f'"{state}"' in await response.text():
                    return
            await asyncio.sleep(0.25)


async def change_versions(served: Served, base: Path, seconds: float) -> list[float]:
    """Returns the server's memory in MiB before the changes, after each, and at the end."""
    process, began, memory = psutil.Process(served.pid), time.monotonic(), []

    async def note(event: str, not_before: float = 0) -> None:
        await asyncio.sleep(max(1, began + not_before * seconds - time.monotonic()))
        memory.append(process.memory_info().rss / MIB)
        print(f"{time.monotonic() - began:5.0f} s  {memory[-1]:6.0f} MiB  {event}", flush=True)

    await note("steady on version 1", 0.15)
    push(base, 2)
    await wait_for_state(served, 1, "END")
    await note("swapped to version 2", 0.35)
    push(base, 3, corrupt=True)
    await wait_for_state(served, 3, "END")
    await note("refused corrupt version 3", 0.55)
    (base / "2").rename(base / "withdrawn")
    await wait_for_state(served, 2, "END")
    await note("rolled back to version 1", 0.75)
    await note("end", 1)
    return memory


async def soak(served: Served, base: Path, lines: list[str], clients: int, seconds: float) -> bool:
    async with connect(served, "rest") as ask:
        expected = dict(zip(lines, (await ask(lines)).translations, strict=True))
    known = set(expected.values())
    outcomes: Counter[str] = Counter({"right": 0, "failed": 0, "mixed up": 0, "reworded": 0})
    latencies = []
    changes = asyncio.create_task(change_versions(served, base, seconds))

    async def client(index: int) -> None:
        chance = random.Random(index)
        async with connect(served, PROTOCOLS[index % 2]) as ask:
            while not changes.done():
                line, began = chance.choice(lines), time.perf_counter()
                reply = await ask([line])
                latencies.append(time.perf_counter() - began)
                if reply.status != 200 or len(reply.translations) != 1:
                    outcomes["failed"] += 1
                elif reply.translations[0] == expected[line]:
                    outcomes["right"] += 1
                else:
                    # Rounding can settle a near tie differently in a batch of another shape.
                    outcomes["mixed up" if reply.translations[0] in known else "reworded"] += 1

    memory, *_ = await asyncio.gather(changes, *map(client, range(clients)))
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    print(f"latency: median {statistics.median(latencies):.3f} s, longest {max(latencies):.2f} s")
    # From the first swap on, since the allocator may keep the room that two versions took.
    flat = memory[-1] <= MOST_GROWTH * memory[1]
    sound = outcomes["failed"] == outcomes["mixed up"] == 0
    return flat and sound and outcomes["right"] >= 0.99 * outcomes.total()


async def overload(served: Served, lines: list[str]) -> bool:
    """Sends twice what the queue holds, all at once."""
    rows = random.Random(0).choices(lines, k=2 * Limits.queue_rows // OVERLOAD_CLIENTS)
    seconds: dict[int, list[float]] = {200: [], 503: []}
    async with contextlib.AsyncExitStack() as stack:
        asks = [
            await stack.enter_async_context(connect(served, PROTOCOLS[index % 2]))
            for index in range(OVERLOAD_CLIENTS)
        ]
        await asyncio.gather(*(ask([""]) for ask in asks))  # opens the connections
        began = time.perf_counter()
        for reply in asyncio.as_completed([ask(rows) for ask in asks]):
            seconds.setdefault((await reply).status, []).append(time.perf_counter() - began)
    for status, times in seconds.items():
        print(f"overload: {len(times)} got {status}, the last after {max(times, default=0):.2f} s")
    return len(seconds) == 2 and 0 < max(seconds[503], default=0) < LONGEST_REFUSAL_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    lines = read_lines(options.file, 500)
    with tempfile.TemporaryDirectory() as scratch, asyncio.Runner() as runner:
        base = Path(scratch)
        shutil.copytree(find_saved_model(options.model), base / "1")
        with serve(base) as served:
            soaked = runner.run(soak(served, base, lines, options.clients, options.seconds))
            passed = runner.run(overload(served, lines)) and soaked
    print("passed" if passed else "FAILED")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
