"""What must not reach the network runs in a namespace that has none, with its sockets traced."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from isolation import INSIDE, beyond_loopback, namespace, private_ray_files, sockets, traced
from toy import MODEL, write_sides

from simgap.cli import main
from simgap.errors import InputError
from simgap.runtime import cluster

HERE = Path(__file__).parent
PYTEST = ["-m", "pytest", "-q", "-n0", "-p", "no:cacheprovider"]


@pytest.fixture
def isolated(tmp_path):
    """Runs Python, and gives the sockets that it used. Without strace, None."""

    def run(*arguments):
        log = tmp_path / "trace"
        tracer = traced(log) if shutil.which("strace") else []
        with private_ray_files() as settings:
            done = subprocess.run(
                [*namespace(), *tracer, sys.executable, *arguments],
                env=os.environ | settings | {INSIDE: "1"},
                capture_output=True,
                text=True,
                timeout=900,
            )
        assert done.returncode == 0, done.stdout + done.stderr
        return sockets(log) if tracer else None

    return run


def test_ray_gives_the_local_results_and_stays_on_loopback(isolated):
    pytest.importorskip("ray")
    if (used := isolated(*PYTEST, HERE / "inside_cluster.py")) is not None:
        assert {"bind", "connect"} <= {call for call, _, _ in used}
        assert beyond_loopback(used) == set()


@pytest.mark.skipif(not namespace(), reason="This system gives no namespace to mount in")
def test_full_and_read_only_disks(isolated):
    isolated(*PYTEST, HERE / "inside_disks.py")


def test_a_small_demo_opens_no_socket(isolated, tmp_path):
    script = """
import sys
from msgspec.structs import replace
from simgap.cli import main
from simgap.simulate import demo
demo.SIZE = 128, 48
demo.SCENES.update(day=replace(demo.SCENES.pop("crossing-day"), frames=3))
del demo.SCENES["crossing-night"], demo.SCENES["highway-rain"]
sys.exit(main(["demo", "--model", sys.argv[1], "--out", sys.argv[2]]))
"""
    assert not isolated("-c", script, MODEL, tmp_path / "out")
    assert (tmp_path / "out/report.html").exists()


def test_the_trace_is_read_rightly(tmp_path):
    (tmp_path / "trace").write_text(
        '1 connect(3, {sa_family=AF_INET, sin_port=htons(80), sin_addr=inet_addr("192.0.2.1")}, 16) = -1\n'
        '1 connect(3, {sa_family=AF_INET, sin_port=htons(53), sin_addr=inet_addr("127.0.0.53")}, 16) = 0\n'
        '2 bind(4, {sa_family=AF_INET6, sin6_port=htons(0), inet_pton(AF_INET6, "::", &sin6_addr)}, 28) = 0\n'
        '2 bind(4, {sin6_port=htons(7), inet_pton(AF_INET6, "::ffff:127.0.0.1", &sin6_addr)}, 28) = 0\n'
    )
    assert {address for _, address, _ in beyond_loopback(sockets(tmp_path / "trace"))} == {
        "192.0.2.1",
        "127.0.0.53",
        "::",
    }


def test_ray_still_has_the_names_that_are_patched():
    """`patch` raises for a name that is gone. This starts nothing."""
    ray = pytest.importorskip("ray")
    from simgap.runtime.ray_session import private_ray

    with private_ray():
        assert ray._private.node.Node.start_api_server(None) is None


@pytest.mark.parametrize("version", ["2.60.1", "2.610.0", "3.0.0.dev0"])
def test_no_cluster_is_started_with_a_version_that_was_not_checked(version, monkeypatch, capsys):
    ray = pytest.importorskip("ray")
    monkeypatch.setattr("simgap.runtime.ray_session.versions", lambda name: {name: version})
    # If the guard failed, these would raise rather than start anything.
    monkeypatch.setattr(ray, "init", None)
    monkeypatch.setattr("ray.scripts.scripts.start", None)
    with pytest.raises(InputError, match=f"this is Ray {version}.* --ray HOST:PORT"), cluster("local"):
        pass
    assert main(["node"]) == 2
    assert 'pip install "ray==2.61.*"' in capsys.readouterr().err


def test_without_the_option_ray_is_never_imported(tmp_path):
    script = """
import sys
from simgap.cli import main
real, sim, model, out = sys.argv[1:]
assert main(["compare", real, sim, "--model", model, "--out", out + "/compared"]) == 0
assert main(["simulate", "track", "--frames", "1", "--out", out + "/rendered"]) == 0
assert "ray" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, *write_sides(tmp_path, 4), MODEL, tmp_path], check=True)
