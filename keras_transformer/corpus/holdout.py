"""The validation split for runs that are given no validation set.

A pair is held out when the hash of its source is at most a threshold. Each of the three bounds
that set the threshold can only fall as pairs are added, so a growing corpus may hand a validation
pair over to training, but never a training pair to validation.
"""

import numpy as np

from keras_transformer.corpus.cleaning import Fate
from keras_transformer.corpus.spool import Spool

SHARE = 0.05
MOST_PAIRS = 2000
FEWEST_SOURCES = 2


def hold_out(spool: Spool, span: range) -> None:
    """Marks the validation split among the kept pairs in `span`."""
    lowest = lowest_distinct = np.zeros(0, np.uint64)
    for _, facts, fates in spool.batches(span):
        hashes = facts["source_hash"][fates == Fate.KEPT]
        lowest = np.sort(np.concatenate([lowest, hashes]))[: MOST_PAIRS + 1]
        lowest_distinct = np.union1d(lowest_distinct, hashes)[:FEWEST_SOURCES]

    threshold = int(SHARE * 2**64)
    if len(lowest) > MOST_PAIRS:
        threshold = min(threshold, int(lowest[-1]) - 1)
    threshold = max(threshold, int(lowest_distinct.max(initial=0)))

    for _, facts, fates in spool.batches(span):
        fates[(facts["source_hash"] <= threshold) & (fates == Fate.KEPT)] = Fate.HELD_OUT
