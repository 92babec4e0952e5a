"""The namespace `strings`, and the functions of `io` that parse."""

import numpy as np

from api_cases import eager, floats, raises, ranked

LINES = np.array([b"a bb  c", b"", "né 日本".encode(), b" x,y,"], object)
JSON = '{"features": {"feature": {"a": {"int64List": {"value": [1, "2"]}}}}}'
GRID = LINES.reshape(2, 2)


def features(tf, **lists):
    def feature(values):
        if values and isinstance(values[0], float):
            return tf.train.Feature(float_list=tf.train.FloatList(value=values))
        return tf.train.Feature(int64_list=tf.train.Int64List(value=values))

    return {key: feature(values) for key, values in lists.items()}


def examples(tf):
    records = [
        features(tf, v=[1.0, 2.0, 3.0, 4.0], n=[1, 3], splits=[0, 1, 4], ids=[0, 0, 2, 2], at=[3, 0, 2, 1], one=[2]),
        features(tf, v=[5.0, 6.0], n=[2], splits=[0, 2], ids=[1, 1], at=[1, 4], one=[1]),
    ]
    return tf.constant([tf.train.Example(features=tf.train.Features(feature=r)).SerializeToString() for r in records])


def kinds(tf):
    ragged = tf.io.RaggedFeature
    return {
        "one": tf.io.FixedLenFeature([], tf.int64),
        "absent": tf.io.FixedLenFeature([2], tf.float32, [1, 2]),
        "none": tf.io.VarLenFeature(tf.string),
        "v": ragged(tf.float32),
        "lengths": ragged(tf.float32, "v", [ragged.RowLengths("n")]),
        "by_splits": ragged(tf.float32, "v", [ragged.RowSplits("splits")]),
        "by_ids": ragged(tf.float32, "v", [ragged.ValueRowIds("ids")]),
        "pairs": ragged(tf.float32, "v", [ragged.UniformRowLength(2)]),
        "deep": ragged(tf.float32, "v", [ragged.UniformRowLength(1), ragged.RowLengths("n")]),
    }


def more_kinds(tf):
    return {
        "sparse": tf.io.SparseFeature("at", "v", tf.float32, 5),
        "n": tf.io.FixedLenSequenceFeature([], tf.int64, True, -1),
    }


def sequences(tf):
    def record(*steps):
        lists = {key: tf.train.FeatureList(feature=[step[key] for step in steps]) for key in "abc"}
        return tf.train.SequenceExample(
            context=tf.train.Features(feature=features(tf, k=[len(steps)], r=[1] * len(steps))),
            feature_lists=tf.train.FeatureLists(feature_list=lists),
        ).SerializeToString()

    steps = features(tf, a=[1.0, 2.0], b=[1], c=[2, 3]), features(tf, a=[3.0, 4.0], b=[1, 2], c=[])
    return tf.constant([record(*steps), record(steps[0])])


def sequence_kinds(tf):
    context = {"k": tf.io.FixedLenFeature([], tf.int64), "r": tf.io.RaggedFeature(tf.int64)}
    lists = {
        "a": tf.io.FixedLenSequenceFeature([2], tf.float32),
        "b": tf.io.VarLenFeature(tf.int64),
        "c": tf.io.RaggedFeature(tf.int64),
        "d": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
    }
    return context, lists


def text_pipeline(tf):
    """An ordinary script: clean and split text, look words up, and train a bag of embeddings."""
    texts = ["The cat sat.", "Dogs bark, loudly!", "", "A cat and a dog", "cat"]
    vocabulary = tf.constant(["the", "cat", "a", "dog", "dogs"])
    known = tf.lookup.KeyValueTensorInitializer(vocabulary, tf.range(5, dtype=tf.int64))
    table = tf.lookup.StaticVocabularyTable(known, num_oov_buckets=3)

    def tokenize(text, label):
        words = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(text), r"[^\w ]", ""))
        marker = tf.fill([words.nrows(), 1], "#")
        words = tf.concat([marker, words, marker], axis=1)
        pairs = tf.strings.join([words[:, :-1], words[:, 1:]], separator="+")
        return tf.concat([table.lookup(words), 8 + tf.strings.to_hash_bucket_fast(pairs, 8)], axis=1), label

    batches = tf.data.Dataset.from_tensor_slices((texts, [1.0, 0.0, 0.0, 1.0, 1.0])).batch(2).map(tokenize)
    embeddings = tf.Variable(tf.reshape(tf.sin(tf.range(64.0)), [16, 4]))

    @tf.function(input_signature=batches.element_spec)
    def step(ids, labels):
        with tf.GradientTape() as tape:
            vectors = tf.nn.embedding_lookup(embeddings, ids)
            attention = tf.nn.softmax(tf.reduce_sum(vectors, axis=-1))
            logits = tf.reduce_mean(tf.reduce_sum(vectors * attention[:, :, None], axis=1), axis=1)
            loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits))
        embeddings.assign_sub(0.5 * tf.convert_to_tensor(tape.gradient(loss, embeddings)))
        return loss

    losses = [step(ids, labels) for _ in range(2) for ids, labels in batches]
    return losses, embeddings, [ids for ids, _ in batches.unbatch().ragged_batch(3)]


