"""Each header field that changes what samples mean is honoured, or the input is refused by name."""

import struct

import numpy as np
import pytest

import oracle
import streams
import wire
from streams import BARE, NAME, RATE, ROWS, SIZE, Signal, analyse, at, context, times, written

A, B = Signal(200), Signal(200, 1)
ALL = list(range(200))
CI16 = 0xA00003CF
PLAIN = {"oui": 0xABCDEF}
VDIF_RATE = 64_000
FILL = struct.pack("<I", 0x11223344)


def gr_difi_context(word, oui):
    """DIFI's full set of fields, with gr-difi's placeholder for the IF."""
    hz = [0, 100_000 << 20, 10**9 << 20, 0]
    body = struct.pack(">II4qIIqqIIII", 0xFBB98000, 100, *hz, 0, 0, RATE << 20, 0, 0, 0, word, 0)
    return wire.vita_packet(4, 0, body, oui=oui)


@pytest.mark.parametrize("oui", [wire.DIFI_OUI, 0x7C386C])
def test_gr_difis_field_width_counts_the_pair(wirefft, oui):
    codes = wire.random_codes("ci8", 200 * SIZE)
    packets = wire.vita_data("ci8", codes, SIZE, RATE, oui=oui)
    rows = wirefft.analyse([gr_difi_context(0xA00003C7, oui), *packets], *ROWS[2:])
    oracle.assert_rows(rows, wire.values("ci8", codes), SIZE, 1)
    assert rows["first_frequency_hz"][0, 0] == 1e9 - RATE / 2


def test_gr_difis_16_bit_samples_need_their_byte_order(wirefft):
    packets = [
        gr_difi_context(0xA00007CF, wire.DIFI_OUI),
        *wire.vita_data("ci16_le", A.codes, SIZE, RATE),
    ]
    analyse(wirefft, at(packets), status=1)
    assert "ci16_le" in wirefft.log
    assert "input.format" in wirefft.log
    analyse(wirefft, at(packets), settings={"input.format": "ci16_le"})
    assert written(wirefft, A) == ALL


@pytest.mark.engine
@pytest.mark.parametrize("run", [1, 32])
@pytest.mark.parametrize("signals", [None, "7"])
def test_a_vectors_items_are_signals(wirefft, run, signals):
    turns = np.stack([A.codes.reshape(-1, run, 2), B.codes.reshape(-1, run, 2)], axis=1)
    bodies = wire.payloads(NAME, turns.reshape(-1, 2), 2 * SIZE)
    packets = [
        wire.vita_packet(1, n, body, stream=3, time_ps=wire.sample_ps(n * SIZE, RATE), **PLAIN)
        for n, body in enumerate(bodies)
    ]
    described = wire.vita_context(CI16, RATE, vector=(run - 1) << 16 | 1, stream=3, **PLAIN)
    analyse(wirefft, at([described, *packets]), settings=signals and {"input.signals": signals})
    assert wirefft.sidecar()["signals"] == ([7] if signals else [6, 7])
    assert streams.together(wirefft, *([B] if signals else [A, B])) == ALL


def test_channel_tags_are_refused(wirefft):
    analyse(wirefft, at([wire.vita_context(0xA00203CD, RATE), *A.vita()]), status=1)
    assert "channel tags" in wirefft.log


@pytest.mark.parametrize(
    ("attributes", "more"),
    [(0x8C000000, bytes(16)), (0x80100000, bytes(4)), (0x80100000, bytes(8))],
    ids=["extremes", "short probability", "long probability"],
)
def test_of_a_fields_attributes_the_current_value_counts(wirefft, attributes, more):
    values = [10**9 << 20, RATE << 20, CI16 << 32]
    body = struct.pack(">II", 1 << 27 | 1 << 21 | 1 << 15 | 1 << 7, attributes)
    body += b"".join(struct.pack(">Q", value) + more for value in values)
    analyse(wirefft, at([wire.vita_packet(4, 0, body, **PLAIN), *A.vita()]))
    assert written(wirefft, A) == ALL
    assert wirefft.sidecar()["first_frequency_hz"] == [1e9 - RATE / 2]


