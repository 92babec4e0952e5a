"""The expected values are TensorFlow Text's. Its builders made fast_models.npz, for the pieces in FAST_PIECES."""

import io
import random
import re
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2

import oprack
from oprack import errors, raw_ops
from oprack.pack import using

MODELS = dict(np.load(Path(__file__).with_name("fast_models.npz")))
FAST_PIECES = ["[UNK]", "a", "ab", "##b", "##c", ",", "中"]
PARTS = [*(each.encode() for each in "aabbcA ,\t\0\xa0É\u0301中文가🙂"), b"##", b"\xff", b"\xe4\xb8", b"\xed\xa0\x80"]


def run(op, **arguments):
    outputs = getattr(raw_ops, op)(**arguments)
    return oprack.nest.map_structure(
        lambda x: np.asarray(x).tolist(), [*outputs] if isinstance(outputs, tuple) else outputs
    )


def random_texts(parts, count=200):
    rng = random.Random(0)
    return [b"".join(rng.choices(parts, k=rng.randrange(12))) for _ in range(count)]


def test_normal_forms_keep_invalid_bytes():
    assert run("CaseFoldUTF8", input=[b"A\xffB\xe4\xb8", "ẞ\xad½İ".encode()]) == [
        b"a\xffb\xe4\xb8",
        "ss1\u20442i̇".encode(),
    ]
    assert run("NormalizeUTF8", input=b"e\xcc\x81\xff\xcc\x81", normalization_form="nfc") == b"\xc3\xa9\xff\xcc\x81"
    with pytest.raises(errors.InvalidArgumentError, match="normalization_form"):
        raw_ops.NormalizeUTF8(input="a", normalization_form="x")


@pytest.mark.parametrize(
    "form, text, sources",
    [
        ("NFC", "가\u11a8e\u0301q\u0301z", [0, 0, 6, 6, 6, 9, 9, 10, 11, 12, 13, 13, 13]),
        ("NFKC", "a\t\u0301\u0323", [0, 0, 1, 2, 6, 6, 6, 6]),
        ("NFKD", "a½", [0, 0, 1, 3, 3, 3, 3, 3, 3, 3]),
    ],
)
def test_offsets_lead_back_to_the_source(form, text, sources):
    maps = raw_ops.NormalizeUTF8WithOffsetsMap(input=[text], normalization_form=form).offsets_map
    offsets = {"input_offsets_values": np.arange(len(sources)) - 1, "input_offsets_splits": [0, len(sources)]}
    assert run("FindSourceOffsets", offsets_map=maps, **offsets) == sources


def test_each_row_of_offsets_has_its_own_text_and_form():
    batches = {"NFKD": ["½x", "é", "plain", "\u0301½"], "NFC": ["e\u0301e\u0301"]}
    maps = [raw_ops.NormalizeUTF8WithOffsetsMap(input=x, normalization_form=form)[1] for form, x in batches.items()]
    offsets = {
        "input_offsets_values": [0, 1, 5, 6, 2**63 - 1, 3, 9, 1, 3, 2, 3],
        "input_offsets_splits": [0, 5, 5, 7, 9, 11],
    }
    found = run("FindSourceOffsets", offsets_map=oprack.concat(maps, 0), **offsets)
    assert found == [0, 2, 2, 3, 3, 3, 5, 1, 4, 3, 6]


def regex_split(texts, pattern, keep=""):
    return run("RegexSplitWithOffsets", input=texts, delim_regex_pattern=pattern, keep_delim_regex_pattern=keep)


def test_regex_split():
    tokens = [b"a", b"b", b",", b"c\xff", b",", b",", b","]
    expected = [tokens, [0, 3, 4, 5, 7, 0, 1], [1, 4, 5, 7, 8, 1, 2], [0, 5, 5, 7]]
    assert regex_split([b"a  b,c\xff,", b"", b",,"], r"\s|,", ",") == expected
    assert regex_split(["aab aa"], "^a")[0] == [b"b aa"]
    assert regex_split(["ab c"], " *")[0] == [b"ab", b"c"]
    with pytest.raises(errors.InvalidArgumentError, match="is invalid"):
        regex_split(["a"], "(")


@pytest.mark.parametrize("pattern", [r"\s+|[!-/]|[\p{Han}]", r"([^a])", r"[ab]+|b|\,", r"\pM|\x{a0}"])
def test_a_choice_of_characters_splits_as_a_search_does(pattern):
    texts = random_texts([*PARTS[:-3], b"\n"])
    assert regex_split(texts, pattern, "[^ ]") == regex_split(texts, f"(?:{pattern})", "[^ ]")


