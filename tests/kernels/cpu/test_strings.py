"""The kernels on packed strings, against the NumPy kernels, on text with zeros and broken UTF-8 in it."""

import random
import sys

import numpy as np
import pytest

import oprack
from oprack import errors, raw_ops
from oprack._dispatch import numpy_kernel
from oprack.pack import using
from oprack.pack.runtime import flatten, is_packed

WELL_FORMED = [each.encode() for each in [*"aabbZ  ,.\t\n\0é東🙂", "ab", "a longer word"]]
BROKEN = [
    b"\x80",
    b"\xc3",
    b"\xe6\x9d",
    b"\xf0\x9f\x99",
    b"\xff",
    b"\xed\xa0\x80",
    b"\xe0\x80\x80",
    b"\xf4\x90\x80\x80",
]


@pytest.fixture
def draw():
    return random.Random(0)


@pytest.fixture
def texts(draw):
    def make(*shape, parts=WELL_FORMED + BROKEN, most=12):
        items = [b"".join(draw.choices(parts, k=draw.randint(0, most))) for _ in range(int(np.prod(shape)))]
        return oprack.constant(np.array(items, object).reshape(shape), oprack.string)

    return make


def outcome(op, arguments):
    try:
        results = flatten(getattr(raw_ops, op)(**arguments))
    except errors.OpError as error:
        return type(error)
    arrays = [np.asarray(result) for result in results]
    return [(x.dtype, x.shape, x.tolist() if x.dtype == object else x.tobytes()) for x in arrays]


@pytest.fixture
def same(monkeypatch):
    """Compares with the NumPy kernel. With `in_c`, that kernel must have had no part in the result."""
    quiet_context, used = numpy_kernel.quiet_context, []

    def watched():
        used.append(sys._getframe(1).f_locals["op"])
        return quiet_context()

    monkeypatch.setattr(numpy_kernel, "quiet_context", watched)

    def check(op, in_c=True, **arguments):
        used.clear()
        actual = outcome(op, arguments)
        assert not (in_c and op in used and isinstance(actual, list)), f"NumPy ran {op} on {arguments}"
        with using("numpy"):
            assert actual == outcome(op, arguments), f"{op} {arguments}"

    return check


SHAPES = [(), (0,), (1,), (3, 0), (40,), (2, 3, 4)]
UNICODE = {"input_encoding": "UTF-8", "replacement_char": 0x1F642}


@pytest.mark.parametrize(
    "op, attrs",
    [
        *[(op, {}) for op in ("StringLower", "StringUpper", "StringStrip", "StringLength", "EncodeBase64")],
        ("StringLength", {"unit": "UTF8_CHAR"}),
        ("EncodeBase64", {"pad": True}),
        ("StringToHashBucketFast", {"num_buckets": 2**62 + 1}),
        ("StringToHashBucketStrong", {"num_buckets": 2**62 + 1, "key": [-5, 2**62]}),
        ("UnicodeDecode", UNICODE | {"Tsplits": oprack.int32}),
        *[
            (op, UNICODE | {"errors": policy, "replace_control_characters": controls} | more)
            for op, more in [
                ("UnicodeDecodeWithOffsets", {}),
                *[("UnicodeTranscode", {"output_encoding": name}) for name in ("UTF-8", "UTF-16-BE", "UTF-32-BE")],
            ]
            for policy, controls in [("replace", False), ("ignore", True), ("strict", False), ("strict", True)]
        ],
    ],
)
def test_each_string(same, texts, op, attrs):
    for shape in SHAPES:
        same(op, input=texts(*shape), **attrs)
    same(op, input=texts(3, parts=WELL_FORMED, most=1500), **attrs)


def test_other_hashes(same, texts, rng):
    same("StringToHashBucket", string_tensor=texts(100), num_buckets=2**62 + 1)
    for shape in SHAPES[1:]:
        for data in texts(*shape), rng.integers(0, 9, shape, np.int16):
            same("Fingerprint", data=data, method="farmhash64")
    same("Fingerprint", data=[1], method="md5")


def test_substrings(same, texts, draw, rng):
    for _ in range(150):
        unit, numbers = draw.choice(["BYTE", "UTF8_CHAR"]), [0, 1, 2, 5, -1, -3, 2**63 - 1, -(2**63)]
        same(
            "Substr", input=texts(2), pos=np.int64(draw.choice(numbers)), len=np.int64(draw.choice(numbers)), unit=unit
        )
    for input in "abcdef", ["abc", "déf", "ghijk"]:
        same("Substr", input=input, pos=[0, -2, 3], len=[2, 9, -1])


