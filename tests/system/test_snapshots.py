"""Snapshots: the samples around an event or a request, as SigMF."""

import json
import socket

import numpy as np
import pytest

import harness
import oracle
import wire

pytestmark = pytest.mark.engine

SNAPSHOT = {
    "fft.size": 250,
    "input.frequency": 100e6,
    "input.start_time": "2026-03-01T12:00:00Z",
    "detect.integration": "2ms",
    "snapshot.path": "iq/%H%M%S",
    "snapshot.before": "10ms",
    "snapshot.after": "40ms",
}


def bursts(count, *starts, seed=0):
    x = wire.noise(count, 1e-2, seed)
    for start in starts:
        x[start : start + 6000] += wire.tone(6000, 0.2, 0.3)
    return x


def run(wirefft, name, codes, lost=(), status=0, **settings):
    packets = wire.counter_signals(name, codes, 1000, lost=lost)
    settings = wire.counter_settings(name, 1e6) | SNAPSHOT | settings
    return wirefft.run(wirefft.capture(packets), settings=settings, status=status)


def read(path):
    """The metadata, and the samples' values as [channel, sample]."""
    meta = json.loads(path.read_text())
    name = meta["global"]["core:datatype"]
    is_complex, kind, bits, big = wire.parse_format(name)
    codes = np.fromfile(path.with_suffix(".sigmf-data"), f"{'>' if big else '<'}{kind}{bits // 8}")
    x = wire.values(name, codes.reshape(-1, 1 + is_complex))
    return meta, x.reshape(-1, meta["global"]["core:num_channels"]).T


def snapshots(wirefft):
    found = [read(path) for path in wirefft.folder.glob("iq/*.sigmf-meta")]
    return sorted(found, key=lambda one: one[0]["captures"][0]["core:datetime"])


def spans(meta, label):
    return [
        (a["core:sample_start"], a["core:sample_count"])
        for a in meta["annotations"]
        if a["core:label"] == label
    ]