def test_whitespace_and_scripts():
    config = np.packbits(np.isin(np.arange(168), [9, 32, 160]), bitorder="little").tobytes()
    found = run(
        "TFText>WhitespaceTokenizeWithOffsetsV2", input_values=[b" a\xffb\t c\xc2\xa0\xe2", b""], input_config=config
    )
    assert found == [[b"a\xffb", b"c\xc2", b"\xe2"], [0, 3, 3], [1, 6, 9], [4, 8, 10]]
    rows = {"input_values": [*map(ord, "a b, .яя  я")], "input_splits": [0, 0, 7, 11]}
    assert run("WhitespaceTokenizeWithOffsets", **rows)[2:] == [[0, 2, 5, 0, 3], [1, 4, 7, 1, 4], [0, 0, 3, 5]]
    assert run("UnicodeScriptTokenizeWithOffsets", **rows)[2:4] == [[0, 2, 3, 6, 0, 3], [1, 3, 6, 7, 1, 4]]
    assert run("UnicodeScriptTokenizeWithOffsets", **rows, keep_whitespace=True)[4] == [0, 0, 7, 10]
    with pytest.raises(errors.InvalidArgumentError, match="input_splits must rise"):
        raw_ops.WhitespaceTokenizeWithOffsets(input_values=[1, 2], input_splits=[0, 3])


def wordpiece(words, **options):
    table = raw_ops.AnonymousHashTable(key_dtype=oprack.string, value_dtype=oprack.int64)
    raw_ops.LookupTableImportV2(table_handle=table, keys=FAST_PIECES, values=np.arange(len(FAST_PIECES)))
    defaults = {"suffix_indicator": "##", "max_bytes_per_word": 7, "use_unknown_token": True, "unknown_token": "[UNK]"}
    return run("WordpieceTokenizeWithOffsets", input_values=words, vocab_lookup_table=table, **defaults | options)


def test_wordpiece():
    pieces = [b"ab", b"##c", b"[UNK]", b"[UNK]"]
    assert wordpiece(["abc", "", "abx", "abbbbbbb"]) == [pieces, [2, 0, 1, 1], [0, 2, 0, 0], [2, 3, 3, 8]]
    assert wordpiece(["aéb"], split_unknown_characters=True)[::3] == [[b"a", b"##[UNK]", b"##b"], [1, 3, 4]]
    assert wordpiece(["ab"], max_chars_per_token=1)[0] == [b"a", b"##b"]
    assert wordpiece(["abx"], use_unknown_token=False)[0] == [b"abx"]


@pytest.mark.parametrize("provider", ["numpy", "cpu"])
def test_fast_wordpiece_agrees_with_the_table(provider):
    texts = random_texts(PARTS)
    with using(provider):
        pieces, ids, splits, _, _ = run(
            "FastWordpieceTokenizeWithOffsets", input_values=texts, wp_model=MODELS["wordpiece"]
        )
    found = [re.findall("[,#中文]|[^,#中文\\s]+", text.decode(errors="surrogateescape")) for text in texts]
    assert pieces == wordpiece([word.encode(errors="surrogateescape") for row in found for word in row])[0]
    assert ([FAST_PIECES[at].encode() for at in ids], splits[-1]) == (pieces, len(ids))


@pytest.mark.parametrize("provider", ["numpy", "cpu"])
def test_fast_detokenize(provider):
    def detokenize(ids, splits, model=MODELS["wordpiece"]):
        with using(provider):
            return run("TFText>FastWordpieceDetokenize", input_values=ids, input_row_splits=splits, wp_model=model)

    assert detokenize([3, 1, 3, 4, 0, 1, 1], [0, 5, 5, 7]) == [b"##b abc [UNK]", b"", b"a a"]
    for wrong in ([7], [0, 1]), ([-1], [0, 1]), ([1], [0, 2]), ([1], [0, 1], MODELS["wordpiece"][:50]):
        with pytest.raises(errors.InvalidArgumentError):
            detokenize(*wrong)


def test_fast_normalize():
    model = {"fast_bert_normalizer_model": MODELS["normalizer"], "get_offsets": True}
    expected = [[b"ae b\xff", b""], [0, 1, 3, 4, 5, 6, 0], [0, 6, 7]]
    assert run("FastBertNormalize", input_values=[b"A\xc3\x89\x01b\xff", b""], **model) == expected


