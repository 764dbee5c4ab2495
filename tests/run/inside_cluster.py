"""Checks on Ray. `test_isolated.py` runs them, in a namespace."""

import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from isolation import INSIDE, figures, two_nodes
from kills import compared, rendered
from toy import MODEL, find, write_sides

import simgap
from simgap.cli import main
from simgap.errors import InputError
from simgap.images.files import BadImage, read_rgb
from simgap.models import detect, open_detector, open_steerer
from simgap.realism.pairs import perceptual_values
from simgap.runtime import (
    Resident,
    check_shared,
    cluster,
    map_frames,
    map_items,
    ray_session,
    say_once,
    workers,
)
from simgap.runtime.attention import Attention, Focus, attend
from simgap.runtime.model import Model

pytestmark = pytest.mark.skipif(INSIDE not in os.environ, reason="test_isolated.py runs these")

# It notes each process that loads it, and when told to, kills the second node's worker or that whole node.
WATCHED = """
import os, signal, time
from pathlib import Path
import toy

with open("loads", "a") as file:
    print(os.getpid(), file=file)

def find(images):
    time.sleep(0.05)
    for order in Path().glob(f"kill-*-{os.getsid(0)}"):
        order.unlink()
        if "node" in order.name:
            os.killpg(os.getsid(0), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)
    return toy.find(images)
"""


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    return write_sides(tmp_path_factory.mktemp("blocks"), 60)


