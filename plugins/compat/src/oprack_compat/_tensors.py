"""The former home of `oprack.pack.api`, until its last user has moved."""

from oprack.pack.api import *  # noqa: F403
from oprack.pack.api import cast, common

converted, agreeing = cast, common
