"""What a recording's file name gives."""

import io

import pytest
import scipy.io.wavfile

import oracle
import wire
from recorded import CODES, DATA, FLAGS, assert_read


@pytest.mark.parametrize(
    ("name", "format", "rate", "frequency"),
    [
        ("g001_433.92M_250k.cu8", "cu8", 250e3, 433.92e6),
        ("a-868MHz-2.4Msps.CS8", "ci8", 2.4e6, 868e6),
        ("take2_1024k.cs16", "ci16_le", 1024e3, 0),
        ("x_1.42GHz_2000ksps.cf32", "cf32_le", 2e6, 1.42e9),
        ("100k.cfile", "cf32_le", 1e5, 0),
        ("gqrx_20260301_120000_145000000_1800000_fc.raw", "cf32_le", 1.8e6, 145e6),
    ],
)
def test_names(wirefft, name, format, rate, frequency):
    codes = wire.random_codes(format, 9000)
    assert "gives the rate" in wirefft.run(wirefft.write(name, wire.pack(format, codes)), *FLAGS)
    oracle.assert_rows(wirefft.rows(), wire.values(format, codes), 256, 10)
    sidecar = wirefft.sidecar()
    assert sidecar["first_frequency_hz"] == [frequency - rate / 2]
    assert sidecar["start_time"].startswith("2026-03-01T12" if "gqrx" in name else "1970")


def test_keys_beat_names_and_settle_them(wirefft):
    assert "input.sample_rate" in wirefft.run(wirefft.write("a.cs16", DATA), status=2)
    wirefft.write("a_433M_2M_1k.cs16", DATA)
    assert "two frequencies" in wirefft.run("a_433M_2M_1k.cs16", status=2)
    log = wirefft.run("a_433M_2M_1k.cs16", "--frequency", "433M", "--rate", "2M", *FLAGS)
    assert "overrides the recording, which says 1 kHz" in log
    assert wirefft.sidecar()["first_frequency_hz"] == [432e6]


@pytest.mark.parametrize(
    ("name", "format", "rate", "frequency", "start"),
    [
        ("2026-03-01_12-00-01_6000000SPS_1701300000Hz.cs8", "ci8", 6e6, 1701.3e6, 1),
        ("2026-03-01_12-00-00-125_6000000SPS_1701300000Hz.f32", "cf32_le", 6e6, 1701.3e6, 0.125),
        ("sigdigger_20260301_120002Z_250000_7000000_float32_iq.raw", "cf32_le", 250e3, 7e6, 2),
        ("x-f1.626000e+09-s4.000000e+06-t20260301120000.cfile", "cf32_le", 4e6, 1626e6, None),
        ("x-f1.626000e+09-s4.000000e+06-t20260301140003+0200.cfile", "cf32_le", 4e6, 1626e6, 3),
        (
            "door USRP-20260301_120000-868_3MHz-2_5MSps-1_75MHz.complex32s",
            "ci16_le",
            2.5e6,
            868.3e6,
            None,
        ),
        ("RTL-SDR-20260301512-2_402GHz-250KSps.complex16u", "cu8", 250e3, 2402e6, None),
        ("HackRF-433_920MHz-1MSps-1MHz.complex16s", "ci8", 1e6, 433.92e6, None),
        ("a_1Msps.complex32u", "cu16_le", 1e6, 0, None),
        ("a_1Msps.complex", "cf32_le", 1e6, 0, None),
        ("BBD_0001_500k.C16", "ci16_le", 500e3, 0, None),
        ("a_1Msps.cf64", "cf64_le", 1e6, 0, None),
        ("yagi_70cm_6m_250k.sc8", "ci8", 250e3, 0, None),
        ("a_2.4M_2400k.sc16", "ci16_le", 2.4e6, 0, None),
        ("a_145M_bw_2MHz_250k.cu16", "cu16_le", 250e3, 145e6, None),
        ("2026-03-01_433M_250k.fc32", "cf32_le", 250e3, 433e6, None),
    ],
)
def test_bare_samples(wirefft, name, format, rate, frequency, start):
    codes = wire.random_codes(format, 9000)
    wirefft.run(wirefft.write(name, wire.pack(format, codes)), *FLAGS)
    assert_read(wirefft, wire.values(format, codes), rate=rate, frequency=frequency, start=start)


@pytest.mark.parametrize(
    ("name", "frequency", "start"),
    [
        ("SDRSharp_20260301_120001Z_14074000Hz_IQ (1).wav", 14_074_000, 1),
        ("HDSDR_20260301_120001Z_14074kHz_RF.wav", 14_074_000, 1),
        ("SDRuno_20260301_120001Z_14074kHz.wav", 14_074_000, 1),
        ("20260301T120001Z_14074000_iq.wav", 14_074_000, 1),
        ("2026-03-01_12-00-01_48000SPS_14074000Hz.wav", 14_074_000, 1),
        ("baseband_14074000Hz_12-00-01_01-03-2026.wav", 14_074_000, None),
        ("01-Mar-2026 120001.000 14.074MHz.wav", 14_074_000, None),
        ("SDRconnect_IQ_20260301_120001_14074000HZ.wav", 14_074_000, None),
        ("mine_14074kHz_IQ.wav", 14_074_000, None),
        ("SDRSharp_20260301_120001Z_14074000Hz_AF.wav", 0, None),
        ("audio_14074000Hz_12-00-01_01-03-2026.wav", 0, None),
        ("tone_1k.wav", 0, None),
    ],
)
def test_wav(wirefft, name, frequency, start):
    stream = io.BytesIO()
    scipy.io.wavfile.write(stream, 48_000, CODES.astype("i2"))
    wirefft.run(wirefft.write(name, stream.getvalue()), *FLAGS)
    assert_read(wirefft, frequency=frequency, start=start)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("a_137-9125MHz_250k.cs16", "input.frequency"),
        ("a_433_92M_250k.cs16", "input.frequency"),
        ("a_14-074kHz_250k.cs16", "input.frequency"),
        ("a_2_4Msps.cs16", "input.sample_rate"),
    ],
)
def test_a_number_that_may_be_decimals_is_asked_for(wirefft, name, key):
    assert key in wirefft.run(wirefft.write(name, DATA), status=2)
