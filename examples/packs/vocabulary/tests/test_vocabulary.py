import subprocess
import sys
from pathlib import Path

import oprack
from oprack import errors, raw_ops
from oprack_kit.testing import check_installed, check_op, sample


def animals():
    vocabulary = raw_ops.VocabularyCreate()
    raw_ops.VocabularyEncode(vocabulary=vocabulary, words=["cat", "dog", ""])
    return vocabulary


test_encode = check_op("Vocabulary>Encode", sample(vocabulary=animals, words=["dog", "ant", "ant"]).gives([1, 3, 3]))

test_decode = check_op(
    "Vocabulary>Decode",
    sample(vocabulary=animals, ids=[[1, 2, 0]]).gives([["dog", "", "cat"]]),
    sample(vocabulary=animals, ids=[3]).raises(errors.InvalidArgumentError, "no word has the id 3"),
)


def test_a_checkpoint_keeps_it(tmp_path):
    path = oprack.train.Checkpoint(vocabulary=animals()).save(str(tmp_path / "ckpt"))
    fresh = raw_ops.VocabularyCreate()
    oprack.train.Checkpoint(vocabulary=fresh).restore(path).assert_consumed()
    assert raw_ops.VocabularyEncode(vocabulary=fresh, words=["dog", "ant"]).numpy().tolist() == [1, 3]


def test_another_process_serves_a_saved_model(tmp_path):
    model = oprack.Module()
    model.vocabulary = animals()
    model.encode = oprack.function(
        lambda words: raw_ops.VocabularyEncode(vocabulary=model.vocabulary, words=words),
        input_signature=[oprack.TensorSpec([None], oprack.string)],
    )
    oprack.saved_model.save(model, str(tmp_path))
    code = "import oprack; print(oprack.saved_model.load('.').encode(oprack.constant(['dog', 'ant'])).numpy())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "[1 3]\n"


test_installed = check_installed(Path(__file__).parents[1])
