from oprack import errors
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError
BROKEN = b"a\xe6\x97b\x01"

test_decode = check_op(
    "UnicodeDecode",
    sample(input=["é😀", ""], input_encoding="UTF-8").gives([0, 2, 2], [233, 0x1F600]),
    sample(input=[BROKEN], input_encoding="utf8", replacement_char=63).gives([0, 4], [97, 63, 98, 1]),
    sample(input=[BROKEN], input_encoding="UTF-8", errors="strict").raises(Invalid, "not valid utf-8"),
    sample(input=["a"], input_encoding="zlib").raises(Invalid, "input_encoding"),
)
test_decode_with_offsets = check_op(
    "UnicodeDecodeWithOffsets",
    sample(input=["é日a", "b"], input_encoding="UTF-8").gives([0, 3, 4], [233, 0x65E5, 97, 98], [0, 2, 5, 0]),
    sample(input=[BROKEN], input_encoding="UTF-8", errors="ignore", replace_control_characters=True).gives(
        [0, 2], [97, 98], [0, 3]
    ),
    sample(input=[b"\xff\xfea\0b\0", b"\0c"], input_encoding="UTF-16").gives([0, 2, 3], [97, 98, 99], [0, 4, 0]),
    sample(input=[b"\x82\xa0a\x82"], input_encoding="Shift_JIS").gives([0, 3], [0x3042, 97, 0xFFFD], [0, 2, 3]),
)
test_encode = check_op(
    "UnicodeEncode",
    sample(input_values=[233, 0xD800, 97], input_splits=[0, 2, 3], output_encoding="UTF-8").gives(
        ["é\ufffd".encode(), b"a"]
    ),
    sample(input_values=[-1, 97], input_splits=[0, 1, 2], output_encoding="UTF-16-BE", errors="ignore").gives(
        [b"", b"\0a"]
    ),
    sample(input_values=[-1], input_splits=[0, 1], output_encoding="UTF-8", errors="strict").raises(Invalid, "-1"),
    sample(input_values=[97], input_splits=[0, 2], output_encoding="UTF-8").raises(Invalid, "input_splits"),
)
test_transcode = check_op(
    "UnicodeTranscode",
    sample(input=[b"\xe9"], input_encoding="ISO-8859-1", output_encoding="UTF-8").gives(["é".encode()]),
    sample(input=BROKEN, input_encoding="UTF-8", output_encoding="UTF-8", replacement_char=92).gives(b"a\\b\x01"),
    sample(input=BROKEN, input_encoding="UTF-8", output_encoding="UTF-8", errors="strict").raises(Invalid, "strict"),
)


test_script = check_op(
    "UnicodeScript",
    sample(input=[[ord("a"), ord("1"), ord("я")], [ord("日"), 0xD800, -1]]).gives([[25, 0, 8], [17, 103, -1]]),
)
