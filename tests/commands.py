"""Running the command line as a user would."""

import contextlib
import json
import os
import socket
import subprocess
import sys

COMMAND = [sys.executable, "-m", "keras_transformer"]


def assignments(**settings):
    """`train_steps=5` becomes `--set train.steps=5`."""
    given = {key: value for key, value in settings.items() if value is not None}
    pairs = (f"{key.replace('_', '.', 1)}={value}" for key, value in given.items())
    return [part for pair in pairs for part in ("--set", pair)]


SMALL_MODEL = assignments(
    model_encoder_layers=2,
    model_decoder_layers=2,
    model_d_model=64,
    model_d_ff=128,
    model_dropout=0,
    vocab_size=800,
    train_batch_tokens=600,
    train_warmup_steps=100,
    train_peak_rate=0.008,
    train_checkpoint_steps=100,
    train_average_checkpoints=2,
    train_bleu_sentences=20,
    train_precision="float32",
)


def run_command(*arguments, status=0, stdin=b"", **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, timeout=900, **options
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def start_workers(command, count=2):
    """Starts a command once for each worker of a cluster on loopback."""
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]}
    return [
        subprocess.Popen(
            list(map(str, command)),
            env=os.environ
            | {
                "TF_CONFIG": json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": n}}
                )
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for n in range(count)
    ]


def outputs_of(processes, status=0):
    try:
        outputs = [process.communicate(timeout=400)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), outputs
    return outputs
