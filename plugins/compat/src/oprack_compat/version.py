"""The namespace `version`, which names the TensorFlow whose API this follows. `oprack.__version__` is our own."""

import platform

import oprack
from oprack.pack import export

export("version.VERSION")("2.22.0")
export("version.GIT_VERSION")(f"oprack-{oprack.__version__}")
export("version.COMPILER_VERSION")(platform.python_compiler())
export("version.GRAPH_DEF_VERSION")(2474)
export("version.GRAPH_DEF_VERSION_MIN_CONSUMER")(0)
export("version.GRAPH_DEF_VERSION_MIN_PRODUCER")(0)