CASES = [
    eager(text_pipeline),
    ranked(lambda tf, x=LINES: (tf.strings.split(x), tf.strings.split(x, ",", 1), tf.strings.split(x[0]))),
    ranked(lambda tf, x=GRID: (tf.strings.split(x), tf.strings.bytes_split(x), tf.strings.bytes_split(x[0, 0]))),
    ranked(lambda tf, x=LINES: tf.strings.split(tf.strings.split(x), ",")),
    ranked(lambda tf, x=GRID: tf.strings.unicode_decode_with_offsets(x, "UTF-8")),
    ranked(lambda tf, x=LINES: tf.strings.unicode_split_with_offsets(tf.strings.split(x), "UTF-8")),
    ranked(lambda tf, x=LINES: (tf.strings.unicode_split(x[2], "UTF-8"), tf.strings.unicode_split(x, "UTF-8"))),
    ranked(lambda tf, x=GRID: tf.strings.unicode_encode(tf.strings.unicode_decode(x, "UTF-8"), "UTF-16-BE")),
    ranked(
        lambda tf, x=np.arange(65, 77, dtype=np.int32).reshape(2, 3, 2): [
            tf.strings.unicode_encode(y, "UTF-8") for y in (x, x[0], x[0, 0])
        ]
    ),
    ranked(lambda tf, x=LINES: tf.strings.unicode_script(tf.strings.unicode_decode(x, "UTF-8"))),
    ranked(lambda tf, x=LINES: tf.strings.ngrams(tf.strings.split(x), [1, 2], "_", ("<", ">"))),
    ranked(lambda tf, x=GRID: (tf.strings.ngrams(x, 2), tf.strings.ngrams(x[0], 3, preserve_short_sequences=True))),
    ranked(lambda tf, x=LINES: tf.strings.join([tf.strings.split(x), "!", tf.strings.upper(tf.strings.split(x))], "/")),
    ranked(
        lambda tf, x=LINES: [tf.strings.reduce_join(tf.strings.split(x), axis, separator="/") for axis in (0, 1, None)]
    ),
    ranked(lambda tf, x=LINES: tf.strings.regex_replace(tf.strings.split(x), "b+", "B")),
    ranked(lambda tf, x=LINES: tf.strings.to_hash_bucket_fast(tf.strings.split(x), 9)),
    lambda tf, x=GRID: (tf.strings.reduce_join(x), tf.strings.reduce_join(x, 0, True, "-"), tf.strings.join([x, x])),
    lambda tf, x=GRID: (tf.strings.length(x, "UTF8_CHAR"), tf.strings.strip(x), tf.strings.substr(x, 0, 2)),
    lambda tf, x=GRID: (tf.strings.lower(x), tf.strings.upper(x, "utf-8"), tf.strings.regex_full_match(x, "a.*")),
    lambda tf, x=GRID: (tf.strings.to_hash_bucket(x, 9), tf.strings.to_hash_bucket_strong(x, 9, [1, 2])),
    lambda tf, x=LINES: tf.strings.unsorted_segment_join(x, [1, 0, 1, 1], 3, "-"),
    lambda tf, x=GRID: (
        tf.strings.unicode_transcode(x, "UTF-8", "UTF-32-BE"),
        tf.io.decode_base64(tf.io.encode_base64(x)),
    ),
    lambda tf, x=floats(9): (tf.strings.to_number(tf.as_string(x, 2)), tf.strings.format("{} and {}", (x, 1))),
    lambda tf, x=floats(2, 3): tf.io.parse_tensor(tf.io.serialize_tensor(x), tf.float32),
    lambda tf, x=np.array([b"1,a,", b',"b,c",2.5'], object): tf.io.decode_csv(x, [[7], [""], [0.5]]),
    lambda tf, x=np.array([b"1,a,3"], object): tf.io.decode_csv(x, [0, tf.constant([], tf.int64)], select_cols=[0, 2]),
    lambda tf, x=LINES: (tf.io.decode_raw(x, tf.uint8, fixed_length=4), tf.io.decode_raw(x[0], tf.int8)),
    lambda tf: tf.io.parse_example(tf.io.decode_json_example([JSON]), {"a": tf.io.VarLenFeature(tf.int64)}),
    lambda tf: tf.io.parse_example(examples(tf), kinds(tf)),
    lambda tf: tf.io.parse_single_example(examples(tf)[0], kinds(tf)),
    lambda tf: tf.io.parse_example(examples(tf), more_kinds(tf)),
    lambda tf: tf.io.parse_single_example(examples(tf)[0], more_kinds(tf)),
    lambda tf: tf.io.parse_sequence_example(sequences(tf), *sequence_kinds(tf)),
    lambda tf: tf.io.parse_single_sequence_example(sequences(tf)[0], *sequence_kinds(tf)),
    raises(lambda tf: tf.io.parse_example(examples(tf), {"absent": tf.io.FixedLenFeature([], tf.int64)})),
    raises(lambda tf: tf.io.parse_example(examples(tf), {"v": tf.io.VarLenFeature(tf.int64)})),
    raises(lambda tf, x=LINES: tf.strings.ngrams(x, 0)),
]
