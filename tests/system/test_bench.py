"""`wirefft bench` gives whole, checked results, whatever their speed; and threads go where told."""

import json
import os
import re
from pathlib import Path

import pytest

import harness
import wirefft as package

QUICK = {
    "compute.backend": harness.BACKEND,
    **harness.SETTINGS,
    "compute.ring_size": "16MiB",
    "compute.block_size": "256KiB",
}


def bench(wirefft, *arguments, settings=None, **keywords):
    text = wirefft.call(
        "bench", "--duration", 0.3, *arguments, settings={**QUICK, **(settings or {})}, **keywords
    )
    return json.JSONDecoder().raw_decode(text)[0] if "--json" in arguments else text


def test_the_report_compares_settings_and_advises(wirefft):
    text = bench(wirefft, "memory", "--average", 8, "--fft", 128, "--repeat", 2)
    assert len(re.findall(r"as configured +[\d.]+ Gbit/s +\d+% of \w+ +busiest: \w+", text)) == 2
    assert "serial" in text
    assert "Settings to use\n  compute" in text


@pytest.mark.parametrize(
    "arguments",
    [
        ["--average", 8, "--faults", 0.01],
        [
            "--average",
            40,
            "--products",
            "stokes,cross,min",
            "--format",
            "ri10_be",
            "-s",
            "fft.taps=4",
            "--fft",
            512,
        ],
        [
            "--average",
            8,
            "--products",
            "max,kurtosis",
            "-s",
            "outputs.band=0,100M",
            "--faults",
            0.01,
        ],
        ["--average", 8, "-s", "detect.path=missing/events.jsonl", "-s", "snapshot.path=/proc/iq"],
        ["--products", "complex", "--format", "ri10_be", "-s", "input.inverted=true"],
        [
            "--average",
            3,
            "-s",
            "input.interleave=2",
            "-s",
            "input.swap_iq=true",
            "-s",
            "fft.hop=999",
        ],
        ["--average", 8, "--sockets", 2, "-s", "input.protocol=raw"],
        ["-c", harness.ROOT / "config/fpga-board.conf", "--faults", 0.02],
    ],
)
@pytest.mark.engine
def test_each_memory_run_is_checked(wirefft, arguments):
    runs = bench(wirefft, "memory", "--no-compare", "--json", *arguments)["runs"]
    assert len(runs) == 1 + ("--faults" in arguments)
    assert all(0 < run["spectrum_error"] < 1e-5 and run["bits_per_s"] > 0 for run in runs)
    assert list(wirefft.folder.iterdir()) == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["--tune", "1G", "--decimate", 16, "--fft", 64, "--average", 8, "--faults", 0.002],
        ["--tune", "1M,200M", "--bandwidth", "9M", "--products", "iq", "--format", "ri8"],
        ["--products", "iq,power", "-s", "outputs.format=ci8", "-s", "input.inverted=true"],
        # As floats, since integers that are rounded rightly have an error of exactly 0.
        [
            "-c",
            harness.ROOT / "config/receiver.conf",
            "-s",
            "input.sample_rate=2M",
            "-s",
            "outputs.0.format=cf32",
        ],
        ["--products", "stokes", "--fft", 8, "--faults", 0.002, "-s", "input.preset=grex"],
        ["--fft", 64, "--average", 4, "-s", "input.preset=ata", "-s", "input.format=ci4_be"],
    ],
)
@pytest.mark.engine
def test_tuned_outputs_samples_and_channels_are_checked_too(wirefft, arguments):
    runs = bench(wirefft, "memory", "--no-compare", "--json", *arguments)["runs"]
    assert all(0 < run["spectrum_error"] < 2e-4 and run["bits_per_s"] > 0 for run in runs)


def test_wrong_spectra_fail_the_benchmark(wirefft):
    wirefft.break_engine("skewed")
    settings = {"compute.backend": "cuda"}
    assert "a spectrum is wrong" in bench(
        wirefft, "memory", "--average", 8, settings=settings, status=1
    )


@pytest.mark.parametrize("feeding", ["udp", "pcap"])
def test_a_rate_on_loopback_is_counted_to_the_packet(wirefft, feeding):
    if feeding == "pcap" and os.geteuid() != 0:
        pytest.skip("capturing needs root")
    arguments = [feeding, "--line-rate", "100M", "--sockets", 2, "--average", 4, "--json"]
    (run,) = bench(
        wirefft, *arguments, settings={"input.socket_buffer": "32MiB", "input.reorder": 100}
    )["runs"]
    assert run["placed"] == run["sent"] > 100
    assert not any(run["dropped"].values())
    assert run["spectrum_error"] < 1e-5


def test_a_rate_that_is_too_high_gives_the_causes_of_its_drops(wirefft):
    wirefft.break_engine("slow:100")
    settings = {"compute.backend": "cuda", "compute.ring_size": "2MiB", "input.gro": False}
    arguments = ["udp", "--line-rate", "400M", "--average", 4, "--json"]
    (run,) = bench(wirefft, *arguments, settings=settings)["runs"]
    assert not run["lossless"]
    assert run["dropped"]["ring"] > 0
    assert run["placed"] + sum(run["dropped"].values()) == run["sent"]


def test_the_search_measures_its_baseline(wirefft):
    text = bench(wirefft, "udp", "--average", 4, settings={"input.socket_buffer": "2MiB"})
    assert "not a NIC" in text
    assert re.search(r"bare recvmmsg.*\n +flat out .* of recvmmsg.*\n(.*\n)? +paced at", text)


