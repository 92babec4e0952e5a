"""What people may reach for that oprack leaves out, and what to do instead."""

from typing import NoReturn

from oprack.pack import provide


def absent(names: str, advice: str) -> None:
    """Make each of these names, and all below it that no pack has, raise an error with this advice."""

    def refuse(name: str) -> NoReturn:
        raise AttributeError(f"there is no oprack.{name}: {advice}")

    for name in names.split():
        provide("fallback", name)(refuse)


absent("losses metrics initializers", "it is Keras's, so find it in `oprack.keras`")
absent(
    "compat.v1.placeholder compat.v1.get_variable compat.v1.global_variables_initializer compat.v1.layers",
    "a Session only runs imported graphs; write new ones with `oprack.function` and `oprack.Variable`",
)
absent(
    "compat.v1.image.resize compat.v1.image.resize_with_pad compat.v1.math.in_top_k compat.v1.nn.conv2d "
    "compat.v1.nn.dropout compat.v1.nn.embedding_lookup compat.v1.nn.in_top_k compat.v1.nn.moments "
    "compat.v1.nn.softmax_cross_entropy_with_logits compat.v1.saved_model.load",
    "only TensorFlow 2's function of that name is here, outside compat.v1, and its arguments or answers differ",
)
absent("compat.v1.saved_model.loader", "`oprack.saved_model.load(folder, tags).run(fetches, feeds)` needs no Session")
