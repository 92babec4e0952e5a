"""The functions of `oprack.image`, and the image codecs of `oprack.io`."""