def test_samples_that_a_context_calls_invalid_are_missing(wirefft):
    states = [(-1, 0x40040000), (99.5, 0x40000000), (119.5, 0x40040000)]
    contexts = [(t, context(number=round(t + 0.5), state=state), {}) for t, state in states]
    analyse(wirefft, contexts, at(A.vita()))
    assert times(wirefft, A) == {n: n for n in ALL if not 100 <= n < 120}


def test_the_senders_flag_of_lost_samples_breaks_an_untimed_stream(wirefft):
    packets = A.untimed_vita(trailer=0x01000000)
    packets[100] = A.untimed_vita(trailer=0x01001000)[100]
    analyse(wirefft, at(packets), settings=BARE)
    assert written(wirefft, A) == ALL[:100] + ALL[101:]
    assert "lost samples" in wirefft.sidecar("out.1.npy")["segment_reason"]


@pytest.mark.parametrize("ticks", [2, 100, 781.25])
@pytest.mark.parametrize("lost", [0, 19])
def test_a_sample_count_in_ticks_of_a_master_clock(wirefft, ticks, lost):
    packets = [
        wire.vita_packet(1, n, body, stamp=(0, 1, 0, 10**9 + int(n * SIZE * ticks)), **PLAIN)
        for n, body in enumerate(A.bare)
    ]
    wirefft.analyse(packets[:100] + packets[100 + lost :], *ROWS[2:], settings=BARE)
    assert [A.find(row, 0) for row in wirefft.rows()] == streams.without(
        ALL, range(100, 100 + lost)
    )