def test_joins(same, texts, draw, rng):
    for separator in b"", b"\0-":
        for shape in SHAPES:
            same("StringJoin", inputs=[texts(*shape), texts(), texts(*shape)], separator=separator)
            for count in range(len(shape) + 1):
                axes = np.int32(draw.sample(range(len(shape)), count))
                same("ReduceJoin", inputs=texts(*shape), reduction_indices=axes, separator=separator)
            for count in (5, 2) if shape else ():
                ids = rng.integers(0, 4, shape[:1])
                arguments = {"segment_ids": ids, "num_segments": count, "separator": separator}
                same("UnsortedSegmentJoin", inputs=texts(*shape, most=1), **arguments)


def test_ngrams(same, texts, draw):
    for _ in range(100):
        splits = np.cumsum([draw.random() < 0.05, *draw.choices(range(5), k=draw.randint(0, 4))])
        same(
            "StringNGrams",
            data=texts(splits[-1], most=2),
            data_splits=splits.astype(draw.choice([np.int32, np.int64])),
            ngram_widths=draw.choices([1, 2, 3, 7], k=draw.randint(0, 2)),
            pad_width=draw.choice([-1, 0, 1, 2]),
            preserve_short_sequences=draw.random() < 0.5,
            **{"separator": b"\0", "left_pad": b"<", "right_pad": b""},
        )


@pytest.mark.parametrize("separator", [b"", b" ", b"a,\0", b"aa", "é".encode()])
def test_splits(same, texts, separator):
    for input in texts(0), texts(30), texts(2, parts=[b" ", b"a"], most=900):
        for skips in False, True:
            same("StringSplit", input=input, delimiter=separator, skip_empty=skips)
        for most in -1, 0, 1, 3:
            same("StringSplitV2", input=input, sep=separator, maxsplit=most)


def test_encoding_code_points(same, draw):
    points = [0, 65, 0x7F, 0x80, 0x7FF, 0x800, 0xFFFF, 0x10000, 0x10FFFF, 0x110000, -1, 0xD800]
    for encoding in "UTF-8", "UTF-16-BE", "UTF-32-BE":
        for policy in "strict", "replace", "ignore":
            for splits in [0, 0, 5, 12], [0, 13], [0, 7, 3, 12]:
                attrs = {"output_encoding": encoding, "errors": policy, "replacement_char": draw.choice([63, 0xD800])}
                same("UnicodeEncode", input_values=points, input_splits=splits, **attrs)


def test_decoding_base64(same, texts):
    for pad in False, True:
        same("DecodeBase64", input=raw_ops.EncodeBase64(input=texts(30), pad=pad))
    for _ in range(150):
        same("DecodeBase64", input=texts(parts=[b"A", b"_", b"z9", b"=", b"=", b"+"], most=5))


def test_writing_numbers(same, rng):
    reals = np.concatenate(
        [rng.standard_normal(60) * 10.0 ** rng.integers(-9, 9, 60), np.arange(-9, 9) / 8, [-0.0, 5e-324]]
    )
    for width, fill in (-1, ""), (12, ""), (12, "0"):
        for dtype in np.int32, np.int64:
            same("AsString", input=dtype([0, -7, 10, np.iinfo(dtype).min, np.iinfo(dtype).max]), width=width, fill=fill)
        for precision in -1, 0, 2, 9:
            for dtype in np.float32, np.float64:
                same("AsString", input=dtype(reals), width=width, fill=fill, precision=precision)
    same("AsString", input=reals[abs(reals) < 10], precision=18)
    for value in np.nan, -np.inf, 1e15, 1e300:
        same("AsString", False, input=np.float64([value]))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "uint32", "uint64"])
def test_reading_numbers(same, texts, rng, dtype):
    parts = [
        *(bytes([byte]) for byte in b"0012599.e-+ _\0"),
        b"inf",
        b"NaN",
        b"0x",
        b"2147483648",
        b"922337203685477580",
    ]
    for _ in range(120):
        same("StringToNumber", False, string_tensor=texts(parts=parts, most=4), out_type=dtype)
    usual = ["0", " +12\n", "2147483647"]
    if dtype.startswith("float"):
        usual += ["16777217", "1.00000005960464478", "-.5e-3", "1e400", "1e-46", "-Infinity", "nan"]
        usual += [
            f"{value:.{rng.integers(1, 20)}g}"
            for value in rng.standard_normal(300) * 10.0 ** rng.integers(-30, 30, 300)
        ]
    same("StringToNumber", string_tensor=usual, out_type=dtype)


