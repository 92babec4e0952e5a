"""One exception class for each canonical status code."""

OK = 0
CANCELLED = 1
UNKNOWN = 2
INVALID_ARGUMENT = 3
DEADLINE_EXCEEDED = 4
NOT_FOUND = 5
ALREADY_EXISTS = 6
PERMISSION_DENIED = 7
RESOURCE_EXHAUSTED = 8
FAILED_PRECONDITION = 9
ABORTED = 10
OUT_OF_RANGE = 11
UNIMPLEMENTED = 12
INTERNAL = 13
UNAVAILABLE = 14
DATA_LOSS = 15
UNAUTHENTICATED = 16


class OpError(Exception):
    """An op failed. Takes a message, or TensorFlow's `(node_def, op, message)`."""

    error_code = UNKNOWN
    node_def: object = None
    op: object = None

    def __init__(self, *args: object) -> None:
        if len(args) >= 3:
            self.node_def, self.op, *rest = args
            args = tuple(rest)
            if type(self) is OpError and len(rest) > 1 and isinstance(rest[1], int):
                self.error_code = rest[1]
        super().__init__(*args[:1])

    @property
    def message(self) -> str:
        """The text that says what went wrong."""
        return str(self)


class CancelledError(OpError):
    """The work was called off before it finished."""

    error_code = CANCELLED


class UnknownError(OpError):
    """A failure that fits no other class."""

    error_code = UNKNOWN


class InvalidArgumentError(OpError):
    """An input or attr is wrong, whatever state the program is in."""

    error_code = INVALID_ARGUMENT


class DeadlineExceededError(OpError):
    """Time ran out."""

    error_code = DEADLINE_EXCEEDED


class NotFoundError(OpError):
    """A file, op, kernel or other named thing is not there."""

    error_code = NOT_FOUND


class AlreadyExistsError(OpError):
    """The name is taken."""

    error_code = ALREADY_EXISTS


class PermissionDeniedError(OpError):
    """The caller may not do this."""

    error_code = PERMISSION_DENIED


class ResourceExhaustedError(OpError):
    """Memory, disk space or a stated limit is used up."""

    error_code = RESOURCE_EXHAUSTED


class FailedPreconditionError(OpError):
    """Something else has to happen first, such as initialising a variable."""

    error_code = FAILED_PRECONDITION


class AbortedError(OpError):
    """Other work got in the way."""

    error_code = ABORTED


class OutOfRangeError(OpError):
    """A read or a count went past the end."""

    error_code = OUT_OF_RANGE


class UnimplementedError(OpError):
    """The request makes sense, but nothing here can serve it."""

    error_code = UNIMPLEMENTED


class InternalError(OpError):
    """oprack or a pack broke one of its own rules."""

    error_code = INTERNAL


class UnavailableError(OpError):
    """A service cannot be reached now; trying again may help."""

    error_code = UNAVAILABLE


class DataLossError(OpError):
    """Stored data is corrupt or cut short."""

    error_code = DATA_LOSS


class UnauthenticatedError(OpError):
    """Credentials are missing or not valid."""

    error_code = UNAUTHENTICATED


class OperatorNotAllowedInGraphError(TypeError):
    """Python needed the value of a tensor that is being traced, as `if` and `for` do."""


_BY_CODE = {kind.error_code: kind for kind in OpError.__subclasses__()}


def exception_type_from_error_code(error_code: int) -> type[OpError]:
    """Return the class for a status code, or `UnknownError` if there is none."""
    return _BY_CODE.get(error_code, UnknownError)
