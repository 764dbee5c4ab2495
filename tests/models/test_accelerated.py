import pytest

from simgap.runtime import cache_folder, notices

torch = pytest.importorskip("torch")
openvino = pytest.importorskip("openvino")

from simgap.runtime.accelerated import Accelerated  # noqa: E402
from simgap.runtime.winograd import Winograd, with_winograd  # noqa: E402


class Network(torch.nn.Module):
    def __init__(self, finish=lambda features: features):
        super().__init__()
        torch.manual_seed(0)
        self.convolution, self.finish = torch.nn.Conv2d(3, 16, 3), finish

    def forward(self, pixels):
        return (self.finish(self.convolution(pixels)),)


def run(network):
    """Check two sizes against PyTorch, and say which of them OpenVINO took."""
    accelerated = Accelerated(network.eval(), "fingerprint")
    for width in [16, 24, 16]:
        pixels = torch.rand(1, 3, 8, width)
        torch.testing.assert_close(accelerated(pixels)[0], network(pixels)[0], atol=1e-5, rtol=0)
    return list(accelerated.agrees.values())


def test_a_second_run_converts_compiles_and_checks_nothing(monkeypatch, caplog):
    assert run(Network()) == [True, True]
    monkeypatch.setattr(Accelerated, "_convert", None)
    monkeypatch.setattr(Accelerated, "_pytorch", None)
    assert run(Network()) == [True, True]
    assert not caplog.messages


def test_a_size_baked_into_the_graph_is_noticed(caplog):
    assert run(Network(lambda features: features / int(features.shape[-1]))) == [True, False]
    assert "other values than PyTorch on inputs of 24×8" in caplog.text


def test_a_network_that_does_not_convert_runs_in_pytorch_and_each_run_says_so(caplog):
    for runs in (1, 2):
        notices.said.clear()
        assert run(Network(torch.digamma)) == [False, False]
        assert caplog.text.count("does not convert to OpenVINO") == runs


@pytest.mark.parametrize("bias", [True, False])
def test_winograds_convolution_is_the_plain_one_at_a_size_that_fills_no_tile(bias):
    network, pixels = Network(torch.nn.Conv2d(128, 5, 3, padding=1, bias=bias)), torch.rand(1, 3, 31, 36)
    network.convolution = torch.nn.Conv2d(3, 128, 3)
    assert isinstance(with_winograd(network, pixels).finish, Winograd)
    accelerated = Accelerated(network.eval(), "fingerprint", one_size=True)
    torch.testing.assert_close(accelerated(pixels)[0], network(pixels)[0], atol=1e-5, rtol=0)
    assert list(accelerated.agrees.values()) == [True]


def test_a_damaged_conversion_is_made_again():
    run(Network())
    largest = max(cache_folder().rglob("*/*/*"), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-100] + bytes(100))
    assert run(Network()) == [True, True]
