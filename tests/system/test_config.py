"""Config files, -s, the shorthands and `check`."""

import resource

import pytest

import harness
import wire

SAMPLES = wire.pack("ci8", wire.random_codes("ci8", 10_000))
BASE = 'input = { source = "-"; format = "ci8"; sample_rate = "1 MHz"; %s };\n'


def in_force(wirefft, text, *arguments):
    wirefft.run("-c", wirefft.write("c.conf", text), "-o", "out.npy", *arguments, stdin=SAMPLES)
    return wirefft.sidecar()["config"]


@pytest.mark.parametrize(
    ("literal", "hz"),
    [
        ("5000000000", 5e9),
        ("3000000000", 3e9),
        ("3000000000L", 3e9),
        ("-3000000000", -3e9),
        ("0x12A05F200", 5e9),
        ("1.95e9", 1.95e9),
        ('"1950M"', 1.95e9),
        ('"1.95 GHz"', 1.95e9),
        ('"1.95\u00a0ghz"', 1.95e9),
        ("[ 5000000000, ]", 5e9),
    ],
)
def test_quantities(wirefft, literal, hz):
    assert in_force(wirefft, BASE % f"frequency = {literal};")["input"]["frequency"] == hz


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_files_as_people_save_them(wirefft, newline):
    text = (
        "\ufeff# a comment\n"
        + BASE % ""
        + '/* 2 "é */ fft: { window = "HANN"; size = 1e3 } # 5000000000'
    )
    fft = in_force(wirefft, text.replace("\n", newline))["fft"]
    assert (fft["window"], fft["size"]) == ("hann", 1000)


def test_the_command_line_beats_the_file(wirefft):
    text = (
        BASE % "" + 'fft = { size = 64; hop = 7; }; outputs = ({ path = "a.npy"; average = 3; });'
    )
    flags = ["--fft", 128, "-s", "fft.overlap=0.5", "-s", "outputs[0].integration=1ms"]
    config = in_force(wirefft, text, *flags, "-s", 'input={ frequency = "7 kHz"; }')
    assert (config["fft"]["size"], config["input"]["frequency"]) == (128, 7000)
    assert (wirefft.sidecar("a.npy")["hop"], wirefft.sidecar("a.npy")["average"]) == (64, 16)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("fft = { sise = 8; };", 'unknown key "fft.sise"; did you mean "fft.size"'),
        ("fft = { Size = 8; };", 'did you mean "fft.size"'),
        ("input = { rate = 8; };", 'did you mean "input.sample_rate"'),
        ("input = { window = 8; };", 'did you mean "fft.window"'),
        ("ouputs = ();", 'did you mean "outputs"'),
        ('fft = { window = "han"; };', 'did you mean "hann"'),
        ('input = { source = "-"; protocol = "vita"; };', 'did you mean "vita49"'),
        ("fft = { size = 4294971392; };", "outside 1 to 16777216"),
        ("fft = { size = 1001; };", "must be even"),
        ("fft = { size = 64.5; };", "not a whole number"),
        ("fft = { size = 4 096; };", "no comma or semicolon"),
        ("fft = { size = [8, 16]; };", "not a list"),
        ("fft = { size = { n = 8; }; };", "not a group"),
        ("fft = 8;", "takes a group"),
        ("fft = { size\u00a0= 8; };", "no-break spaces"),
        ("fft = { overlap = 1; };", "below 1"),
        ("fft = { overlap = 0.5; hop = 8; };", "not both"),
        ("fft = { size = 8; size = 16; };", "duplicate"),
        ("fft = { window = hann; };", "double quotes"),
        ("fft = { window = \u201chann\u201d; };", "curly quote"),
        ('fft = { window = "hann; };', "no closing quote"),
        ("/* fft = { size = 8; };", "never closed"),
        ('@include "/"', "@include is not supported"),
        ('input = { sample_rate = "1 mHz"; };', "not a frequency"),
        ('input = { sample_rate = "1,5 MHz"; };', "not a frequency"),
        ('input = { sample_rate = "nan"; };', "not a frequency"),
        ('input = { max_gap = "1 m"; };', "not a time"),
        ('input = { format = "ci16"; };', "ci16_le or ci16_be"),
        ('input = { format = "ci17_le"; };', "1 to 16"),
        ('input = { start_time = "2026-03-01T12:00:00"; };', "with a zone"),
        ('input = { start_time = "2026-02-30T12:00:00Z"; };', "calendar"),
        ('input = { source = "udp://127.0.0.1"; };', "needs a port"),
        ('input = { source = "sctp://127.0.0.1:1"; };', "is not udp://"),
        ('input = { source = "pcap://lo"; filter = "udp prot 1"; };', "input.filter"),
        ("input = { signals = [1, 1]; };", "twice"),
        ("input = { signals = [0, 1]; frequency = [1, 2.5, 3]; };", "3 values"),
        ("input = { header = { bytes = 4; counter = { offset = 2; bytes = 4; }; }; };", "past"),
        ('outputs = ({ path = "a.txt"; });', "NAME.npy"),
        ('outputs = ({ path = "a.npy"; rotate = "10m"; });', "neither a time"),
        ('outputs = ({ path = "null:"; keep = "1 GiB"; });', "no meaning for null:"),
        ('control = { http = "localhost"; };', "needs a port"),
        ("outputs = ({ average = 2; });", "no path"),
        ('outputs = ({ path = "a.npy"; products = ["complex"]; average = 2; });', "averaged"),
        ('outputs = ({ path = "a.fil"; products = ["complex"]; });', "only power"),
        ('outputs = ({ path = "a.npy"; }, { path = "a.npy"; });', "twice"),
        ('input = { source = "udp://:9"; }; compute = { ring_size = "100 KiB"; };', "at least"),
    ],
)
def test_a_bad_config_names_file_line_and_remedy(wirefft, text, words):
    log = wirefft.call("check", "-c", wirefft.write("c.conf", "# line 1\n" + text), status=2)
    assert "c.conf:2: " in log
    assert words in log


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run"], "no source"),
        (["run", "-", "--ftt", "8"], "did you mean --fft"),
        (["run", "-", "--fft"], "needs a value"),
        (["run", "-", "-s", "fft.size"], "KEY=VALUE"),
        (["run", "-", "-s", "fft.size="], "empty"),
        (["run", "-", "--average", "2"], "-o outputs"),
        (["run", "-", "--duration", "0"], "--duration"),
        (["run", "-c", "."], "Is a directory"),
        (["run", "-c", "none.conf"], "No such file"),
        (["run", "udp://127.0.0.1:9", "-o", "none/out.npy"], "cannot write into none"),
        (["send"], "give a destination"),
        (["rnu"], 'did you mean "run"'),
    ],
)
def test_wrong_usage(wirefft, arguments, words):
    assert words in wirefft.call(*arguments, status=2)