def test_a_burst_gives_the_samples_around_it(wirefft):
    codes = wire.codes_of("ci16_be", bursts(200_000, 50_000))
    assert "1 snapshot, iq/120000.sigmf-meta" in run(wirefft, "ci16_be", [codes])
    ((meta, _),) = snapshots(wirefft)
    assert (wirefft.folder / "iq/120000.sigmf-data").read_bytes() == wire.pack(
        "ci16_be", codes[40_000:90_000]
    )
    assert meta["captures"] == [
        {
            "core:sample_start": 0,
            "core:global_index": 40_000,
            "core:frequency": 100e6,
            "core:datetime": "2026-03-01T12:00:00.040000000Z",
        }
    ]
    assert spans(meta, "event") == [(10_000, 6000)]
    assert (
        meta["annotations"][0]["core:freq_lower_edge"]
        < 100.2e6
        < meta["annotations"][0]["core:freq_upper_edge"]
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.peers
def test_the_sigmf_package_validates_and_reads_it(wirefft):
    sigmf = pytest.importorskip("sigmf")
    codes = wire.codes_of("ci16_le", bursts(200_000, 50_000))
    run(wirefft, "ci16_le", [codes], lost=[(0, 70)])
    recording = sigmf.fromfile(str(wirefft.folder / "iq/120000.sigmf-meta"))
    recording.validate()
    codes[70_000:71_000] = 0
    np.testing.assert_array_equal(
        recording.read_samples(), wire.values("ci16_le", codes[40_000:90_000])
    )
    assert [a["core:sample_start"] for a in recording.get_annotations()] == [10_000, 30_000]


@pytest.mark.parametrize("name", ["ci12_be", "ri10_be", "cu8", "cu5_le", "cf32_le"])
def test_every_signal_keeps_its_values_and_its_gaps(wirefft, name):
    signed = name.replace("u", "i")
    shift = 2 ** (wire.parse_format(name)[2] - 1) if "u" in name else 0
    codes = [
        wire.codes_of(signed, x) + shift for x in (bursts(120_000, 50_000), bursts(120_000, seed=1))
    ]
    run(wirefft, name, codes, lost=[(1, 39), (1, 40), (0, 60)], **{"snapshot.before": "10.003ms"})
    ((meta, x),) = snapshots(wirefft)
    for channel, lost in enumerate([[60], [39, 40]]):
        sent = np.where(oracle.lost_mask(120, 1000, lost), 0, wire.values(name, codes[channel]))
        np.testing.assert_array_equal(x[channel], sent[39_997:90_000])
    assert spans(meta, "gap") == [(0, 1003), (20_003, 1000)]
    assert [a["wirefft:channels"] for a in meta["annotations"] if a["core:label"] == "gap"] == [
        [1],
        [0],
    ]


def test_a_snapshot_of_swapped_inverted_interleaved_samples_gives_the_same_spectra(wirefft):
    pair = np.stack(
        [
            wire.codes_of("ci8", bursts(100_000, 50_000, seed=seed)).reshape(-1, 8, 2)
            for seed in (0, 1)
        ],
        axis=1,
    )
    settings = {
        **SNAPSHOT,
        "input.interleave": 2,
        "input.interleave_run": 8,
        "input.swap_iq": True,
        "input.inverted": True,
    }
    flags = ["--fft", 250, "--average", 40]
    wirefft.run(
        wirefft.write("in", wire.pack("ci8", pair)),
        "--format",
        "ci8",
        "--rate",
        "1M",
        *flags,
        "-o",
        "a.npy",
        settings=settings,
    )
    wirefft.run("iq/120000.sigmf-meta", *flags, "-o", "b.npy")
    for field in ("time_ns", "first_frequency_hz", "power"):
        np.testing.assert_allclose(
            wirefft.rows("b.npy")[field], wirefft.rows("a.npy")[field][4:9], rtol=1e-6
        )


@pytest.mark.parametrize(("holdoff", "every"), [(0, 1), ("0.25s", 3)])
def test_a_file_gives_every_snapshot_that_the_holdoff_allows(wirefft, holdoff, every):
    """Far more samples than the sample ring holds, and the last burst runs into the end."""
    starts = range(50_000, 6_000_000, 100_000)
    codes = wire.codes_of("ci8", bursts(5_960_000, *starts))
    run(wirefft, "ci8", [codes], **{"snapshot.holdoff": holdoff, "compute.block_size": "64KiB"})
    found = snapshots(wirefft)
    assert len(found) == len(starts[::every])
    for (_, x), start in zip(found, starts[::every], strict=True):
        np.testing.assert_array_equal(
            x[0], wire.values("ci8", codes[start - 10_000 : start + 40_000])
        )


def test_keep_deletes_the_oldest_and_nothing_else(wirefft):
    codes = wire.codes_of("ci8", bursts(600_000, *range(50_000, 600_000, 100_000)))
    (wirefft.folder / "iq").mkdir()
    wirefft.write("iq/mine.sigmf-data", bytes(10**6))
    run(wirefft, "ci8", [codes], **{"snapshot.holdoff": 0, "snapshot.keep": "250kB"})
    assert [meta["captures"][0]["core:global_index"] for meta, _ in snapshots(wirefft)] == [
        440_000,
        540_000,
    ]
    assert len(wirefft.files("iq/*")) == 5


def test_other_metadata_under_its_name_is_left_alone(wirefft):
    wirefft.write("rec.sigmf-meta", "precious")
    run(wirefft, "ci8", [wire.codes_of("ci8", bursts(100_000, 50_000))], **{"snapshot.path": "rec"})
    assert (wirefft.folder / "rec.sigmf-meta").read_text() == "precious"
    assert wirefft.files("rec*") == ["rec.sigmf-meta", "rec.1.sigmf-data", "rec.1.sigmf-meta"]


def test_a_full_disk_leaves_no_half_snapshot(wirefft, small_disk):
    codes = wire.codes_of("cf32_le", bursts(300_000, 50_000))
    assert "No space left" in run(
        wirefft, "cf32_le", [codes], status=1, **{"snapshot.path": "disk/a", "snapshot.after": 0.2}
    )
    assert not list(small_disk.iterdir())


def test_a_request_is_answered_with_the_file_and_costs_no_packet(wirefft, url):
    daemon = wirefft.start(
        url, settings={"snapshot.path": "iq/now", "snapshot.before": 0.1, "snapshot.after": 0.15}
    )
    assert "no samples are arriving" in wirefft.call(
        "snapshot", "--socket", daemon.socket, status=1
    )
    wirefft.keep_sending(url, "--tone", "32k", "--noise", -100)
    harness.wait_for(lambda: daemon.status()["counters"]["samples"] > 50_000, "samples")
    assert wirefft.call("snapshot", "--socket", daemon.socket) == "iq/now.sigmf-meta\n"
    assert harness.request(daemon.socket, "/snapshot", "POST") == (200, "iq/now.1.sigmf-meta\n")
    assert "\nwirefft_snapshots_total 2\n" in daemon.get("/metrics")[1]
    assert daemon.status()["counters"]["samples_missing"] == 0
    daemon.stop()

    meta, (x,) = read(wirefft.folder / "iq/now.sigmf-meta")
    assert (len(x), spans(meta, "request")) == (64_000, [(25_600, 1)])
    np.testing.assert_allclose(np.angle(x[1:] / x[:-1]), np.pi / 4, atol=0.01)


def test_a_live_event_gives_its_snapshot(wirefft, url, port):
    daemon = wirefft.start(url, settings=wire.counter_settings("ci8", 1e6) | SNAPSHOT)
    codes = wire.codes_of("ci8", bursts(200_000, 50_000))
    harness.send(wire.counter_data("ci8", codes, 1000), port)
    harness.wait_for(lambda: daemon.status()["snapshots"]["written"], "the snapshot")
    np.testing.assert_array_equal(
        snapshots(wirefft)[0][1][0], wire.values("ci8", codes[40_000:90_000])
    )


def test_requests_that_cannot_be_met(wirefft, url):
    http = harness.free_port(socket.SOCK_STREAM)
    daemon = wirefft.start(url, settings={"control.http": f"127.0.0.1:{http}"})
    assert "set snapshot.path" in wirefft.call("snapshot", "--socket", daemon.socket, status=2)
    assert harness.request(http, "/snapshot", "POST")[0] == 403


@pytest.mark.parametrize("name", ["ci24_le", "ci24_be"])
def test_24_bits_are_widened_to_a_type_that_sigmf_has(wirefft, name):
    codes = wire.codes_of(name, bursts(200_000, 100_000))
    run(wirefft, name, [codes], **{"detect.above_noise_db": 20})
    [(meta, x)] = snapshots(wirefft)
    assert meta["global"]["core:datatype"] == "ci32_le"
    np.testing.assert_array_equal(x[0], wire.values(name, codes)[90_000:140_000])


@pytest.mark.parametrize(
    "lost",
    [
        [],
        [(0, 120), (1, 120)],
        [(0, 90), (0, 91), (1, 120), (1, 139)],
        [(1, packet) for packet in range(80, 150)],
    ],
    ids=["none", "both", "each its own", "one throughout"],
)
def test_read_back_it_keeps_frequencies_and_gaps(wirefft, lost):
    codes = [wire.codes_of("ci16_be", bursts(200_000, *[100_000][n:], seed=n)) for n in (0, 1)]
    run(
        wirefft, "ci16_be", codes, lost, **{"input.frequency": "1G,2G", "detect.above_noise_db": 20}
    )
    [path] = wirefft.folder.glob("iq/*.sigmf-meta")
    wirefft.run(path, "-o", "out.npy", "--fft", 300, "--average", 4)
    for signal in (0, 1):
        missing = oracle.lost_mask(200, 1000, [packet for n, packet in lost if n == signal])
        x = wire.values("ci16_be", codes[signal])[90_000:140_000]
        oracle.assert_rows(
            wirefft.rows(), x, 300, 4, signal=signal, missing=missing[90_000:140_000]
        )
    assert wirefft.sidecar()["first_frequency_hz"] == [1e9 - 5e5, 2e9 - 5e5]
    assert wirefft.sidecar()["start_time"] == "2026-03-01T12:00:00.090000000Z"
    assert not wirefft.dropped()


def test_that_of_an_undated_input_has_no_date(wirefft):
    source = wirefft.write("in.cf32", bursts(200_000, 100_000).astype("<c8").tobytes())
    settings = {"fft.size": 250, "detect.above_noise_db": 20, "snapshot.path": "iq"}
    wirefft.run(source, "--rate", "1M", settings=settings)
    assert "core:datetime" not in read(wirefft.folder / "iq.sigmf-meta")[0]["captures"][0]
    wirefft.run("iq.sigmf-meta", "-o", "out.npy")
    assert wirefft.sidecar()["time_source"] == "none"


@pytest.mark.parametrize("start", [0, 150_000])
def test_a_snapshot_waits_for_min_duration_and_still_holds_the_events_start(wirefft, start):
    x = bursts(700_000, *range(start, start + 480_000, 8000))
    x[600_000:] = bursts(100_000, 80_000)
    settings = {"detect.min_duration": "400ms", "snapshot.holdoff": 0, "compute.block_size": 65536}
    codes = wire.codes_of("ci16_be", x)
    assert "1 snapshot, " in run(wirefft, "ci16_be", [codes], **settings)
    ((_, samples),) = snapshots(wirefft)
    sent = wire.values("ci16_be", codes[max(start - 10_000, 0) : start + 40_000])
    np.testing.assert_array_equal(samples[0], sent)
