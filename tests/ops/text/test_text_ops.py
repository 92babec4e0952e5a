"""Each op goes through the checker. The fast models have the vocabulary in PIECES."""

import io
from functools import cache
from pathlib import Path

import numpy as np
import sentencepiece

from oprack import errors, int64, raw_ops, string
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError
MODELS = dict(np.load(Path(__file__).with_name("fast_models.npz")))
PIECES = ["[UNK]", "a", "ab", "##b", "##c", ",", "中"]
SPACES = np.packbits(np.arange(40) == 32, bitorder="little").tobytes()
POINTS = {"input_values": [*map(ord, "ab, я")], "input_splits": [0, 0, 5]}
SEGMENTS = {
    "max_sequence_length": 3,
    "input_values": [[1, 2, 3, 4], [5, 6]],
    "input_row_splits": [[0, 3, 4], [0, 2, 2]],
}


def offsets_map():
    return raw_ops.NormalizeUTF8WithOffsetsMap(input=["½a"], normalization_form="NFKD").offsets_map


def vocabulary():
    table = raw_ops.AnonymousHashTable(key_dtype=string, value_dtype=int64)
    raw_ops.LookupTableImportV2(table_handle=table, keys=PIECES, values=np.arange(len(PIECES)))
    return table


@cache
def letters():
    """Return a model whose pieces are <unk>, <s>, </s>, a, b and the mark of a space, in that order."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["aaabb"]), model_writer=model, model_type="char", vocab_size=6, minloglevel=2
    )
    return model.getvalue()


def loaded():
    return raw_ops.SentencepieceOp(model=letters())


test_case_fold = check_op("CaseFoldUTF8", sample(input=["Ab", "Éẞ"]).gives([b"ab", "éss".encode()]))
test_normalize = check_op(
    "NormalizeUTF8",
    sample(input=["e\u0301", "a"], normalization_form="NFC").gives(["é".encode(), b"a"]),
    sample(input="a", normalization_form="x").raises(Invalid, "normalization_form"),
)
test_normalize_with_map = check_op(
    "NormalizeUTF8WithOffsetsMap", sample(input=["é"], normalization_form="NFD").gives(["e\u0301".encode()], ...)
)
test_find_offsets = check_op(
    "FindSourceOffsets",
    sample(offsets_map=offsets_map, input_offsets_values=[0, 5, 6], input_offsets_splits=[0, 3]).gives([0, 2, 3]),
)
test_regex_split = check_op(
    "RegexSplitWithOffsets",
    sample(input=["a b,", ""], delim_regex_pattern=r"\s|,", keep_delim_regex_pattern=",").gives(
        [b"a", b"b", b","], [0, 2, 3], [1, 3, 4], [0, 3, 3]
    ),
    sample(input=["a--b"], delim_regex_pattern="--", keep_delim_regex_pattern="").gives(
        [b"a", b"b"], [0, 3], [1, 4], [0, 2]
    ),
)
test_split_strings = check_op(
    "TFText>WhitespaceTokenizeWithOffsetsV2",
    sample(input_values=[" ab c", ""], input_config=SPACES).gives([b"ab", b"c"], [0, 2, 2], [1, 4], [3, 5]),
)
test_by_space = check_op(
    "WhitespaceTokenizeWithOffsets", sample(**POINTS).gives([*map(ord, "ab,я")], [0, 3, 4], [0, 4], [3, 5], [0, 0, 2])
)
test_by_script = check_op(
    "UnicodeScriptTokenizeWithOffsets",
    sample(**POINTS).gives([*map(ord, "ab,я")], [0, 2, 3, 4], [0, 2, 4], [2, 3, 5], [0, 0, 3]),
)
test_wordpiece = check_op(
    "WordpieceTokenizeWithOffsets",
    sample(
        input_values=["abc", "x"],
        vocab_lookup_table=vocabulary,
        suffix_indicator="##",
        max_bytes_per_word=7,
        use_unknown_token=True,
        unknown_token="[UNK]",
    ).gives([b"ab", b"##c", b"[UNK]"], [2, 1], [0, 2, 0], [2, 3, 1]),
)
test_fast_wordpiece = check_op(
    "FastWordpieceTokenizeWithOffsets",
    sample(input_values=["abc,", "x"], wp_model=MODELS["wordpiece"]).gives(
        [b"ab", b"##c", b",", b"[UNK]"], [2, 4, 5, 0], [0, 3, 4], [0, 2, 3, 0], [2, 3, 4, 1]
    ),
)
test_fast_detokenize = check_op(
    "TFText>FastWordpieceDetokenize",
    sample(input_values=[2, 4, 1], input_row_splits=[0, 3, 3], wp_model=MODELS["wordpiece"]).gives([b"abc a", b""]),
)
test_fast_normalize = check_op(
    "FastBertNormalize",
    sample(input_values=["AÉ", ""], fast_bert_normalizer_model=MODELS["normalizer"], get_offsets=True).gives(
        [b"ae", b""], [0, 1, 3, 0], [0, 3, 4]
    ),
)
test_trim = check_op("TFText>RoundRobinTrim", sample(**SEGMENTS).gives([[1, 2, 4], [5]], [[0, 2, 3], [0, 1, 1]]))
test_masks = check_op(
    "TFText>RoundRobinGenerateMasks", sample(**SEGMENTS).gives([[True, True, False, True], [True, False]])
)

FLAGS = {"sp_handle": loaded, "add_bos": False, "add_eos": False, "reverse": False}
TEXTS = {**FLAGS, "input": ["a b", ""], "nbest_size": 0, "alpha": 1.0}

test_load = check_op(
    "SentencepieceOp",
    sample(model=letters).gives(lambda handle: handle.item().processor.GetPieceSize() == 6),
    sample(model=b"not a model").raises(Invalid, "refuses the model"),
)
test_tokenize = check_op(
    "SentencepieceTokenizeOp",
    sample(**TEXTS).gives([5, 3, 5, 4], [0, 4, 4]),
    sample(**TEXTS | {"add_bos": True, "reverse": True}).gives([4, 5, 3, 5, 1, 1], [0, 5, 6]),
)
test_tokenize_with_offsets = check_op(
    "SentencepieceTokenizeWithOffsetsOp", sample(**TEXTS).gives([5, 3, 5, 4], [0, 4, 4], [0, 0, 1, 2], [0, 1, 2, 3])
)
test_detokenize = check_op(
    "SentencepieceDetokenizeOp",
    sample(**FLAGS, input_values=[5, 3, 5, 4], input_splits=[0, 4, 4]).gives([b"a b", b""]),
    sample(**FLAGS, input_values=["▁", "b", "a"], input_splits=[0, 3]).gives([b"ba"]),
)
test_vocab_size = check_op("SentencepieceVocabSizeOp", sample(sp_handle=loaded).gives(6))
test_to_pieces = check_op("SentencepieceIdToStringOp", sample(sp_handle=loaded, input=[1, 4]).gives([b"<s>", b"b"]))
test_to_ids = check_op("SentencepieceStringToIdOp", sample(sp_handle=loaded, input=["b", "z"]).gives([4, 0]))
