"""The first blocks of any timm network, as a grid of tokens. They are stored with the model."""

import copy
import hashlib
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from typing import Any, Self

import timm
import torch
from timm.models import EfficientNetFeatures, MobileNetV3Features
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

from zoo.errors import ZooError
from zoo.nn import Linear
from zoo.nn.backbone import pinned_name

TUNED_BLOCKS = 2
_LOADING = threading.Lock()


class TokenBackbone(nn.Module):
    """Views [n, 5, H, W] -> [n, 1 + h w, C + 2]: the whole picture, then each patch with its x, y.

    C joins the outputs of several blocks, or with a `neck` is a learned mixture of them. The whole
    picture is the class token where there is one, and else the mean of the patches.
    """

    loaded: Tensor
    grid: tuple[int, int]

    def __init__(
        self,
        name: str,
        size: tuple[int, int],
        blocks: tuple[int, ...],
        pretrained: bool,
        tune: bool,
        neck: int = 0,
    ) -> None:
        super().__init__()
        self.name, self._size, self._tune = pinned_name(name), size, tune
        with torch.device("meta"):
            whole = timm.create_model(self.name, num_classes=0)
        self._plain = type(whole) is VisionTransformer
        self._blocks = blocks or self._usual_blocks(whole)
        self.network = self._create(pretrained=False).requires_grad_(tune and not self._plain)
        if self._plain:
            self.network.blocks[-TUNED_BLOCKS:].requires_grad_(tune)
            self.grid = self.network.patch_embed.grid_size
            widths = [int(self.network.embed_dim)] * len(self._blocks)
        else:
            shapes = self._shapes()
            self.grid = shapes[max(-2, -len(shapes))][2:]
            widths = [shape[1] for shape in shapes]
        self.neck = nn.ModuleList(Linear(width, neck) for width in widths if neck)
        self.neck.requires_grad_(tune)
        self.channels = neck or sum(widths)
        self.register_buffer("loaded", torch.tensor(not pretrained))
        self._identity: str | None = None
        self._bf16 = False
        self._folded: dict[torch.device, nn.Module] = {}  # A dict hides it from the state dict.
        self.register_load_state_dict_post_hook(_forget)  # type: ignore[no-untyped-call]

    def _usual_blocks(self, whole: Any) -> tuple[int, ...]:
        """A transformer's last blocks name the scene, and found instruments worse."""
        if self._plain:
            return tuple(sorted({-(-len(whole.blocks) * sixths // 6) for sixths in (4, 5)}))
        with torch.device("meta"):
            stages = self._stages(pretrained=False).feature_info.out_indices
        return tuple(index + 1 for index in stages[-2:])

    def _stages(self, pretrained: bool, **options: Any) -> Any:
        config = timm.models.get_pretrained_cfg(self.name)
        options |= {"img_size": self._size} if config and config.fixed_input_size else {}
        try:
            return timm.create_model(self.name, pretrained, features_only=True, **options)
        except (AssertionError, IndexError, RuntimeError, TypeError) as error:
            raise self._unusable(error) from error

    def _shapes(self) -> list[Any]:
        try:
            with torch.no_grad():
                return [found.shape for found in self._maps(torch.zeros(1, 3, *self._size))[0]]
        except (AssertionError, IndexError, RuntimeError) as error:
            raise self._unusable(error) from error

    def _unusable(self, cause: Exception) -> ZooError:
        return ZooError(
            f"{self.name} gives no feature maps for this feature.size and feature.blocks "
            f"({str(cause).partition(chr(10))[0] or type(cause).__name__}). Leave out blocks, "
            "and try a size that it was trained at, such as [224, 224]."
        )

    def _create(self, pretrained: bool) -> Any:
        if not self._plain:
            stages = self._stages(pretrained, out_indices=[block - 1 for block in self._blocks])
            return stages.to(memory_format=torch.channels_last)
        network = timm.create_model(self.name, pretrained, num_classes=0, img_size=self._size)
        if max(self._blocks) > len(network.blocks):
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
                with torch.random.fork_rng([]), _no_word_of_the_classifier():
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
        fast._bf16, fast._identity, fast._folded = True, None, {}
        for block in fast.network.blocks if self._plain else ():
            block.attn.fused_attn &= not self.loaded.is_cpu  # There the fused kernel is the slower.
        for module in fast.modules():
            if isinstance(module, Linear | nn.Conv2d if not self._plain else Linear):
                module.bfloat16()
        return fast

    @property
    def identity(self) -> str:
        """All that the output depends on, besides the view."""
        self.load()
        if self._identity is None:
            digest = hashlib.sha256(f"{self._size}|{self._blocks}".encode())
            for tensor in (*self.network.state_dict().values(), *self.neck.parameters()):
                digest.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy().tobytes())
            self._identity = digest.hexdigest()
        return self._identity

    def forward(self, views: Tensor) -> Tensor:
        self.load()
        precision = (
            torch.autocast(views.device.type, torch.bfloat16) if self._bf16 else nullcontext()
        )
        with torch.set_grad_enabled(self._tune and torch.is_grad_enabled()), precision:
            chunk = 4 if views.is_cpu else 128  # On a CPU, a few at a time stay in its cache.
            network = self._fastest()
            return torch.cat([self.tokens(v.float(), network) for v in views.split(chunk)]).half()

    def _fastest(self) -> Any:
        """Return the network, or for a frozen MobileNet or its like a copy without the norms."""
        if self._tune or not isinstance(self.network, MobileNetV3Features | EfficientNetFeatures):
            return self.network
        if (device := self.loaded.device) not in self._folded:
            self._folded = {device: _folded(self.network)}
        return self._folded[device]

    def normalised(self, pixels: Tensor) -> Tensor:
        mean, std = (pixels.new_tensor(self.network.pretrained_cfg[key]) for key in ("mean", "std"))
        return (pixels / 255 - mean[:, None, None]) / std[:, None, None]

    def _maps(self, pixels: Tensor, network: Any = None) -> tuple[list[Tensor], list[Tensor]]:
        """Return each block's map [n, C, h, w], and its class token [n, 1, C] if it has one."""
        network = self.network if network is None else network
        network = network.eval() if network.training else network
        if not self._plain:
            maps = network(pixels.contiguous(memory_format=torch.channels_last))
            last = str(getattr(network, "output_fmt", "")).endswith("NHWC")
            return [found.permute(0, 3, 1, 2) if last else found for found in maps], []
        found = network.forward_intermediates(
            pixels,
            indices=[block - 1 for block in self._blocks],
            return_prefix_tokens=network.has_class_token,
            output_fmt="NLC",
            intermediates_only=True,
        )
        patches = [pair[0] for pair in found] if network.has_class_token else found
        grids = [torch.unflatten(rows, 1, self.grid).permute(0, 3, 1, 2) for rows in patches]
        return grids, [pair[1][:, :1] for pair in found if network.has_class_token]

    def patches(self, maps: list[Tensor], grid: tuple[int, int]) -> Tensor:
        """Bring the blocks' maps to one grid, and join them. [n, h w, C]."""
        if self.neck:
            rows = (mix(m.permute(0, 2, 3, 1)) for mix, m in zip(self.neck, maps, strict=True))
            mixed = [_on_grid(found.permute(0, 3, 1, 2), grid) for found in rows]
            return _normed(sum(mixed[1:], mixed[0]))
        return torch.cat([_normed(_on_grid(found, grid)) for found in maps], -1)

    def tokens(self, views: Tensor, network: Any = None) -> Tensor:
        maps, firsts = self._maps(self.normalised(views[:, :3]), network)
        patches = self.patches(maps, self.grid)
        if firsts and not self.neck:
            whole = torch.cat([_normed(first.float()) for first in firsts], -1)
        else:
            whole = patches.mean(1, keepdim=True)
        if self._plain:  # Its patches may leave a rim of the view unread.
            places = F.avg_pool2d(views[:, 3:], self.network.patch_embed.patch_size).flatten(2).mT
        else:
            places = _on_grid(views[:, 3:], self.grid)
        return torch.cat([torch.cat([whole, patches], 1), F.pad(places, (0, 0, 1, 0))], -1)


@contextmanager
def _no_word_of_the_classifier() -> Iterator[None]:
    """We leave it out, and timm would warn that its weights have no place."""

    def wanted(record: logging.LogRecord) -> bool:
        return not record.getMessage().startswith("Unexpected keys")

    (log := logging.getLogger("timm.models._builder")).addFilter(wanted)
    try:
        yield
    finally:
        log.removeFilter(wanted)


def _folded(network: nn.Module) -> nn.Module:
    """Fold each batch norm into the convolution before it, which saves a pass over its map."""
    folded = copy.deepcopy(network).eval()
    for block in list(folded.modules()):
        for (first, conv), (second, norm) in pairwise(list(block.named_children())):
            follows = second.startswith("bn")
            if follows and isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(block, first, fuse_conv_bn_eval(conv, norm))
                setattr(block, second, getattr(norm, "act", nn.Identity()))
    return folded


def _on_grid(found: Tensor, grid: tuple[int, int]) -> Tensor:
    """[n, C, any, any] -> [n, h w, C]"""
    if found.shape[2:] != grid:
        found = F.interpolate(found, grid, mode="bilinear")
    return found.float().flatten(2).mT


def _normed(rows: Tensor) -> Tensor:
    return F.layer_norm(rows, rows.shape[-1:])


def _forget(backbone: TokenBackbone, _: object) -> None:
    backbone._identity, backbone._folded = None, {}
