"""What a file may ask for. docs/saved-models.md states these."""

from oprack import errors

MAX_DEPTH = 40  # Calls, branches and loops inside one another.
MAX_NODES = 2_000_000  # With every call replaced by its function.
MAX_FILLED_BYTES = 2**32  # All the constants that are stored as a few values and a larger shape.


def require_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise errors.ResourceExhaustedError(
            f"a function calls itself, or functions and loops are nested more than {MAX_DEPTH} deep, which is the limit"
        )


def require_size(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise errors.ResourceExhaustedError(f"its calls expand to more than {MAX_NODES:,} nodes, which is the limit")


def require_filled(size: int) -> None:
    if size > MAX_FILLED_BYTES:
        raise errors.ResourceExhaustedError(
            f"its constants repeat values to fill more than {MAX_FILLED_BYTES:,} bytes, the limit"
        )
