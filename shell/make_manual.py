#!/usr/bin/python3
"""Prints wirefft(1) or wirefft.conf(5) as roff. usage: make_manual.py PROGRAM 1|5"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

PROGRAM, SECTION = Path(sys.argv[1]).resolve(), sys.argv[2]

COMMAND = """.SH NAME
wirefft \\- turn a digitiser's packets into spectra on a GPU
.SH SYNOPSIS
.B wirefft
.I COMMAND
.RI [ OPTION ]...
.SH DESCRIPTION
wirefft places samples by their packets' counters, transforms them on a GPU or the CPU, and writes
rows of spectra to files, a pipe or shared memory. It counts every packet that it drops.
.SH EXAMPLES
.nf
wirefft run capture.pcap \\-o out.npy
wirefft run udp://0.0.0.0:4991 \\-o out.fil
wirefft inspect unknown.pcap \\-\\-config
.fi
.SH "EXIT STATUS"
0 when done, 1 after a failure while running, and 2 for wrong usage or a wrong config.
.SH COMMANDS"""

CONFIG = """.SH NAME
wirefft.conf \\- settings of wirefft
.SH DESCRIPTION
The file is in libconfig syntax. The systemd units read
.IR /etc/wirefft/wirefft.conf ,
or for an instance
.IR /etc/wirefft/NAME.conf .
A quantity may have a unit, in double quotes.
.PP
.nf
input = { source = "udp://0.0.0.0:4991"; };
fft = { size = 8192; };
outputs = ( { path = "%Y%m%d.npy"; integration = "1 s"; } );
.fi
.SH KEYS"""


def ask(*words: str) -> list[str]:
    return subprocess.check_output([PROGRAM, *words], text=True).splitlines()


def roff(text: str) -> str:
    escaped = text.strip().replace("\\", "\\e").replace("-", "\\-")
    return "\\&" + re.sub(r"`([^`]*)`", r"\\fB\1\\fR", escaped)


def commands() -> Iterator[str]:
    for name in re.findall(r"(?m)^  (\w+)  ", "\n".join(ask("--help"))):
        usage, _, summary, _, *flags = ask(name, "--help")
        yield f".SS {name}\n.B {roff(usage.removeprefix('usage:'))}\n.PP\n{roff(summary)}"
        for flag in flags:
            ((words, meaning),) = re.findall(r"^  ((?:-\w, )?--\S+(?: [A-Z]\S*)?) +(.*)", flag)
            yield f".TP\n.B {roff(words)}\n{roff(meaning)}"


def keys() -> Iterator[str]:
    for line in ask("keys"):
        if line.startswith("###"):
            yield f".SS {line.split()[1]}"
        elif line.startswith("| `"):
            key, default, meaning = (cell.strip() for cell in line.strip("|").split("|", 2))
            yield f".TP\n{roff(f'{key} (default {default})' if default else key)}\n{roff(meaning)}"
        elif line and not line.startswith("|"):
            yield roff(line)


def main() -> None:
    is_command = SECTION == "1"
    print(f'.TH {"WIREFFT" if is_command else "WIREFFT.CONF"} {SECTION} "" "{ask("--version")[0]}"')
    print(COMMAND if is_command else CONFIG)
    print("\n".join(commands() if is_command else keys()))
    print('.SH "SEE ALSO"\n.BR', "wirefft.conf (5)," if is_command else "wirefft (1),")
    print(
        "the manual in\n.IR /usr/share/doc/wirefft ,\nand the examples in\n.IR /usr/share/wirefft ."
    )


if __name__ == "__main__":
    main()
