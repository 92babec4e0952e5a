"""Save models with oprack and with TensorFlow, and see that each computes the same from the other's files."""

import itertools
import runpy
import sys
import tempfile
import traceback
from pathlib import Path

import numpy as np
import tensorflow

import oprack

CASES = runpy.run_path(str(Path(__file__).parents[1] / "tests/plugins/savedmodel/fixtures/round_trips.py"))["ALL"]


def round_trip(case, saver, loader, folder):
    model, signatures, check = case(saver, folder)
    saver.saved_model.save(model, f"{folder}/model", signatures)
    check(loader, loader.saved_model.load(f"{folder}/model"))
    if case.__name__ == "tables":
        restore_tables(case, saver, loader, folder)
        if saver is oprack:
            serve_tables(f"{folder}/model")


def restore_tables(case, saver, loader, folder):
    saved, fresh = case(saver, folder)[0], case(loader, folder)[0]
    for table in (saved.mutable, saved.dense):
        table.insert(["new"], np.int64([9]))
    loader.train.Checkpoint(fresh).read(saver.train.Checkpoint(saved).write(f"{folder}/c")).assert_consumed()
    assert fresh.find(loader.constant(["new"]))["ids"].numpy()[2:].tolist() == [[9], [9]]


def serve_tables(path):
    """Load the main graph, as TensorFlow Serving does."""
    v1 = tensorflow.compat.v1
    with v1.Graph().as_default(), v1.Session() as session:
        signature = v1.saved_model.load(session, ["serve"], path).signature_def["serving_default"]
        fetches = {key: info.name for key, info in signature.outputs.items()}
        found = session.run(fetches, {signature.inputs["x"].name: ["b", "z"]})
    assert found["ids"].tolist() == [[1, 3], [7, -1], [-1, 5], [3, -1]] and found["text"] == b"a\nb\n"


def main():
    cases = [case for case in CASES if case.__name__ in sys.argv[1:] or not sys.argv[1:]]
    failed = 0
    for case, (saver, loader) in itertools.product(cases, itertools.permutations([oprack, tensorflow])):
        with tempfile.TemporaryDirectory() as folder:
            try:
                round_trip(case, saver, loader, folder)
            except Exception:
                failed += 1
                print(f"FAIL {case.__name__}, saved by {saver.__name__}:\n{traceback.format_exc(-3)[-1500:]}")
    print(f"{2 * len(cases) - failed} passed, {failed} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
