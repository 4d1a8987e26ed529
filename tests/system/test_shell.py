"""What is installed around the program: completion, manual pages and the reader's example."""

import subprocess
import sys

import pytest

import harness
import wire


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["s"], ["send", "status", "start", "stop", "snapshot"]),
        (["run", "--sl"], ["--slice"]),
        (["run", "-s", "fft.ta"], ["fft.taps="]),
        (["run", "x"], []),
    ],
)
def test_completion(words, offered):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _wirefft "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    command = [
        "bash",
        "-c",
        script,
        "bash",
        harness.ROOT / "shell/completion.bash",
        harness.PROGRAM,
        *words,
    ]
    assert subprocess.check_output(command, text=True).split() == offered


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ("1", [".SS snapshot", ".SS join", r"\-\-slice K/N"]),
        ("5", [".SS detect", r"\fBtaps\fR (default \fB1\fR)"]),
    ],
)
def test_manual_pages(section, words):
    page = subprocess.check_output(
        [sys.executable, harness.ROOT / "shell/make_manual.py", harness.PROGRAM, section], text=True
    )
    assert all(word in page for word in words)


def test_the_c_example_finds_a_tone(wirefft, ring):
    example = harness.PROGRAM.parent / "reader/ring-example"
    if not example.exists():
        pytest.skip("the example is not beside the program")
    wirefft.write("in.cs16", wire.pack("ci16_le", wire.tone_codes(8192, 0.25)))
    wirefft.run("in.cs16", "--rate", "1M", "--average", 1, "-o", f"shm:{ring}")
    assert (
        subprocess.check_output([example, ring], text=True)
        == "row 0 (0 missed): 250000 Hz\nrow 1 (0 missed): 250000 Hz\n"
    )
