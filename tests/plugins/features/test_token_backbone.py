import pytest
import torch
from torch import nn

from zoo_plugins.features.surgical_scene.backbone import TokenBackbone


@pytest.mark.parametrize("name", ["mobilenetv3_small_050", "test_efficientnet"])
@torch.no_grad()
def test_folded_norms_give_the_tokens_of_whatever_weights_were_loaded_last(name):
    torch.manual_seed(0)
    backbone, views = (
        TokenBackbone(name, (64, 64), (), False, False),
        255 * torch.rand(2, 5, 64, 64),
    )
    names = list(backbone.state_dict())
    for _ in range(2):
        weights = {key: tensor.clone() for key, tensor in backbone.state_dict().items()}
        for key in names:
            if ".bn" in key and weights[key].is_floating_point():
                weights[key].uniform_(0.5, 1)
        backbone.load_state_dict(weights)
        torch.testing.assert_close(
            backbone(views), backbone.tokens(views).half(), atol=5e-3, rtol=0
        )
    assert not any(isinstance(part, nn.BatchNorm2d) for part in backbone._fastest().modules())
    assert list(backbone.state_dict()) == names