@pytest.fixture(scope="module")
def images(sides):
    return sorted(map(str, sides[0].glob("images/*")))


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # By default Ray takes 15 seconds to believe that a node is dead.
        patch.setenv("RAY_health_check_period_ms", "300")
        with two_nodes(tmp_path_factory.mktemp("nodes"), gpus=1) as found:
            yield found


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    """One for all, because another cache means other workers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIMGAP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def both(monkeypatch, compute):
    """On the open cluster, and here. Here comes first, so that Numba compiles in one process only."""
    with monkeypatch.context() as patch:
        patch.setattr(workers, "_open", [])
        here = compute("here")
    assert main(["cache", "--clear"]) == 0
    return compute("there"), here


def test_ray_local_gives_the_same_figures(sides, tmp_path):
    command = ["compare", *map(str, sides), "--model", MODEL, "--no-pictures", "--out"]
    assert main([*command, str(tmp_path / "ray"), "--ray", "local"]) == 0
    assert main(["cache", "--clear"]) == 0
    assert main([*command, str(tmp_path / "plain")]) == 0
    assert compared(tmp_path / "ray") == compared(tmp_path / "plain")
    assert figures(tmp_path / "ray")["gaps"][0]["gap"] > 0.05


@pytest.mark.parametrize(("address", "message"), [("127.0.0.1:9", "No Ray cluster"), ("ray", "HOST:PORT")])
def test_a_wrong_address_is_refused_at_once(sides, address, message):
    with pytest.raises(InputError, match=message):
        simgap.compare(*sides, model=find, ray=address)


class TestTwoNodes:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def connected(nodes):
        with pytest.MonkeyPatch.context() as patch:
            # Joining must work with a version of Ray with which simgap would start no cluster.
            patch.setattr(ray_session, "CHECKED_VERSION", "1.0")
            with cluster(nodes[0], device="cpu"):
                yield

    def test_each_worker_loads_once_over_many_maps_and_keeps_to_one_core(self):
        def state(_):
            import cv2

            time.sleep(0.02)
            return *loaded(), cv2.getNumThreads(), os.environ["OMP_NUM_THREADS"], os.environ["YOLO_OFFLINE"]

        loaded = Resident(lambda: (os.getsid(0), os.getpid(), time.time_ns()))
        found = {one for _ in range(5) for one in map_items(state, range(16), description=None)}
        assert len(found) == len({one[0] for one in found}) == 2
        assert {one[3:] for one in found} == {(1, "1", "1")}

    def test_a_network_stays_on_the_worker_with_the_gpu(self, nodes, monkeypatch):
        monkeypatch.setattr(workers._open[0], "device", "cuda")
        loaded = Resident(lambda: (os.getsid(0), os.environ["CUDA_VISIBLE_DEVICES"], time.time_ns()))
        (only,) = set(map_items(lambda _: loaded(), range(100), description=None, gpu=True))
        assert only[:2] == (nodes[1].pid, "0")

    def test_a_gpu_counts_only_if_the_runtime_can_use_it(self, monkeypatch, caplog):
        import ray

        def held(gpu):
            return set(map_items(lambda _: len(ray.get_gpu_ids()), range(8), description=None, gpu=gpu))

        monkeypatch.setattr(workers._open[0], "device", "auto")
        assert held(lambda: os.environ["CUDA_VISIBLE_DEVICES"] == "0") == {1}
        assert not caplog.text.count("Ray counts a GPU")
        assert held(lambda: False) == {0}
        assert caplog.text.count("Ray counts a GPU") == 1

    def test_what_a_worker_says_reaches_the_user_once(self, caplog):
        list(map_items(lambda _: say_once("This is slow."), range(16), description=None))
        assert caplog.messages.count("This is slow.") == 1

    def test_attention_and_feature_maps(self, images, monkeypatch):
        class Looking:
            def __call__(self, images):
                return [0.0] * len(images)

            def attend(self, images, focus):
                return [Attention(image[::8, ::8, 0].astype(np.float32)) for image in images]

        maps = [one.cells for one in attend(open_steerer(Looking()), images, Focus())]
        np.testing.assert_array_equal(maps, [read_rgb(image)[::8, ::8, 0] for image in images])
        network = Model("pixels", lambda: None, lambda: lambda image: {"features": image})
        pairs = list(zip(images[:20], images[20:40], strict=True))
        errors = [np.square(read_rgb(real) - read_rgb(sim).astype(float)).mean() for real, sim in pairs]
        assert perceptual_values(network, pairs)["cpl"].tolist() == errors

    def test_rendering(self, tmp_path, monkeypatch):
        def render(name):
            assert main(["simulate", "track", "--frames", "9", "--out", str(tmp_path / name)]) == 0
            return rendered(tmp_path / name)

        there, here = both(monkeypatch, render)
        assert there == here and len(there[0]) == 27

    def test_translation_and_stress(self, sides, tmp_path, monkeypatch):
        (tmp_path / "camera.toml").write_text("[effects]\nblur = 1.5\nnoise = 0.05")

        def run(name):
            translate = ["translate", str(sides[1]), "--translator", str(tmp_path / "camera.toml")]
            assert main([*translate, "--out", str(tmp_path / name)]) == 0
            found = simgap.stress(sides[1], model=MODEL, effects=["darkness"], frames=30, pictures=False)
            found.save(tmp_path / f"stress-{name}")
            return rendered(tmp_path / name), figures(tmp_path / f"stress-{name}")

        there, here = both(monkeypatch, run)
        assert there == here and len(there[0][0]) == 60

    def test_errors_arrive_as_they_are_raised_here(self, images, tmp_path, monkeypatch):
        (tmp_path / "cut.png").write_bytes(Path(images[0]).read_bytes()[:200])

        def message(model, paths):
            with pytest.raises(InputError) as caught:
                detect(open_detector(model), paths, confidence=0.1)
            return type(caught.value), str(caught.value)

        there, here = both(monkeypatch, lambda _: message(find, [*images[:9], tmp_path / "cut.png"]))
        assert there == here and there[0] is BadImage
        there, here = both(monkeypatch, lambda _: message(lambda images: 1 / 0, images))
        assert there == here and "ZeroDivisionError" in there[1]
        lock = threading.Lock()
        assert "file.py:function" in message(lambda images: lock, images)[1]
        skipping = detect(open_detector(find), [tmp_path / "cut.png", images[0]], confidence=0, skip_bad=True)
        assert skipping.skipped == [0]

    def test_storage_that_a_worker_lacks_is_neither_skipped_nor_written(self, images, tmp_path):
        here = os.getpid()

        def read(path):
            return read_rgb(path if os.getpid() == here else tmp_path / "unmounted")

        with pytest.raises(InputError, match="a worker cannot read this image"):
            list(map_frames(None, images, fingerprint=None, description=None, skip_bad=True, read=read))
        with pytest.raises(InputError, match="does not see this folder"):
            list(map_items(check_shared, [tmp_path / "unmounted/marker"], description=None))

    def test_a_model_file_that_changed_before_a_worker_read_it_is_refused(self, images, tmp_path):
        (file := tmp_path / "model.py").write_text("def find(images): ...\nfind.fingerprint = 1\n")
        detector = open_detector(f"{file}:find")
        file.write_text(file.read_text() + "# edited")
        with pytest.raises(InputError, match="Every node needs the same model files"):
            detect(detector, images, confidence=0.1)

    def test_a_lost_worker_and_a_lost_node_change_no_figure(self, nodes, sides, bare, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        Path("model.py").write_text(WATCHED)

        def compare(name):
            # Relative paths, which the workers must take as the user does.
            paths = [os.path.relpath(side) for side in sides]
            simgap.compare(*paths, model="model.py:find", pictures=False, **bare).save(name)
            return compared(Path(name))

        there, here = both(monkeypatch, compare)
        assert there == here and there[0]["realism"]["means"]
        workers_loads = [pid for pid in Path("loads").read_text().split() if pid != str(os.getpid())]
        assert len(workers_loads) == len(set(workers_loads)) == 2
        for victim in ("worker", "node"):
            (order := Path(f"kill-{victim}-{nodes[1].pid}")).touch()
            assert compare(victim) == here and not order.exists()
        assert nodes[1].wait(10) == -signal.SIGKILL

    def test_work_that_always_kills_its_worker_ends_in_a_message(self):
        with pytest.raises(InputError, match="Ray gave up"):
            list(map_items(lambda _: os._exit(1), [0], description=None))


@pytest.fixture
def bare():
    return dict.fromkeys(["inception", "encoder", "perceptual", "general_segmenter"], "none") | {
        "with_": ["images"]
    }
