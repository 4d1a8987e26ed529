"""Starting on a host that is not ready yet. After status 2, systemd never tries again."""

import os
import re
import shlex
import subprocess

import pytest

import harness

NODES_SCRIPT = harness.ROOT / "systemd/make-gpu-nodes"
GPU_HOST = """
mount -t tmpfs none /proc/driver
for minor in 0 2; do
    gpu=/proc/driver/nvidia/gpus/0000:1$minor:00.0
    mkdir -p $gpu
    printf 'Model: \\t\\t Tesla V100\\nDevice Minor: \\t %d\\n' $minor >$gpu/information
done
mount -t tmpfs none /dev
mknod /dev/null c 1 3
"""


def with_mounts(script):
    """A command prefix that first runs `script` in a mount namespace of its own."""
    if subprocess.run(["unshare", "--mount", "true"], check=False).returncode != 0:
        pytest.skip("a mount namespace needs root")
    return ["unshare", "--mount", "sh", "-ec", f'{script}\nexec "$@"', "sh"]


@pytest.mark.parametrize("key", ["input.source=udp://localhost:9", "control.http=localhost:9"])
def test_a_name_that_does_not_resolve_yet(wirefft, key):
    wirefft.break_libc("resolver")
    for command in ("run", "check"):
        log = wirefft.call(command, "-s", key, status=1)
        assert f'{key.partition("=")[0]}: cannot resolve "localhost"' in log


@pytest.mark.parametrize(
    "text",
    [
        'outputs = ({ path = "mnt/data/out.npy"; });',
        'detect = { path = "mnt/data/events.jsonl"; };',
        'snapshot = { path = "mnt/data/iq"; };',
        'compute = { trace = "mnt/data/trace.csv"; };',
        'control = { socket = "mnt/data/socket"; };',
        'input = { source = "mnt/data/in.raw"; };',
    ],
)
def test_a_configured_folder_that_is_not_mounted_yet(wirefft, text):
    source = [] if "source" in text else [wirefft.write("in.raw", bytes(100_000))]
    flags = [*source, "-c", wirefft.write("c.conf", text), "--format", "ci8", "--rate", "1M"]
    assert "mnt/data" in wirefft.run(*flags, status=1)
    (wirefft.folder / "mnt/data").mkdir(parents=True)
    wirefft.write("mnt/data/in.raw", bytes(100_000))
    wirefft.run(*flags)


@pytest.mark.parametrize(("total", "status"), [("64000000", 1), ("200000", 2)])
def test_memory_that_others_hold_and_memory_that_the_host_lacks(wirefft, url, total, status):
    wirefft.write("meminfo", f"MemTotal: {total} kB\nMemAvailable: 100000 kB\n")
    wirefft.prefix = with_mounts("mount --bind meminfo /proc/meminfo")
    for command in ("run", "check"):
        log = wirefft.call(command, url, "--backend", "cpu", status=status)
        assert "97.66 MiB is available; lower compute.ring_size" in log


@pytest.mark.parametrize(
    ("present", "missing"),
    [
        ("nvidia-uvm", "/dev/nvidiactl, /dev/nvidia0, /dev/nvidia2"),
        ("nvidiactl nvidia0 nvidia2", "/dev/nvidia-uvm"),
        ("nvidiactl nvidia0 nvidia2 nvidia-uvm", None),
    ],
)
def test_missing_device_nodes_are_named(wirefft, url, present, missing):
    wirefft.prefix = with_mounts(f"{GPU_HOST}\n(cd /dev; touch {present})")
    wirefft.env["WIREFFT_CUDA_MODULE"] = "/none.so"
    report = wirefft.call("check", url, "--backend", "auto", "-s", "compute.ring_size=8MiB")
    found = re.search(
        r"advice +the NVIDIA driver is loaded, but there is no (.*?);.*\n +(.*)", report
    )
    assert (found and found[1]) == missing
    assert not found or "nvidia-modprobe -c 255 -c 0 -c 2 && " in found[2]
    log = wirefft.run(url, "--backend", "cuda", status=1)
    assert ("there is no /dev/nvidia" in log) == bool(missing)


def test_the_unit_makes_every_device_node(wirefft):
    """In NVIDIA's tool, -c makes a GPU's node or, as 255, nvidiactl; with -u, only UVM's nodes."""
    tool = wirefft.folder / wirefft.write("nvidia-modprobe", '#!/bin/sh\necho "$@"\n')
    tool.chmod(0o755)
    env = {"PATH": f"{wirefft.folder}:{os.environ['PATH']}"}
    calls = subprocess.check_output([*with_mounts(GPU_HOST), NODES_SCRIPT], env=env, text=True)
    assert sorted(calls.splitlines()) == ["-c 0", "-c 2", "-c 255", "-u -c 0"]
    unit = (harness.ROOT / "systemd/wirefft.service.in").read_text()
    assert shlex.split(re.search("ExecStartPre=(.*)", unit)[1]) == ["-+@LIBEXECDIR@/make-gpu-nodes"]
    assert not re.search("^RemoveIPC", unit, re.MULTILINE)
