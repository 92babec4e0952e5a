"""From raw sentences to ragged ids and hashed bigrams, with the same code on each side."""

from __future__ import annotations

import collections
import pydoc_data.topics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import tensorflow
from timing import Result, race

import oprack

PROSE = [" ".join(each.split()) for topic in pydoc_data.topics.topics.values() for each in topic.split("\n\n")]
SENTENCES = [each for each in PROSE if 40 < len(each) < 200]
WORDS = collections.Counter(word for line in SENTENCES for word in line.lower().split() if word.isalpha())


def pipeline(tf: Any) -> Callable[[Any], Any]:
    vocabulary = [word for word, _ in WORDS.most_common(1000)]
    ids = tf.range(len(vocabulary), dtype=tf.int64)
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(vocabulary, ids), -1)

    def encode(sentences: Any) -> Any:
        words = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(sentences), r"[^\w\s]+", " "))
        bigrams = tf.strings.to_hash_bucket_fast(tf.strings.ngrams(words, 2), 1 << 20)
        return tf.ragged.map_flat_values(table.lookup, words), bigrams

    return encode


def results() -> Iterator[Result]:
    sides = oprack, tensorflow
    eager = [pipeline(tf) for tf in sides]
    traced = [tf.function(f, input_signature=[tf.TensorSpec([None], tf.string)]) for tf, f in zip(sides, eager)]
    for mode, functions in {"eager": eager, "function": traced}.items():
        for count in 4, 128, 4096:
            batch = [SENTENCES[at % len(SENTENCES)] for at in range(count)]
            mine, other = (partial(f, tf.constant(batch)) for tf, f in zip(sides, functions))
            if [x.to_list() for x in mine()] != [x.to_list() for x in other()]:
                raise AssertionError("the pipeline gives other numbers than TensorFlow's")
            yield race(f"{count:,} sentences, {mode}", mine, {"TensorFlow": other}, rounds=7)
