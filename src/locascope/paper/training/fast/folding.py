"""VGG's head without the weights that no image ever reaches.

On small images VGG pools a tiny map *up* to 7x7, a linear map P with 49 rows and few columns.
Write P = QR with orthonormal Q. The next layer computes W P x = (W Q)(R x), and SGD on V = W Q
with input R x is exactly SGD on W. The rest of W gets no gradient, so it only decays, all by
one factor. At 32 px this leaves 28M of 129M parameters.
"""

import math

import torch
from torch import Tensor, nn


class FoldedPool(nn.Module):
    """Stands in for the adaptive pool: (N, C, h, w) to (N, C, h*w), where it gave (N, C, 7, 7)."""

    basis: Tensor
    mixing: Tensor

    def __init__(self, pool: nn.Module, size: tuple[int, int], dtype: torch.dtype) -> None:
        super().__init__()
        pixels = math.prod(size)
        pooling = pool(torch.eye(pixels, dtype=torch.float64).view(pixels, 1, *size)).flatten(1).T
        basis, mixing = torch.linalg.qr(pooling)
        self.register_buffer("basis", basis.to(dtype).contiguous())
        self.register_buffer("mixing", mixing.to(dtype).contiguous())
        self.decay = nn.Parameter(torch.ones(1, dtype=dtype))

    def forward(self, maps: Tensor) -> Tensor:
        # A zero gradient makes the optimiser treat `decay` as it would the unreachable weights.
        return maps.flatten(2) @ (self.mixing.T + 0 * self.decay)

    @torch.no_grad()
    def fold(self, weight: Tensor) -> Tensor:
        """Turn the next layer's (O, C*49) weight into (O, C*h*w)."""
        return (weight.view(-1, len(self.basis)) @ self.basis.to(weight)).view(len(weight), -1)

    @torch.no_grad()
    def unfold(self, folded: Tensor, initial: Tensor) -> Tensor:
        """Return the (O, C*49) weight that plain training reaches from `initial`."""
        basis, unreached = self.basis.to(initial), initial * self.decay.to(initial)
        learned = (folded.to(initial) - self.fold(unreached)).view(-1, basis.shape[1])
        unreached.view(-1, len(basis)).addmm_(learned, basis.T)
        return unreached