def test_csv(same, texts, draw):
    parts = [b",", b",", b"1", b"2.5", b'"', b'""', b'"a,b"', b"NA", b"\r\n", b" ", b"\xef\xbb\xbf"]
    for _ in range(300):
        defaults = draw.choices([["?"], ["?"], [7.0], np.int32([])], k=draw.randint(1, 2))
        attrs = {"use_quote_delim": draw.random() < 0.8, "select_cols": draw.choice([[], [1, 2][: len(defaults)]])}
        same("DecodeCSV", False, records=texts(parts=parts, most=6), record_defaults=defaults, na_value="NA", **attrs)
    same("DecodeCSV", records=[['1,"a ""b"",\n",2.5\r\n'], [",,"]], record_defaults=[[3], ["?"], [0.5]])


def test_raw_numbers(same, texts):
    for dtype in oprack.uint8, oprack.float32:
        same("DecodePaddedRaw", input_bytes=texts(3, 4), fixed_length=12, out_type=dtype)
        for input in [[b"abcd\0efg"], [b"12345678"]], [b""], [b"abc"], [b"abcd", b""]:
            same("DecodeRaw", bytes=input, out_type=dtype)


ATOMS = [*"aabz .é", "[^a]", r"\w", r"\S", "[a-é]", r"\p{Han}", r"\x00", "[[:punct:]]", r"\."]


def random_pattern(draw, depth=0):
    def part():
        if draw.random() < 0.12:
            return draw.choice([r"\b", r"\B", r"\A", r"\z", "(?i)", "(?U)", "(?m)", "()"])
        group = draw.choice(["(%s)", "(%s|)", "(?:%s)", "(?s-i:%s)"])
        atom = group % random_pattern(draw, 1) if draw.random() < 0.2 > depth else draw.choice(ATOMS)
        return atom + draw.choice(["", "", "", "", "+", "+", "*", "?", "??", "+?", "*?", "{2}", "{1,2}?", "{2,}"])

    def sequence():
        return (
            "^" * (draw.random() < 0.1)
            + "".join(part() for _ in range(draw.randint(1, 3)))
            + "$" * (draw.random() < 0.1)
        )

    return "|".join(sequence() for _ in range(draw.choice([1, 1, 2])))


def test_random_patterns(same, texts, draw):
    for round in range(100):
        input = texts(12, parts=WELL_FORMED + BROKEN[: draw.choice([0, 2, 8])], most=draw.choice([3, 8]))
        pattern, rewrite = random_pattern(draw), draw.choice(["", "-", r"<\0>", r"\1\\", r"\2|\1"])
        same("RegexFullMatch", False, input=input, pattern=pattern)
        same("RegexReplace", False, input=input, pattern=pattern, rewrite=rewrite, replace_global=round % 4 > 0)
        patterns = {"delim_regex_pattern": pattern, "keep_delim_regex_pattern": draw.choice(["", pattern, "a+"])}
        same("RegexSplitWithOffsets", False, input=input, **patterns)


@pytest.mark.parametrize(
    "pattern",
    [
        *[r"[^\w\s]", "<.*?>", r"^\s+|\s+$", "(a)(b+)?", r"(?:ab|Z)\S*", r"\P{L}{1,2}", "a" * 64],
        *[r"\bab\b", r"\B", "(?i)k|z", r"\s*", r"(?P<word>\w+ ?)+", ""],
    ],
)
def test_usual_patterns_need_no_python(same, texts, pattern):
    input = texts(30, parts=[*WELL_FORMED, b"<", b">", b"a" * 64, "\N{KELVIN SIGN}".encode()])
    same("StaticRegexReplace", input=input, pattern=pattern, rewrite=r"[\0]")
    same("StaticRegexFullMatch", input=input, pattern=pattern)


def test_a_repeated_group_holds_its_last_turn(same):
    same("StaticRegexReplace", input=["xabab", "aba", "bb"], pattern="(?:(a)|(b))+", rewrite=r"\2-\1")


