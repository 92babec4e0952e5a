"""The stand-in: a module named `tensorflow` whose names are oprack's, and what Keras needs besides."""
