"""Memory that torch and Warp share."""

from typing import Any

import numpy as np
import torch
import warp as wp
from numpy.typing import NDArray
from torch import Tensor


class StructArray:
    """An array of Warp structs whose fields torch can read and write by name, as in `states["soil.cohesion"]`."""

    def __init__(self, struct: Any, shape: tuple[int, ...], device: str) -> None:
        self.dtype = np.dtype(struct.numpy_dtype())
        # Every field is four bytes wide. Integers hold them, so that copies and comparisons are exact.
        self.words = torch.zeros((*shape, self.dtype.itemsize // 4), dtype=torch.int32, device=device)
        self.warp = wp.array(ptr=self.words.data_ptr(), dtype=struct, shape=shape, device=device)
        self._views = self._views_of(self.dtype, self.words, prefix="")

    def __getitem__(self, field: str) -> Tensor:
        """A live view: it changes with the next step."""
        return self._views[field]

    def numpy(self) -> NDArray[np.void]:
        """A copy, as a structured array."""
        structs: NDArray[np.void] = self.words.cpu().numpy().copy().view(self.dtype)[..., 0]
        return structs

    @classmethod
    def _views_of(cls, dtype: np.dtype[Any], words: Tensor, prefix: str) -> dict[str, Tensor]:
        views: dict[str, Tensor] = {}
        for name, (field, offset, *_) in (dtype.fields or {}).items():
            part = words[..., offset // 4 : (offset + field.itemsize) // 4]
            if field.names:
                views |= cls._views_of(field, part, f"{prefix}{name}.")
            else:
                typed = part.view(torch.float32) if field.base.kind == "f" else part
                views[prefix + name] = typed if field.shape else typed[..., 0]
        return views


def shared(tensor: Tensor, dtype: Any = None) -> Any:
    """A Warp array on the tensor's memory."""
    return wp.from_torch(tensor, dtype=dtype, requires_grad=False)
