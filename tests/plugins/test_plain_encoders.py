import torch

from zoo.interfaces import Features
from zoo_plugins.plain_encoders import IdentityEncoder


def test_centring_takes_off_the_mean_training_sample_and_ignores_padding():
    tokens = torch.tensor([[[1.0, 10], [3, 30]], [[5, 50], [99, 99]]])
    features = Features(tokens, torch.tensor([[True, True], [True, False]]))
    encoder = IdentityEncoder(2, centre=True)
    encoder.prepare([features])
    assert encoder(features).pooled.tolist() == [[-1.5, -15], [1.5, 15]]
    assert IdentityEncoder(2)(features).pooled.tolist() == [[2, 20], [5, 50]]
