"""A bound on the memory that a config, which may be a stranger's, can make a network take."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from zoo.errors import ZooError

SPARE_NUMBERS = 2**27
"""Room for tables and frozen parts, which a network builds but does not store."""
_SHAPED = (torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn)


class Budget(TorchFunctionMode):
    """Refuses the tensor that would take a network far past the size of its stored weights.

    Building on the meta device would tell as much, but that imports torch's compiler: seconds.
    """

    def __init__(self, stored: int) -> None:
        super().__init__()
        self._stored, self._left = stored, 2 * stored + SPARE_NUMBERS

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _SHAPED and str(kwargs.get("device") or torch.get_default_device()) != "meta":
            shape = args[0] if args and isinstance(args[0], Sequence) else kwargs.get("size", args)
            self._left -= math.prod(shape)
            if self._left < 0:
                raise ZooError(
                    f"its sizes ask for far more than the {self._stored:,} numbers of the "
                    "weights. Restore the config that was saved with them."
                )
        return func(*args, **kwargs)