@pytest.mark.parametrize(
    "op, argument, name, options",
    [
        ("FastWordpieceTokenizeWithOffsets", "wp_model", "wordpiece", {}),
        ("FastBertNormalize", "fast_bert_normalizer_model", "normalizer", {"get_offsets": True}),
    ],
)
def test_c_and_python_agree_even_on_damaged_models(op, argument, name, options):
    def outcome(provider, model):
        try:
            with using(provider):
                return run(op, input_values=texts, **{argument: model}, **options)
        except errors.InvalidArgumentError:
            return None

    rng, texts, sound = np.random.default_rng(0), random_texts(PARTS, 40), MODELS[name]
    assert outcome("cpu", sound) == outcome("numpy", sound) is not None
    for size in 0, 3, 50, sound.size // 2:
        assert outcome("cpu", sound[:size]) is outcome("numpy", sound[:size]) is None
    for _ in range(60):
        model = sound.copy()
        model[[rng.integers(120), *rng.integers(model.size, size=500)]] = rng.integers(256, size=501)
        assert outcome("cpu", model) == outcome("numpy", model)


def test_round_robin_takes_turns():
    rng = np.random.default_rng(0)
    lengths = rng.integers(0, 6, (3, 50))
    segments = {
        "input_values": [np.arange(row.sum()) for row in lengths],
        "input_row_splits": [np.append(0, row.cumsum()) for row in lengths],
    }
    for budget in 0, 1, 5, 8, 99:
        values, splits = run("TFText>RoundRobinTrim", max_sequence_length=budget, **segments)
        for sizes, kept in zip(lengths.T, np.diff(splits).T):
            turns = [at for turn in range(6) for at in range(3) if turn < sizes[at]][:budget]
            assert kept.tolist() == [turns.count(at) for at in range(3)]
        masks = run("TFText>RoundRobinGenerateMasks", max_sequence_length=budget, **segments)
        assert [np.flatnonzero(mask).tolist() for mask in masks] == values


def test_sentencepiece():
    model, lines = io.BytesIO(), ["the cat sat", "a hat", "that cat"] * 5
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, vocab_size=12, minloglevel=2
    )
    library = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    handle = {"sp_handle": raw_ops.SentencepieceOp(model=model.getvalue())}
    flags = {**handle, "add_bos": False, "add_eos": True, "reverse": True}
    texts = {"input": ["the cat", ""], "alpha": 1.0}
    ids, splits, starts, ends = run("SentencepieceTokenizeWithOffsetsOp", **flags, **texts, nbest_size=0)
    assert ids == [2, *library.encode("the cat")[::-1], 2]
    assert "".join("the cat"[start:end] for start, end in zip(starts[::-1], ends[::-1])) == "the cat"
    for nbest_size in 0, -1, [3, 1]:
        pieces, splits = run("SentencepieceTokenizeOp", **flags, **texts, nbest_size=nbest_size, out_type=oprack.string)
        assert run("SentencepieceDetokenizeOp", **flags, input_values=pieces, input_splits=splits) == [b"the cat", b""]
    assert (
        run("SentencepieceStringToIdOp", **handle, input=run("SentencepieceIdToStringOp", **handle, input=ids)) == ids
    )
    assert run("SentencepieceVocabSizeOp", **handle) == 12
    with pytest.raises(errors.OutOfRangeError, match="id 12"):
        raw_ops.SentencepieceDetokenizeOp(**flags, input_values=[12], input_splits=[0, 1])
    with pytest.raises(errors.InvalidArgumentError, match="refuses the model"):
        raw_ops.SentencepieceOp(model=b"not a model")


def test_sentencepiece_breaks_a_tie_as_the_older_library_does():
    model = sentencepiece_model_pb2.ModelProto(pieces=[{"piece": "<unk>", "type": "UNKNOWN"}])
    for piece, score in ("▁", -1.1), ("**", -2.3), ("***", -3.7):
        model.pieces.add(piece=piece, score=score)
    handle = raw_ops.SentencepieceOp(model=model.SerializeToString())
    flags = {"add_bos": False, "add_eos": False, "reverse": False, "nbest_size": 0, "alpha": 1.0}
    assert run("SentencepieceTokenizeOp", sp_handle=handle, input=["*****"], **flags)[0] == [1, 3, 2]
