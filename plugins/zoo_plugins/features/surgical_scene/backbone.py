"""The first blocks of a pretrained vision transformer, stored with the model."""

import copy
import hashlib
import threading
from contextlib import nullcontext
from typing import Any, Self

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.errors import ZooError
from zoo.nn import Linear
from zoo.nn.backbone import pinned_name

TUNED_BLOCKS = 2
_LOADING = threading.Lock()


class TruncatedViT(nn.Module):
    """Views [n, 5, H, W] -> [n, 1 + h w, C + 2]: the class token, then each patch with its x, y.

    C joins the outputs of several blocks. Later blocks are not kept: they name the scene, and
    found instruments worse.
    """

    loaded: Tensor

    def __init__(
        self,
        name: str,
        size: tuple[int, int],
        blocks: tuple[int, ...],
        pretrained: bool,
        tune: bool,
    ) -> None:
        super().__init__()
        self.name, self._size, self._blocks, self._tune = pinned_name(name), size, blocks, tune
        self.network = self._create(pretrained=False).requires_grad_(False)
        self.network.blocks[-TUNED_BLOCKS:].requires_grad_(tune)
        self.grid: tuple[int, int] = self.network.patch_embed.grid_size
        self.channels = len(blocks) * int(self.network.embed_dim)
        self.register_buffer("loaded", torch.tensor(not pretrained))
        self._identity: str | None = None
        self._bf16 = False
        self.register_load_state_dict_post_hook(_forget)  # type: ignore[no-untyped-call]

    def _create(self, pretrained: bool) -> Any:
        if not self.name.startswith(("vit_", "test_vit")):
            raise ZooError(f"{self.name} is not a plain vision transformer. Choose a vit_ of timm.")
        network = timm.create_model(self.name, pretrained, num_classes=0, img_size=self._size)
        if not self._blocks or max(self._blocks) > len(network.blocks):
            raise ZooError(f"feature.blocks must count from 1 to {len(network.blocks)}.")
        network.blocks = network.blocks[: max(self._blocks)]
        for module in network.modules():
            if type(module) is nn.Linear:
                module.__class__ = Linear  # The same weights, on a faster kernel.
        return network

    def load(self) -> None:
        """Fetch the pretrained weights, unless they or a saved model's are already here."""
        with _LOADING:
            if self.loaded:
                return
            try:
                with torch.random.fork_rng([]):
                    pretrained = self._create(pretrained=True)
            except OSError as error:
                raise ZooError(
                    f"Could not get the weights of {self.name}. Run once with a connection: {error}"
                ) from error
            # Rounded now, so that a model saved in half precision sees what it was trained on.
            self.network.load_state_dict(pretrained.half().state_dict())
            self.loaded.fill_(True)

    def in_bf16(self) -> Self:
        """Return a copy that multiplies in bf16. Norms and the sums between blocks stay in fp32."""
        self.load()
        fast = copy.deepcopy(self)
        fast._bf16, fast._identity = True, None
        for block in fast.network.blocks:
            block.attn.fused_attn &= not self.loaded.is_cpu  # There the fused kernel is the slower.
        for module in fast.modules():
            if isinstance(module, Linear):
                module.bfloat16()
        return fast

    @property
    def identity(self) -> str:
        """All that the output depends on, besides the view."""
        self.load()
        if self._identity is None:
            digest = hashlib.sha256(f"{self._size}|{self._blocks}".encode())
            for tensor in self.network.state_dict().values():
                digest.update(tensor.cpu().flatten().view(torch.uint8).numpy().tobytes())
            self._identity = digest.hexdigest()
        return self._identity

    def forward(self, views: Tensor) -> Tensor:
        self.load()
        precision = (
            torch.autocast(views.device.type, torch.bfloat16) if self._bf16 else nullcontext()
        )
        with torch.set_grad_enabled(self._tune and torch.is_grad_enabled()), precision:
            chunk = 4 if views.is_cpu else 128  # On a CPU, a few at a time stay in its cache.
            return torch.cat([self.tokens(part.float()) for part in views.split(chunk)]).half()

    def tokens(self, views: Tensor) -> Tensor:
        network = self.network.eval() if self.network.training else self.network
        mean, std = (views.new_tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))
        pixels = (views[:, :3] / 255 - mean[:, None, None]) / std[:, None, None]
        found = network.forward_intermediates(
            pixels,
            indices=[block - 1 for block in self._blocks],
            return_prefix_tokens=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        layers = [torch.cat([first[:, :1], patches], 1).float() for patches, first in found]
        places = F.avg_pool2d(views[:, 3:], network.patch_embed.patch_size).flatten(2).mT
        normed = [F.layer_norm(layer, layer.shape[-1:]) for layer in layers]
        return torch.cat([*normed, F.pad(places, (0, 0, 1, 0))], -1)


def _forget(backbone: TruncatedViT, _: object) -> None:
    backbone._identity = None
