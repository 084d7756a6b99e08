"""Splits a corpus into `train` and `test` files that share no source sentence.

python benchmarks/hold_out.py CORPUS DIRECTORY --langs en-de --one-in 120
"""

import argparse
import json
import zlib
from pathlib import Path

import keras_transformer as kt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--langs", required=True)
    parser.add_argument("--one-in", type=int, required=True, help="sources go to the test set")
    options = parser.parse_args()
    options.directory.mkdir(parents=True, exist_ok=True)
    with (
        (options.directory / "train.jsonl").open("w") as train,
        (options.directory / "test.jsonl").open("w") as test,
    ):
        for source, target in kt.read_corpus(options.corpus, options.langs):
            file = train if zlib.crc32(source.encode()) % options.one_in else test
            print(json.dumps({"source": source, "target": target}), file=file)


if __name__ == "__main__":
    main()