@pytest.mark.parametrize(
    "op, attrs",
    [
        *[(op, {"encoding": "utf-8"}) for op in ("StringLower", "StringUpper")],
        *[("NormalizeUTF8", {"normalization_form": form}) for form in ("NFC", "NFD", "NFKC", "NFKD")],
        ("CaseFoldUTF8", {}),
    ],
)
def test_characters_in_context(same, texts, op, attrs):
    alone = [each.encode() for each in "aAß İŉǅﬁ½Åé東한\0\xad"]
    joining = [
        each.encode() for each in "Σ\u0301\u0323\u0344\u0345\u0316\u05b0\u0f73\u1100\u1161\u11a8\u09c7\u09be\uff9eか"
    ]
    for _ in range(3):
        same(op, False, input=texts(5, 40, parts=alone + joining + BROKEN[:1], most=4), **attrs)
    same(op, input=texts(20, parts=alone), **attrs)


def test_moved_strings_stay_packed(same, texts, rng):
    def calls(x):
        yield "GatherV2", {"params": x, "indices": [3, 0, 3], "axis": 1}
        yield "ConcatV2", {"values": [x, other[:0], other], "axis": 0}
        yield "StridedSlice", {"input": x, "begin": [9, 1], "end": [0, 9], "strides": [-2, 3]}
        yield "SelectV2", {"condition": mask, "t": x, "e": b"?"}
        yield "Pad", {"input": x, "paddings": [[1, 0], [0, 2]]}
        yield "Split", {"axis": 0, "value": x, "num_split": 2}
        yield "Equal", {"x": x, "y": other}
        yield "NotEqual", {"x": b"", "y": x}

    source, other, mask = texts(10, 20, most=1), texts(10, 20, most=1), rng.random((10, 20)) < 0.5
    for at in range(8):
        packed = raw_ops.StringUpper(input=source)
        op, arguments = [*calls(packed)][at]
        results = flatten(getattr(raw_ops, op)(**arguments))
        assert all(is_packed(x) for x in [packed, *results] if x.dtype is oprack.string)
        same(op, False, **arguments)
    same("GatherV2", params=raw_ops.StringUpper(input=source), indices=[10], axis=0)


@pytest.mark.parametrize("key_type", ["string", "int64"])
@pytest.mark.parametrize("default", [-1, b"none", [0.5, 1.5], [b"a", b"b"]])
def test_lookups_follow_a_table_as_it_changes(same, rng, key_type, default):
    def drawn(dtype, *shape):
        numbers = oprack.constant(rng.integers(-20, 20, shape) << 32 * (dtype is oprack.int64))
        return oprack.as_string(numbers) if dtype is oprack.string else oprack.cast(numbers, dtype)

    key_type, default = oprack.as_dtype(key_type), oprack.constant(default)
    table = oprack.lookup.experimental.MutableHashTable(key_type, default.dtype, default)
    for _ in range(4):
        for fallback in default, drawn(default.dtype, 2, 90, *default.shape), drawn(default.dtype, 7):
            same(
                "LookupTableFindV2",
                table_handle=table.resource_handle,
                keys=drawn(key_type, 2, 90),
                default_value=fallback,
            )
        table.insert(drawn(key_type, 12), drawn(default.dtype, 12, *default.shape))
        same("LookupTableFindV2", table_handle=table.resource_handle, keys=drawn(key_type, 180), default_value=default)
        table.remove(drawn(key_type, 9))
    raw_ops.DestroyResourceOp(resource=table.resource_handle)
    with pytest.raises(errors.FailedPreconditionError):
        table.lookup(drawn(key_type, 180))


def test_lookups_in_a_dense_table_refuse_its_reserved_keys(same):
    table = oprack.lookup.experimental.DenseHashTable(oprack.int64, oprack.float32, [0.0, 0.5], -1, -2)
    table.insert(np.int64([3, 7]), [[1.0, 2.0], [3.0, 4.0]])
    for first in 0, -1, -2:
        keys = np.arange(first, 20, 2 if first else 1)
        same("LookupTableFindV2", table_handle=table.resource_handle, keys=keys, default_value=[0.0, 0.5])


