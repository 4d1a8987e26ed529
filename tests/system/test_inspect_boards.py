"""wirefft inspect on random boards, judged by the spectrum that its config gives."""

import os
import subprocess

import numpy as np
import pytest

import oracle
from boards import Board

SEEDS = int(os.environ.get("WIREFFT_BOARDS", "100"))
FIRST_SEED = int(os.environ.get("WIREFFT_FIRST_SEED", "0"))
LOST = [77]


def find_fault(wirefft, board):
    """Returns None if the spectrum is right, and otherwise the key that a question should name,
    or "refused"."""
    wirefft.write("in.pcap", board.capture(LOST))
    command = wirefft.command("inspect", ["in.pcap", "--config"], None)
    result = subprocess.run(command, cwd=wirefft.folder, text=True, capture_output=True)
    wirefft.config = result.stdout
    if result.returncode:
        assert "set input.sample_rate" in result.stderr
        return "refused"
    flags = ["-o", "out.npy", "--force", "--fft", 256, "--average", 10**6]
    wirefft.run("-c", wirefft.write("found.conf", wirefft.config), *flags)
    rows, about = wirefft.rows(), wirefft.sidecar()
    if about["format"][0] != board.name[0]:
        has_header = about["config"]["input"]["header"]["bytes"] == len(board.header(0, 0))
        return "format" if has_header else "header"
    if len(about["signals"]) != len(board.signals):
        return "interleave"
    missing = oracle.lost_mask(board.count, board.samples, LOST)
    for signal in range(len(board.signals)):
        power, frames = oracle.rows(board.values(signal), 256, 10**6, missing=missing)
        if frames[0] != rows["frames"][0, signal]:
            return "header"
        if not np.allclose(rows["power"][0, signal], power[0], rtol=0.02, atol=0):
            return "format"
    return None if about["sample_rate_hz"] == pytest.approx(board.rate, rel=1e-3) else "sample_rate"


@pytest.mark.long
def test_nearly_every_board_is_right_and_none_is_wrong_without_a_question(wirefft):
    wrong = []
    for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
        board = Board(seed)
        if key := find_fault(wirefft, board):
            wrong.append(seed)
            questions = [line for line in wirefft.config.splitlines() if "?" in line]
            is_told = key == "refused" or any(key in line for line in questions)
            assert is_told, (seed, key, board, wirefft.config)
    print(f"{len(wrong)} of {SEEDS} are wrong: {wrong}")
    assert len(wrong) <= 0.05 * SEEDS, wrong