def test_threads_run_on_the_processors_that_are_named(wirefft, url):
    allowed = sorted(os.sched_getaffinity(0))
    settings = {"input.cpus": allowed[0], "compute.cpus": allowed[-1]}
    if Path("/sys/devices/system/node/node0").exists():
        settings["compute.numa_node"] = 0
    daemon = wirefft.start(url, settings=settings)
    tasks = Path(f"/proc/{daemon.process.pid}/task")

    def processors(name):
        (task,) = (task for task in tasks.iterdir() if (task / "comm").read_text() == f"{name}\n")
        return os.sched_getaffinity(int(task.name))

    harness.wait_for(lambda: processors("capture") == {allowed[0]}, "the capture thread's move")
    assert processors("dispatcher") == processors("drain") == {allowed[-1]}
    if "compute.numa_node" in settings:
        assert "prefer:0" in (tasks.parent / "numa_maps").read_text()


@pytest.mark.parametrize("key", ["input.cpus", "compute.cpus", "compute.numa_node"])
def test_a_place_that_does_not_exist_is_refused(wirefft, url, key):
    settings = {key: 63 if "node" in key else 1023, "compute.ring_size": "8MiB"}
    assert f"{key}: " in wirefft.run(url, settings=settings, status=2)


@pytest.mark.live
@pytest.mark.parametrize("flags", ["--veth", "--veth --no-checksum", "--multicast --no-checksum"])
def test_it_sends_as_digitisers_do(wirefft, network, flags):
    """`network` only skips the test where no namespace can be made."""
    words = ["udp", "--json", "--line-rate", "20M", "--average", 8, "--fft", 128, *flags.split()]
    result = bench(wirefft, *words)
    assert result["link"]["veth"]
    assert result["link"]["multicast"] == ("--multicast" in flags)
    assert result["link"]["checksums"] == ("--no-checksum" not in flags)
    (run,) = result["runs"]
    assert run["placed"] == run["sent"] > 0
    assert run["spectrum_error"] < 1e-5


def test_it_names_the_settings_that_it_changes(wirefft):
    result = bench(wirefft, "memory", "--json", "--no-compare", "--average", 8, "--fft", 128)
    changed = {setting.split("=")[0] for setting in result["changed_settings"]}
    assert "input.sample_rate" in changed
    assert "input.reorder" not in changed
    defaults = wirefft.call("keys")
    assert re.search(rf"reorder` \| `?{result['config']['input']['reorder']}\b", defaults)


def test_every_analysis_is_checked(wirefft):
    outputs = """outputs=({ path = "a.fil"; average = 8; },
        { path = "b.npy"; average = 3; fft = { size = 1000; detrend = "constant"; taps = 2; }; },
        { path = "c.npy"; products = ["complex"]; format = "ci8"; signals = [5]; })"""
    words = ["memory", "--json", "--no-compare", "--fft", 128, "-s", outputs]
    result = bench(wirefft, *words)
    assert [output.get("fft", {}).get("size") for output in result["config"]["outputs"]] == [
        None,
        1000,
        None,
    ]
    assert result["runs"][0]["spectrum_error"] < 1e-5
    wirefft.break_engine("skewed")
    words[-1] = (
        'outputs=({ path = "a.npy"; products = ["complex"]; }, { path = "b.npy"; average = 3; })'
    )
    assert "a spectrum is wrong" in bench(
        wirefft, *words[:1], *words[2:], settings={"compute.backend": "cuda"}, status=1
    )


@pytest.mark.engine
@pytest.mark.parametrize("kind", ["shm", "gpu"])
def test_it_feeds_a_ring_for_a_reader(wirefft, ring, kind):
    words = ["memory", "--json", "--no-compare", "--products", "complex", "--fft", 128]
    (run,) = bench(wirefft, *words, "--ring", f"{kind}:{ring}")["runs"]
    published = package.ring.Generation(Path("/dev/shm", f"{kind}:{ring}".removeprefix("shm:")))
    assert published["next_row"] > 0
    assert published.dtype["complex"].shape == (1, 128)
    assert (run["spectrum_error"] is None) == (published["gpu_row_bytes"] > 0)


def test_a_ring_that_is_a_file_is_refused(wirefft):
    assert "--ring takes shm:NAME" in bench(wirefft, "memory", "--ring", "out.npy", status=2)


def test_a_memory_run_keeps_to_a_rate(wirefft):
    words = ["memory", "--json", "--no-compare", "--average", 8, "--fft", 128, "--line-rate", "50M"]
    (run,) = bench(wirefft, *words, settings={"compute.ring_size": "2MiB"})["runs"]
    assert 0 < run["bits_per_s"] < 500e6


def test_an_output_that_can_get_no_rows_is_named(wirefft):
    outputs = 'outputs=({ path = "a.npy"; }, { path = "b.npy"; band = ["5 GHz", "6 GHz"]; })'
    assert "band" in bench(wirefft, "memory", "--fft", 128, "-s", outputs, status=1)


def test_a_config_of_many_files_is_measured_as_one_source(wirefft):
    names = ",".join(f'"{wirefft.write(f"{n}.dada", b"x")}"' for n in range(200))
    words = ["memory", "--json", "--no-compare", "--average", 8, "--fft", 128]
    result = bench(wirefft, *words, "-s", f"input.source=[{names}]")
    assert result["runs"][0]["spectrum_error"] < 1e-5
