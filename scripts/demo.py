"""`make demo`: trains on a generated corpus, serves the model, and queries it."""

import json
import subprocess
import sys
from importlib.util import find_spec

from keras_transformer import console, read_corpus
from keras_transformer.corpus.synthetic import write_demo_corpus

CORPUS, HOME = "out/demo-corpus", "out/demo"
REQUIRED_BLEU = 90


def command(*arguments: str, capture: bool = False) -> str:
    console.say(f"\n$ keras-transformer {' '.join(arguments)}")
    done = subprocess.run(
        [sys.executable, "-m", "keras_transformer", *arguments],
        stdout=subprocess.PIPE if capture else None,
        text=True,
    )
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout


def query_a_server() -> None:
    from keras_transformer_serving.client import Client
    from keras_transformer_serving.server import Server

    sources = [source for source, _ in read_corpus(f"{CORPUS}/test", "en-de")]
    with Server(HOME) as server:
        for url, lines in ((server.rest_url, sources[:3]), (server.grpc_url, sources[3:6])):
            print(f"\nFrom {url}:")
            with Client(url) as client:
                for line, translation in zip(lines, client.translate(lines), strict=True):
                    print(f"  {line}\n    {translation}", flush=True)


def main() -> None:
    write_demo_corpus(CORPUS)
    train = ["pipeline", "run"]
    if not find_spec("tfx"):
        console.say("TFX has no wheels for this platform, so `train` stands in for the pipeline.")
        train = ["train"]
    corpora = ["--train", f"{CORPUS}/train", "--valid", f"{CORPUS}/valid"]
    command(*train, "scripts/demo.toml", *corpora, "--out", HOME)
    scores = command("evaluate", HOME, "--test", f"{CORPUS}/test", "--json", capture=True)
    bleu = json.loads(scores)["bleu"]
    print(f"BLEU on generated sentences that the model has not seen: {bleu:.1f}", flush=True)
    with console.framework_noise_to(f"{HOME}/run.log"):
        query_a_server()
    if bleu < REQUIRED_BLEU:
        sys.exit(f"The demo should score at least {REQUIRED_BLEU} BLEU.")


if __name__ == "__main__":
    main()
