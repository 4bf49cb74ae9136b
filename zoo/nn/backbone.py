"""A timm network as an image backbone: frozen and fetched by name, or fine-tuned and stored."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn

from zoo.errors import ZooError, suggest

Output = Literal["map", "vector"]


def pinned_name(name: str) -> str:
    """Add timm's default tag to a bare architecture, since the default may change."""
    # timm also takes "hf-hub:" and "local-dir:" sources, which a stranger's config must not name.
    if not re.fullmatch(r"\w+(\.[\w-]+)?", name) or not timm.is_model(name):
        raise ZooError(f"timm has no backbone {name!r}. {suggest(name, timm.list_models())}")
    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        known = timm.list_pretrained(name.split(".")[0] + ".*")
        raise ZooError(f"timm has no weights {name!r}. {suggest(name, known)}") from None
    return f"{name}.{config.tag}" if "." not in name and config and config.tag else name


class Backbone(nn.Module):
    """Pixels [n, 3, H, W] in 0..255 -> the last map [n, C, h, w], or the head's vector [n, C].

    A frozen, pretrained network is no part of the state dict. It is fetched when first needed,
    so a run on cached features never loads it.
    """

    def __init__(
        self,
        name: str,
        size: tuple[int, int],
        output: Output = "map",
        *,
        pretrained: bool = True,
        finetune: bool = False,
    ) -> None:
        super().__init__()
        self.name, self.size, self.output = pinned_name(name), size, output
        self.pretrained, self.finetune = pretrained, finetune
        self.cacheable = pretrained and not finetune
        self._frozen: list[nn.Module] = []  # A list hides the network from the state dict.
        self.network: nn.Module | None = None
        if self.cacheable:
            with torch.device("meta"):
                outline = self._create(pretrained=False)
        else:
            outline = self.network = self._create(pretrained=False).requires_grad_(finetune)
        if output == "vector":
            self.channels = int(outline.head_hidden_size)
        elif hasattr(outline, "forward_intermediates"):
            self.stage_channels = [int(stage["num_chs"]) for stage in outline.feature_info]
            self.channels = self.stage_channels[-1]
        else:
            raise ZooError(f"The backbone {name} gives no feature map. Choose another.")
        self._mean, self._std = outline.pretrained_cfg["mean"], outline.pretrained_cfg["std"]

    def _create(self, pretrained: bool) -> Any:
        config = timm.models.get_pretrained_cfg(self.name)
        fixed = {"img_size": self.size} if config and config.fixed_input_size else {}
        try:
            network = timm.create_model(self.name, pretrained=pretrained, num_classes=0, **fixed)
        except Exception as error:
            if not pretrained:
                raise
            raise ZooError(
                f"Could not get the pretrained weights of {self.name} (timm/{self.name} on the "
                f"Hugging Face Hub), and they are not in the cache. Run once with a connection. "
                f"Cause: {type(error).__name__}: {str(error).partition(chr(10))[0]}"
            ) from error
        return network.to(memory_format=torch.channels_last)

    def load_pretrained(self) -> None:
        """Put the pretrained weights into a network that is about to be fine-tuned."""
        if self.network is not None and self.pretrained:
            self.network.load_state_dict(self._create(pretrained=True).state_dict())

    def freeze(self, parts: Sequence[str]) -> None:
        """Keep the named parts of a fine-tuned network, such as `layer1`, from learning."""
        assert self.network is not None
        known = dict(self.network.named_modules())
        for part in parts:
            if part not in known:
                raise ZooError(f"{self.name} has no part {part!r}. {suggest(part, known)}")
            known[part].requires_grad_(False)

    @property
    def identity(self) -> str:
        """All that a frozen backbone's output depends on, besides the picture."""
        return f"{self.name}|{self.size}|bicubic|{self._mean}|{self._std}|{self.output}"

    def pixels(self, image: Image.Image, box: tuple[float, ...] = (0, 0, 1, 1)) -> Tensor:
        """Resize the picture, or the part in `box` (fractions), uncropped. -> uint8 [3, H, W]."""
        width, height = image.size
        area = (box[0] * width, box[1] * height, box[2] * width, box[3] * height)
        resized = image.resize(self.size[::-1], Image.Resampling.BICUBIC, area)
        return torch.from_numpy(np.array(resized)).permute(2, 0, 1)

    def train(self, mode: bool = True) -> "Backbone":
        return super().train(mode and self.finetune)

    def forward(self, pixels: Tensor) -> Tensor:
        if self.network is not None:
            return self._run(self.network, pixels)
        if torch.compiler.is_exporting():  # A pass in torch has loaded the network before.
            return self._run(self._frozen[0], pixels).clamp(-65504, 65504).half()
        if not self._frozen:
            # Building a network draws random numbers, which must not disturb a training step.
            with torch.random.fork_rng([]), torch.inference_mode(False):
                self._frozen.append(self._create(pretrained=True).eval().requires_grad_(False))
        # Always computed in fp32 and rounded to fp16, so that cached and fresh features are equal.
        with torch.no_grad(), torch.autocast(pixels.device.type, enabled=False):
            network = self._frozen[0].to(pixels.device)
            chunk = 16 if pixels.device.type == "cpu" else 256
            found = torch.cat([self._run(network, part) for part in pixels.split(chunk)])
            return found.clamp(-65504, 65504).half()

    def stages(self, pixels: Tensor, count: int) -> list[Tensor]:
        """Return the last few maps of a fine-tuned network, the finest first."""
        return self._maps(self.network, pixels, count)

    def _normalised(self, pixels: Tensor) -> Tensor:
        mean, std = (
            torch.tensor(value, device=pixels.device)[:, None, None] * 255
            for value in (self._mean, self._std)
        )
        return ((pixels - mean) / std).contiguous(memory_format=torch.channels_last)

    def _maps(self, network: Any, pixels: Tensor, count: int) -> list[Tensor]:
        maps: list[Tensor] = network.forward_intermediates(
            self._normalised(pixels),
            indices=count,
            norm=True,
            output_fmt="NCHW",
            intermediates_only=True,
        )
        return maps

    def _run(self, network: Any, pixels: Tensor) -> Tensor:
        if self.output == "map":
            return self._maps(network, pixels, 1)[0]
        vector: Tensor = network(self._normalised(pixels))
        return vector
