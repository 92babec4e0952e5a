"""Writes Keras files into the current folder, with their answers, and gives the commands each in turn."""

import contextlib
import io
import json
from pathlib import Path

import keras
import numpy as np
from keras import layers

from oprack._cli.main import main


def command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main(arguments)
    return err.getvalue() if status else out.getvalue()


x = np.random.default_rng(0).random((2, 4, 3), np.float32)
np.save("x.npy", x)
dense = keras.Sequential([keras.Input((4, 3), name="x"), layers.Dense(2, "tanh"), layers.Dropout(0.5)])
stateful = keras.Sequential([keras.Input((4, 3), 2), layers.SimpleRNN(2, stateful=True)])
for name, model in ("dense.keras", dense), ("dense.h5", dense), ("stateful.keras", stateful):
    model.save(name)
    np.save(f"{name}.npy", model(x))
keras.Sequential([keras.Input((1,)), layers.Lambda(lambda x: x + 1)]).save("lambda.keras")
keras.Sequential([keras.Input((1,)), layers.Lambda(lambda x: x + 1)]).save("lambda.h5")
keras.Sequential([keras.Input((1,)), type("Mine", (layers.Identity,), {})()]).save("custom.keras")
dense.save_weights("only.weights.h5")
for name in "keras", "h5":
    Path(f"cut.{name}").write_bytes(Path(f"dense.{name}").read_bytes()[:2000])
Path("old.keras").write_bytes(Path("dense.h5").read_bytes())

files = [*Path().glob("*.keras"), *Path().glob("*.h5"), "absent.h5"]
results = {str(file): command("run", str(file), "-i", "x.npy") for file in files}
results["inspect"] = command("inspect", "dense.h5", "--json")
results["export"] = command("export", "dense.keras", "-o", "exported")
results["refused export"] = command("export", "lambda.h5", "-o", "refused")
print(json.dumps(results))
