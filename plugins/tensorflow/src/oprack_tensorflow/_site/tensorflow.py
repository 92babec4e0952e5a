"""This is not TensorFlow. It is oprack's stand-in, which makes `import tensorflow` give oprack."""

try:
    from oprack_tensorflow.importer import install
except ModuleNotFoundError as error:
    raise ImportError(f"{__file__} is oprack's stand-in for TensorFlow, and this Python lacks {error.name}") from error

install()