def test_wordpieces(same, texts, draw):
    pieces = ["a", "ab", "##b", "##a", "##é", "é", "##aab", "Z", "##\0", "##"]
    ids = np.int64([0, 1, 2, 3, 4, 5, 6, -1, 8, 9])
    table = oprack.lookup.StaticHashTable(oprack.lookup.KeyValueTensorInitializer(pieces, ids), -1)
    for _ in range(30):
        same(
            "WordpieceTokenizeWithOffsets",
            input_values=texts(
                draw.choice([0, 25]), parts=[b"a", b"b"] * 5 + ["é".encode(), b"Z", b"\0", *BROKEN[:3]], most=5
            ),
            vocab_lookup_table=table.resource_handle,
            suffix_indicator=draw.choice(["##", ""]),
            max_bytes_per_word=draw.choice([100, 4, 0]),
            max_chars_per_token=draw.choice([0, 1, 2]),
            use_unknown_token=draw.random() < 0.5,
            unknown_token="[UNK]",
            split_unknown_characters=draw.random() < 0.5,
            output_row_partition_type=draw.choice(["row_lengths", "row_splits"]),
        )


def test_whitespace_tokens(same, texts):
    spaces = np.packbits(np.isin(np.arange(0x6800), [9, 32, ord("é"), ord("東")]), bitorder="little").tobytes()
    for shape in SHAPES:
        same("TFText>WhitespaceTokenizeWithOffsetsV2", input_values=texts(*shape), input_config=spaces)


def test_older_examples(same):
    features = {"i": {"int64_list": {"value": [-1, 7]}}, "b": {"bytes_list": {"value": [b"a\0"]}}}
    record = oprack.train.Example(features={"feature": features}).SerializeToString()
    for records in [], [record, b""], [record, b"\n"]:
        for sparse_key in "i", "b":
            same(
                "ParseExample",
                serialized=oprack.constant(records, oprack.string),
                **{"names": [], "sparse_keys": [sparse_key], "sparse_types": [oprack.int64]},
                **{"dense_keys": ["b", "f"], "dense_defaults": [["?"], 0.5], "dense_shapes": [[1], []]},
            )


def test_sequence_examples(same, draw):
    kinds = {"i": ("int64_list", [-1, 7]), "f": ("float_list", [0.5, 2.0]), "b": ("bytes_list", [b"", b"a\0"])}

    def feature(key):
        kind, values = kinds[key if draw.random() < 0.98 else "i"]
        count = 2 if key != "i" and draw.random() < 0.98 else draw.randint(0, 3)
        return {kind: {"value": draw.choices(values, k=count)}} if count else {}

    def record():
        lists = {key: {"feature": [feature(key) for _ in range(draw.randint(0, 3))]} for key in draw.sample("ifb", 2)}
        context = {"feature": {key: feature(key) for key in draw.sample("ifb", 2)}}
        return oprack.train.SequenceExample(context=context, feature_lists={"feature_list": lists}).SerializeToString()

    common = {
        **{"context_sparse_keys": ["b"], "context_sparse_types": [oprack.string], "Ncontext_sparse": 1},
        **{"context_dense_keys": ["f"], "context_dense_defaults": [[8.0, 9.0]], "context_dense_shapes": [[2]]},
        **{"feature_list_sparse_keys": ["i"], "feature_list_sparse_types": [oprack.int64], "Nfeature_list_sparse": 1},
        **{"feature_list_dense_keys": ["f", "b"], "feature_list_dense_types": [oprack.float32, oprack.string]},
        **{"feature_list_dense_shapes": [[2], [1, 2]], "Nfeature_list_dense": 2, "debug_name": []},
    }
    for kind in "context", "feature_list":
        ragged = {"keys": ["i"], "value_types": [oprack.int64], "split_types": [oprack.int32]}
        common |= {f"{kind}_ragged_{name}": value for name, value in ragged.items()}
    older = {name: value for name, value in common.items() if "ragged" not in name} | {"Ncontext_dense": 1}
    for round in range(30):
        records = [record() + (record() if draw.random() < 0.2 else b"") for _ in range(round % 4)]
        batch, optional = oprack.constant(records, oprack.string), [round % 5 > 0, True]
        for serialized in batch, record(), record() + b"\x12\x05\n":
            same(
                "ParseSequenceExampleV2",
                serialized=serialized,
                feature_list_dense_missing_assumed_empty=optional,
                **common,
            )
        same(
            "ParseSequenceExample",
            serialized=batch,
            feature_list_dense_missing_assumed_empty=["f", "b"][not optional[0] :],
            **older,
        )