@pytest.mark.parametrize("fraction", [lambda n: 77 + n, lambda n: 5], ids=["packets", "constant"])
def test_timestamps_that_do_not_keep_pace_are_ignored(wirefft, fraction):
    packets = [
        wire.vita_packet(
            1, n, body, stamp=(1, 1, wire.T0 + (n + 960) // 1000, fraction(n)), **PLAIN
        )
        for n, body in enumerate(A.bare)
    ]
    analyse(wirefft, at(streams.without(packets, [150, 151])), settings=BARE)
    assert times(wirefft, A) == {n: n for n in ALL if n not in (150, 151)}


def vdif(codes, extension, bits=2, **keywords):
    frames = wire.vdif_data(bits, codes[:, None, None], 640, VDIF_RATE, **keywords)
    return [
        frame[:16] + (extension + frame[16:32][len(extension) :]) + frame[32:] for frame in frames
    ]


def vlba(sideband, **keywords):
    tuning = struct.pack("<IIII", 3 << 24 | VDIF_RATE // 2000, 0xACABFEED, 50 << 24, sideband << 16)
    return vdif(CODES, tuning, **keywords)


def run_vdif(wirefft, frames, *flags, name="in.vdif", **keywords):
    return wirefft.run(wirefft.write(name, b"".join(frames)), *ROWS, *flags, **keywords)


CODES = np.random.default_rng(0).integers(0, 4, 640 * 40)
X = wire.vdif_values(2, CODES[:, None])


@pytest.mark.parametrize(
    ("sideband", "settings", "inverted"),
    [(1, {}, False), (0, {}, True), (0, {"input.inverted": False}, False)],
)
def test_a_lower_sideband_is_inverted_unless_the_key_is_set(wirefft, sideband, settings, inverted):
    run_vdif(wirefft, vlba(sideband), "--frequency", "1G", settings=settings)
    oracle.assert_rows(wirefft.rows(), X * (-1) ** (inverted * np.arange(len(X))), SIZE, 1)
    assert wirefft.sidecar()["first_frequency_hz"] == [1e9 - inverted * VDIF_RATE / 2]


def test_each_thread_has_its_own_sideband(wirefft):
    run_vdif(wirefft, wire.in_turn(vlba(1), vlba(0, thread=1)), "--frequency", "1G")
    oracle.assert_rows(wirefft.rows(), X, SIZE, 1, signal=0)
    oracle.assert_rows(wirefft.rows(), X * (-1) ** np.arange(len(X)), SIZE, 1, signal=1)
    assert wirefft.sidecar()["first_frequency_hz"] == [1e9, 1e9 - VDIF_RATE / 2]


@pytest.mark.parametrize(("bits", "table"), [(1, [1, 0]), (2, [0, 2, 1, 3])])
def test_mark_5b_codes_in_a_vdif_frame(wirefft, bits, table):
    codes = CODES % 2**bits
    frames = vdif(np.array(table)[codes], struct.pack("<II", 0xABADDEED, 0), bits)
    run_vdif(wirefft, frames, "--rate", VDIF_RATE)
    oracle.assert_rows(wirefft.rows(), wire.vdif_values(bits, codes[:, None]), SIZE, 1)


def test_a_multiplexed_frame_with_an_invalid_channel_is_missing(wirefft):
    frames, flagged = (
        vdif(CODES, struct.pack("<IIQ", 0x04010000, 0xACABFEED, mask)) for mask in (1, 0)
    )
    run_vdif(wirefft, [*frames[:20], flagged[20], *frames[21:]], "--rate", VDIF_RATE)
    oracle.assert_rows(wirefft.rows(), X, SIZE, 1, missing=oracle.lost_mask(40, 640, [20]))


@pytest.mark.parametrize(
    "header", [b"", struct.pack("<4I", 1 << 31, 0, 24, 0)], ids=["bare", "flagged"]
)
def test_a_recorders_fill_pattern_is_missing(wirefft, header):
    frames = vlba(1)
    filler = (header + FILL * 48)[:192]
    frames[10:13] = [filler] * 3
    frames[30] = frames[30][:32] + FILL * 40
    text = run_vdif(wirefft, [filler] * 5000 + frames, name="in.m5a")
    oracle.assert_rows(
        wirefft.rows(), X, SIZE, 1, missing=oracle.lost_mask(40, 640, [10, 11, 12, 30])
    )
    assert "damaged" not in text


@pytest.mark.parametrize("bits", [4, 8])
def test_vdif_in_twos_complement_is_refused(wirefft, bits):
    codes = wire.codes_of(f"ri{bits}_le", wire.noise(640 * 40, 0.05))
    frames = vdif(codes[:, 0] % 2**bits, b"", bits)
    assert "input.format" in run_vdif(wirefft, frames, status=1)
    run_vdif(wirefft, frames, "--format", "ri8" if bits == 8 else "ri4_le")
    oracle.assert_rows(wirefft.rows(), wire.values(f"ri{bits}_le", codes), SIZE, 1)


def test_a_vdif_rate_that_is_too_high_is_named(wirefft):
    frames = vdif(np.tile(CODES, 10), b"")
    assert "only 64000 samples" in run_vdif(wirefft, frames, "--rate", 2 * VDIF_RATE)


@pytest.mark.parametrize(
    ("bits", "samples"), [(4, 4096), (8, 4096), (8, 8192), (10, 2048), (12, 4096), (16, 4096)]
)
def test_the_width_of_spead_samples_follows_from_the_timestamps(wirefft, bits, samples):
    name = f"ri{bits}_be"
    codes = wire.random_codes(name, samples * 20)
    bodies = wire.payloads(name, codes, samples)
    packets = [
        wire.spead_packet({0x3300: 0, 0x1600: n * samples}, body) for n, body in enumerate(bodies)
    ]
    rows = wirefft.analyse(packets, "--rate", "1G", "--fft", 1024, "--average", 10)
    oracle.assert_rows(rows, wire.values(name, codes), 1024, 10)
