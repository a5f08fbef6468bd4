"""The routes around MKL, on whichever processor runs the tests."""

import pytest
import torch

from tqa_lib.fgcn import kernels

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.fixture(autouse=True)
def on_amd(monkeypatch):
    monkeypatch.setattr(kernels, "MKL_IS_SLOW", True)
    torch.manual_seed(0)


def results(function, *inputs):
    inputs = [each.detach().requires_grad_() for each in inputs]
    output = function(*inputs)
    slope = torch.linspace(-1, 1, output.numel()).view(output.shape)
    return output, *torch.autograd.grad(output, inputs, slope)


@pytest.mark.parametrize("rows", [1, 37])
def test_a_product_and_its_gradients_are_torchs(rows):
    x, weight = torch.randn(rows, 22).chunk(2, dim=1)[1], torch.randn(8, 11)
    torch.testing.assert_close(
        results(kernels.linear, x, weight), results(torch.nn.functional.linear, x, weight)
    )


def test_tanh_and_its_gradient_are_torchs():
    x = torch.cat([torch.randn(999) * 3, torch.tensor([0, 1e-9, -200, 200])])
    torch.testing.assert_close(results(kernels.tanh, x), results(torch.tanh, x), atol=1e-6, rtol=0)
    assert kernels.tanh(torch.zeros(20)).count_nonzero() == 0


def test_autocast_still_decides_the_precision():
    with torch.autocast("cpu", torch.bfloat16):
        assert kernels.linear(torch.ones(2, 3), torch.ones(4, 3)).dtype == torch.bfloat16
