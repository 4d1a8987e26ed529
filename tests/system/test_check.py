"""`wirefft check` on the host: each finding comes with a command, and the command mends it."""

import re
import subprocess
from pathlib import Path

import pytest

import harness

SMALL = {"compute.ring_size": "8MiB"}


def command_for(report, words):
    return re.search(rf"{words}.*\n +(.*)", report).group(1).removeprefix("sudo ")


def test_a_missing_folder(wirefft, url):
    arguments = [url, "-o", "it's here/%Y/out.npy"]
    report = wirefft.call("check", *arguments, settings=SMALL, status=1)
    subprocess.run(
        command_for(report, "FAILS +cannot write"), shell=True, cwd=wirefft.folder, check=True
    )
    assert "ok      it's here has" in wirefft.call("check", *arguments, settings=SMALL)


def test_a_snapshot_folder_that_a_run_could_not_make(wirefft, url):
    settings = SMALL | {"snapshot.path": "data/iq/%H%M%S"}
    assert "cannot write into data/iq" in wirefft.run(url, settings=settings, status=1)
    report = wirefft.call("check", url, settings=settings, status=1)
    subprocess.run(
        command_for(report, "FAILS +cannot write"), shell=True, cwd=wirefft.folder, check=True
    )
    wirefft.call("check", url, settings=settings)
    assert not (wirefft.folder / "data/iq").exists()
    wirefft.start(url, settings=settings).stop()


def test_too_little_free_space(wirefft, url):
    report = wirefft.call(
        "check", url, "-o", "out.npy", settings={**SMALL, "outputs.0.keep": "9000 TiB"}
    )
    assert command_for(report, "advice .* keep allows").startswith("df -h")


def test_the_socket_buffer_limit(wirefft, url):
    limit = int(Path("/proc/sys/net/core/rmem_max").read_text())
    if limit >= 2**29:
        pytest.skip("this host allows any buffer")
    report = wirefft.call("check", url, settings={**SMALL, "input.socket_buffer": 2 * limit})
    assert (
        command_for(report, "advice +socket buffers") == f"sysctl -w net.core.rmem_max={2 * limit}"
    )
    assert "ok      socket buffers" in wirefft.call(
        "check", url, settings={**SMALL, "input.socket_buffer": limit}
    )


def test_a_small_mtu(network, wirefft):
    wirefft.prefix = network.inside(network.near)
    network.ip(network.near, "link set wire0 mtu 1500")
    report = wirefft.call("check", "udp://10.9.0.1:4991", settings=SMALL)
    subprocess.run([*wirefft.prefix, "sh", "-c", command_for(report, "advice +wire0")], check=True)
    assert "ok      wire0 has an MTU of 9000" in wirefft.call(
        "check", "pcap://wire0", settings=SMALL
    )
    assert "no interface wire9" in wirefft.call("check", "pcap://wire9", settings=SMALL, status=1)


def test_an_interface_is_reported_once_for_all_its_sources(wirefft):
    groups = [f"udp://239.0.0.{n}:7148" for n in (1, 2, 3)]
    settings = {**SMALL, "input.interface": "lo"}
    report = wirefft.call("check", *groups, "udp://127.0.0.1:7149", settings=settings)
    assert report.count("lo has an MTU") == 1


def test_the_engine_and_its_memory(wirefft, url):
    assert f"ok      engine {harness.BACKEND}" in wirefft.call("check", url, settings=SMALL)
    wirefft.env["CUDA_VISIBLE_DEVICES"] = ""
    assert (
        command_for(wirefft.call("check", url, "--backend", "cuda", status=1), "FAILS")
        == "nvidia-smi"
    )
    wirefft.break_engine("blocks:10")
    settings = {"compute.backend": "cuda", "compute.block_size": "1MiB", "compute.streams": 4}
    assert "advice  10 MiB of the input buffer's 512 MiB" in wirefft.call(
        "check", url, settings=settings
    )
