"""dmesg: the GPU driver's part of the kernel log."""

import argparse
import time

from vgpu.machine.machine import Machine
from vgpu.shell.vendors import VENDORS

_FOLLOW_SECONDS = 0.1


def main(machine: Machine, words: list[str]) -> int:
    parser = argparse.ArgumentParser("dmesg", description="The GPU driver's messages on this vgpu machine.")
    parser.add_argument("-T", "--ctime", action="store_true", help="show dates")
    parser.add_argument("-t", "--notime", action="store_true", help="show no times")
    parser.add_argument(
        "-l", "--level", metavar="LIST", help="only these levels: faults are err and warn, the rest info"
    )
    parser.add_argument("-w", "--follow", action="store_true", help="wait for new messages")
    parser.add_argument("-W", "--follow-new", action="store_true", help="show only new messages")
    parser.add_argument("-c", "--read-clear", action="store_true", help="show the messages, then clear them")
    parser.add_argument("-C", "--clear", action="store_true", help="clear the messages")
    for flags in (("-k", "--kernel"), ("-H", "--human"), ("-P", "--nopager")):
        parser.add_argument(*flags, action="store_true", help="changes nothing")
    options = parser.parse_args(words)
    levels = set((options.level or "info,warn,err").split(","))
    vendor = VENDORS[machine.profile.vendor]

    def show(moment: float, level: str, text: str) -> None:
        if level in levels and moment > machine.faults().log_cleared and not options.clear:
            stamp = time.ctime(moment) if options.ctime else f"{moment - machine.boot_time:12.6f}"
            print(text if options.notime else f"[{stamp}] {text}", flush=True)

    seen = 0
    if options.follow_new:
        seen = max((event.serial for event in machine.faults().events), default=0)
    else:
        for line in vendor.boot_lines(machine):
            show(machine.boot_time, "info", line)
    while True:
        for event in machine.faults().events:
            if event.serial > seen and event.text:
                show(event.time, "err" if event.xid else "warn", vendor.event_line(event))
                seen = event.serial
        if not options.follow and not options.follow_new:
            break
        time.sleep(_FOLLOW_SECONDS)
    if options.clear or options.read_clear:
        with machine.change_faults() as faults:
            faults.log_cleared = time.time()
    return 0