def test_a_utf16_config_is_named(wirefft):
    name = wirefft.write("c.conf", "fft = { size = 8; };".encode("utf-16"))
    assert "UTF-16" in wirefft.call("check", "-c", name, status=2)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"compute.ring_size": "100 TiB"}, "lower compute.ring_size"),
        ({"fft.size": 2**24, "input.interleave": 1024}, "lower fft.size"),
    ],
)
def test_what_cannot_fit_is_refused_before_it_is_allocated(wirefft, settings, words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    log = wirefft.run("udp://127.0.0.1:9", settings=settings, status=2)
    assert words in log
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss <= max(before, 2**20)


def test_the_reference_page_lists_the_keys_as_the_program_does(wirefft):
    assert wirefft.call("keys") in (harness.ROOT / "docs/configuration.md").read_text()
    assert "takes no operand" in wirefft.call("keys", "fft", status=2)


@pytest.mark.parametrize(
    ("text", "setting", "gone"),
    [
        ("detect = { mask = ( [1, -80], [2, -80] ); };", "detect.threshold_db=-3", "mask"),
        (
            "detect = { tune = { frequency = 0; decimate = 2; }; };",
            "detect.tune.rate=250",
            "decimate",
        ),
    ],
)
def test_a_flag_replaces_a_files_alternative(wirefft, text, setting, gone):
    source = wirefft.write("in.cs8", bytes(100_000))
    flags = ["--rate", "1k", "--fft", 64, "-o", "out.npy", "-s", setting]
    wirefft.run(source, "-c", wirefft.write("c.conf", text), *flags)
    detect = wirefft.sidecar()["config"]["detect"]
    assert gone not in {**detect, **detect.get("tune", {})}
