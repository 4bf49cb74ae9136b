import pytest
import torch

import zoo
from support import SCENE, small_demo, tiny_recipe
from zoo.model import devices
from zoo.nn import Dropout, Linear, attention
from zoo.nn.linear import Int8Linear, fixed_weights, quantise

gpu = pytest.mark.skipif(devices.pick_device().type == "cpu", reason="needs a GPU")


@pytest.mark.parametrize(("fast", "expected"), [(True, "bf16"), (False, "fp32")])
def test_auto_precision_follows_the_hardware(monkeypatch, fast, expected):
    monkeypatch.setattr(devices, "CPU_BF16", fast)
    assert devices.pick_precision("auto", torch.device("cpu")) == expected


def test_auto_device_prefers_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert devices.pick_device("auto").type == "cuda"


@pytest.mark.parametrize("name", ["tpu", "cuda:99", "cpu:x"])
def test_an_absent_device_is_refused_with_the_choices(name):
    with pytest.raises(zoo.ZooError, match="Choose from"):
        devices.pick_device(name)


@pytest.mark.parametrize("precision", ["bf16", "fp16", "int8"])
def test_lower_precision_gives_the_sentence_and_leaves_the_weights(
    tiny_run, monkeypatch, precision
):
    monkeypatch.setattr("zoo.nn.linear.LARGE", 1024)
    model, sample = (
        zoo.load(tiny_run, device="cpu", precision="fp32"),
        small_demo().split("test")[0],
    )
    exact = model.caption(sample)
    rough = model.to("cpu", precision).caption(sample)
    assert rough.text == exact.text
    assert 0 < abs(rough.confidence - exact.confidence) < 0.03
    assert model.to("cpu", "fp32").caption(sample) == exact


@pytest.mark.parametrize("relu", [False, True])
def test_the_fast_kernels_compute_the_linear_map(relu):
    torch.manual_seed(0)
    linear, x = Linear(300, 256), torch.randn(2, 3, 5, 600)[..., ::2]
    expected = x @ linear.weight.T + linear.bias
    expected = expected.relu() if relu else expected
    with torch.no_grad():
        torch.testing.assert_close(linear(x, relu), expected, atol=1e-5, rtol=1e-5)
        assert (Int8Linear(linear)(x, relu) - expected).norm() < 0.03 * expected.norm()


@torch.no_grad()
@pytest.mark.parametrize("autocast", [False, True])
def test_a_large_linear_map_in_bf16_is_near_the_exact_one(autocast):
    torch.manual_seed(0)
    linear, x = Linear(300, 256), torch.randn(7, 300)
    expected = linear(x, relu=True)
    with fixed_weights(), torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        found = linear(x, relu=True) if autocast else linear.bfloat16()(x.bfloat16(), relu=True)
    assert found.dtype == torch.bfloat16
    assert (found - expected).norm() < 0.01 * expected.norm()


@torch.no_grad()
def test_attention_behind_int8_maps_is_near_the_exact_one_and_ignores_padding(monkeypatch):
    for name, value in {"CPU_BF16": True, "LEAST_NARROWED": 1, "LEAST_SCORES": 1}.items():
        monkeypatch.setattr(attention, name, value)
    torch.manual_seed(0)
    among, across = attention.SelfAttention(256, 4), attention.CrossAttention(256, 4, 256)
    regions, words = 3 * torch.randn(2, 9, 256), 3 * torch.randn(2, 3, 1, 256)
    bias = attention.key_bias(torch.arange(9) < torch.tensor([[9], [4]]), torch.float32)

    def outputs():
        k, v = across.project(regions[:, None])
        return among(regions, bias), across(words, k, v, bias), across.weights(words, k, bias)

    exact = outputs()
    quantise(torch.nn.ModuleList([among, across]))
    assert across.project(regions[:, None])[0].dtype == torch.bfloat16
    for found, expected in zip(outputs(), exact, strict=True):
        assert found.dtype == torch.float32
        assert (found - expected).norm() < 0.1 * expected.norm()
    assert not outputs()[2][1, ..., 4:].any()


@torch.no_grad()
def test_weights_are_held_fixed_only_inside_the_promise():
    torch.manual_seed(0)
    linear, x = Linear(300, 256), torch.randn(7, 300)
    for _ in range(2):
        with fixed_weights():
            for rows in (x, x[:1]):
                expected = rows @ linear.weight.T + linear.bias
                torch.testing.assert_close(linear(rows), expected, atol=1e-5, rtol=1e-5)
        linear.weight.neg_()


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(100_001, 4))
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.3] * 4, abs=0.006)
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)


@gpu
def test_a_model_trained_on_a_gpu_captions_alike_on_the_cpu(tmp_path):
    model = zoo.train(tiny_recipe({"precision": "auto"}), data="demo", out=tmp_path)
    assert model.network.device.type != "cpu"
    on_cpu = zoo.load(tmp_path, device="cpu", precision="fp32")
    assert model.to("auto", "fp32").caption(SCENE).text == on_cpu.caption(SCENE).text


def test_each_process_takes_its_own_gpu(monkeypatch):
    monkeypatch.setattr(devices, "device_counts", lambda: {"cuda": 4, "cpu": 1})
    monkeypatch.setenv("LOCAL_RANK", "3")
    picked = [str(devices.pick_device(name)) for name in ("auto", "cuda", "cuda:1", "cpu")]
    assert picked == ["cuda:3", "cuda:3", "cuda:1", "cpu"]


@pytest.mark.parametrize("fault", ["gone", "changed"])
def test_int8_falls_back_with_a_warning_when_torch_drops_it(tiny_run, monkeypatch, fault):
    monkeypatch.setattr("zoo.nn.linear.LARGE", 1024)
    if fault == "gone":
        monkeypatch.delattr(torch, "quantize_per_channel")
    else:
        monkeypatch.setattr(torch.ops.quantized, "linear_relu_dynamic", lambda input: input)
    with pytest.warns(zoo.ZooWarning, match="runs in fp32"):
        model = zoo.load(tiny_run, device="cpu", precision="int8")
    assert model.precision == "fp32"
    assert model.caption(SCENE) == zoo.load(tiny_run, device="cpu", precision="fp32").caption(SCENE)
