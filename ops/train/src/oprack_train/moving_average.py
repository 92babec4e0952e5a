"""`train.ExponentialMovingAverage`."""

from collections.abc import Iterable
from typing import Any

import oprack
from oprack import raw_ops
from oprack.pack.api import Like, cast, public
from oprack.pack.runtime import BaseVariable, unobserved
from oprack.pack.tracking import CHECKPOINT, Trackable


@public("train")
class ExponentialMovingAverage(Trackable):
    """Keeps an average of some variables, of which each `apply` keeps the share `decay`.

    With `num_updates`, the share is at most `(1 + num_updates) / (10 + num_updates)`, so that early averages move
    faster. An average starts at its variable's value, so `zero_debias` has nothing to correct.
    """

    def __init__(
        self, decay: Like, num_updates: Like = None, zero_debias: bool = False, name: str = "ExponentialMovingAverage"
    ) -> None:
        self._decay, self._num_updates, self._name = decay, num_updates, name
        self._averages: dict[Any, Any] = {}

    @property
    def name(self) -> str:
        """The last part of the name of each average."""
        return self._name

    def apply(self, var_list: Iterable[Any] | None = None) -> None:
        """Move the average of each of these variables towards its value."""
        variables: list[Any] = list(var_list or ())
        for variable in variables:
            if not isinstance(variable, BaseVariable) or not variable.dtype.is_floating:
                raise TypeError(f"only variables of floats have a moving average, not {variable!r:.80}")
        for variable in variables:
            if variable.ref() not in self._averages:
                with unobserved():
                    average = oprack.Variable(variable.as_tensor(), trainable=False, name=self.average_name(variable))
                self._averages[variable.ref()] = average
                self._children_changed()
        decay = oprack.convert_to_tensor(self._decay, dtype_hint=oprack.float32)
        if self._num_updates is not None:
            count = cast(oprack.convert_to_tensor(self._num_updates), decay.dtype)
            decay = raw_ops.Minimum(x=decay, y=(1 + count) / (10 + count))
        for variable in variables:
            average = self._averages[variable.ref()]
            average.assign_sub((average - variable) * cast(1 - decay, variable.dtype))

    def average(self, var: Any) -> Any:
        """Return the variable that holds the average of `var`, or None if it was never given to `apply`."""
        return self._averages.get(var.ref())

    def average_name(self, var: Any) -> str:
        """Return the name that the average of `var` has, or would have."""
        return f"{var.name.removesuffix(':0')}/{self._name}"

    def variables_to_restore(self, moving_avg_variables: Iterable[Any] | None = None) -> dict[str, Any]:
        """Map the name of each average to its variable, for loading a model with the averages as its weights."""
        variables = [key.deref() for key in self._averages] if moving_avg_variables is None else moving_avg_variables
        return {self.average_name(variable): variable for variable in variables}

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        return {str(at): average for at, average in enumerate(self._averages.values())}
