"""Saved tokenizers from TensorFlow Text, on a batch of sentences, loaded by each side."""

from __future__ import annotations

import collections
import io
import pydoc_data.topics
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import sentencepiece
import tensorflow
import tensorflow_text as text
from timing import Result, race

import oprack

OTHER_SCRIPTS = [
    "Ångström\u2019s naïve café costs ½ of the Straße\u2019s price!",
    "Съешь же ещё этих мягких французских булок, да выпей чаю.",
    "東京は日本の首都です。ﾃｽﾄ　\uff11\uff12",
    "Γαζέες καὶ μυρτιὲς δὲν θὰ βρῶ πιὰ στὸ χρυσαφὶ ξέφωτο.",
    "नमस्ते दुनिया, 안녕하세요 مرحبا بالعالم 🙂",
]
PROSE = [" ".join(each.split()) for topic in pydoc_data.topics.topics.values() for each in topic.split("\n\n")]
PROSE = [each for each in PROSE if 40 < len(each) < 400]
BATCH = [*PROSE[:462], *OTHER_SCRIPTS * 10]


def vocabulary() -> list[str]:
    """Return the commonest words and endings, and all characters."""
    words = collections.Counter(word for line in PROSE for word in line.lower().split() if word.isalpha())
    endings = collections.Counter(f"##{word[-size:]}" for word in words for size in (2, 3, 4))
    characters = sorted(set("".join(BATCH).lower()) - {" "})
    common = [piece for counts in (words, endings) for piece, _ in counts.most_common(1500)]
    return list(dict.fromkeys(["[UNK]", *characters, *(f"##{each}" for each in characters), *common]))


def tokenizers() -> dict[str, Any]:
    pieces, model = vocabulary(), io.BytesIO()
    ids = tensorflow.range(len(pieces), dtype=tensorflow.int64)
    table = tensorflow.lookup.StaticHashTable(tensorflow.lookup.KeyValueTensorInitializer(pieces, ids), -1)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(PROSE), model_writer=model, vocab_size=1000, minloglevel=2, num_threads=1
    )
    return {
        "BertTokenizer": text.BertTokenizer(table, lower_case=True),
        "FastBertTokenizer": text.FastBertTokenizer(pieces, lower_case_nfd_strip_accents=True),
        "SentencepieceTokenizer": text.SentencepieceTokenizer(model.getvalue()),
        "UnicodeScriptTokenizer": text.UnicodeScriptTokenizer(),
        "WhitespaceTokenizer": text.WhitespaceTokenizer(),
    }


def loaded_by_both(tokenizer: Any) -> list[Any]:
    """Save a tokenizer, and return it as oprack and as TensorFlow load it."""
    module = tensorflow.Module()
    module.tokenizer = tokenizer
    module.run = tensorflow.function(
        lambda x: tokenizer.tokenize(x), [tensorflow.TensorSpec([None], tensorflow.string)]
    )
    with tempfile.TemporaryDirectory() as folder:
        tensorflow.saved_model.save(module, folder)
        return [side.saved_model.load(folder) for side in (oprack, tensorflow)]


def results() -> Iterator[Result]:
    for name, tokenizer in tokenizers().items():
        ours, theirs = loaded_by_both(tokenizer)
        mine, other = partial(ours.run, oprack.constant(BATCH)), partial(theirs.run, tensorflow.constant(BATCH))
        if mine().to_list() != other().to_list():
            raise AssertionError(f"{name} gives other tokens than TensorFlow's")
        yield race(f"{name}, {len(BATCH)} sentences", mine, {"TensorFlow": other}, rounds=7)
