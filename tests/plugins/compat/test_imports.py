import importlib

import pytest
from fresh import python

import oprack as tf


@pytest.mark.parametrize("mode", ["v1", "v2"])
def test_namespaces_can_be_imported(mode):
    code = """
        import oprack.compat.v1 as v1
        import oprack.compat.v2 as v2
        import oprack
        from oprack.io import gfile
        from oprack.compat.v1.nn import softmax

        assert gfile is oprack.io.gfile and v1.gfile.FastGFile is gfile.GFile
        assert softmax is oprack.nn.softmax and v1.float32 is oprack.float32
        assert v2 is oprack and oprack.__spec__.name == "oprack"
        print("Session" in dir(v1), "cast" in dir(oprack), "losses" in dir(oprack), hasattr(oprack, "losses"))
    """
    assert python(code, OPRACK_REGISTRATION=mode, PYTHONWARNINGS="error") == "True True False False"


def test_what_is_left_out_says_what_to_do():
    for namespace in tf, tf.compat.v1:
        with pytest.raises(AttributeError, match=r"oprack\.keras"):
            namespace.losses  # noqa: B018
    with pytest.raises(ImportError, match="Keras's"):
        from oprack.losses import Huber  # noqa: F401
    with pytest.raises(ImportError, match="TPUs"):
        from oprack import tpu  # noqa: F401
    with pytest.raises(AttributeError, match="differ"):
        tf.compat.v1.nn.dropout  # noqa: B018


def test_other_names_are_not_modules():
    for name in "oprack.nothing", "oprack.cast", "oprack.io.nothing":
        with pytest.raises(ModuleNotFoundError):
            importlib.import_module(name)
