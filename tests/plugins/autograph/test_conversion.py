import functools
import importlib.util
import logging
import re
import runpy
from pathlib import Path

import pytest

import oprack as tf

ONE = tf.constant(1)


def sign(x):
    if x > 0:
        return 1
    return -1


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


class Base:
    def __call__(self, x):
        return sign(x)

    @staticmethod
    def plain(x):
        return sign(x)


class Derived(Base):
    def __call__(self, x, *, scale=2):
        if x != 0:
            x = super().__call__(x) * scale
        return x


def test_what_a_function_calls_is_converted():
    def generator(x):
        yield sign(x)

    callers = [Derived(), Derived().__call__, Base.plain, functools.partial(sign), lambda x: next(generator(x))]
    assert [int(tf.function(f)(-ONE)) for f in callers] == [-2, -2, -1, -1, -1]
    assert int(tf.function(lambda x: x * factorial(4))(ONE)) == 24


def test_lambdas_on_one_line_are_told_apart():
    a, b, c = (lambda x: 1 if x else 2), (lambda x: 3 if x else 4), (lambda x: lambda y: 5 if y else x)
    assert [int(tf.function(f)(ONE)) for f in (a, b, c(0))] == [1, 3, 5]


def test_conversion_can_be_refused():
    for f in (tf.function(sign, autograph=False), tf.function(tf.autograph.experimental.do_not_convert(sign))):
        with pytest.raises(TypeError, match="bool"):
            f(ONE)
    with pytest.raises(TypeError, match="bool"):
        tf.function(tf.autograph.to_graph(lambda x: sign(x), recursive=False), autograph=False)(ONE)


def test_a_function_that_looks_at_its_frame_is_left_alone():
    def f(x):
        if True:
            y = 2
        return x * locals()["y"] + y

    assert int(tf.function(f)(ONE)) == 4


def test_a_function_without_source_runs_unconverted(caplog):
    scope = {}
    exec("def f(x):\n    return abs(x) + 1", scope)
    with caplog.at_level(logging.INFO, "oprack.autograph"):
        assert int(tf.function(scope["f"])(ONE)) == 2
    assert "f runs without AutoGraph" in caplog.text
    with pytest.raises(ValueError, match="cannot be converted"):
        tf.autograph.to_graph(scope["f"])


def test_a_file_that_was_edited_after_its_import_is_not_believed(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def f(x):\n    return abs(x) + x\n\ndef g(x):\n    return 1 if x else 2\n")
    spec = importlib.util.spec_from_file_location("edited", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text(path.read_text().replace("+", "-"))
    with pytest.warns(UserWarning, match="has changed since it was imported"):
        assert int(tf.function(module.f)(ONE)) == 2
    assert int(tf.function(module.g)(ONE)) == 1


def test_the_examples_in_the_docs(tmp_path):
    page = (Path(__file__).parents[3] / "docs/control-flow.md").read_text()
    (tmp_path / "examples.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    assert "powers" in runpy.run_path(str(tmp_path / "examples.py"))
