"""Links with a delay, which need no netem in the kernel: `delay_line.py HOST...`.

Each link is two TAP devices. Frames from `in-HOST` come out of `to-HOST` after the seconds last
read from standard input, and frames the other way at once. So TCP sees the delay too.
"""

import fcntl
import os
import select
import struct
import sys
import time
from collections import deque
from contextlib import suppress

TUNSETIFF, TAP_WITHOUT_HEADER = 0x400454CA, 0x1002


def tap(name: str) -> int:
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), TAP_WITHOUT_HEADER))
    return device


def send(device: int, frame: bytes) -> None:
    with suppress(OSError):  # it is not up yet
        os.write(device, frame)


def main(names: list[str]) -> None:
    outward = {tap(f"in-{name}"): tap(f"to-{name}") for name in names}
    inward = {port: host for host, port in outward.items()}
    print("up", flush=True)
    delay_s, held = 0.0, deque()
    while True:
        wait_s = max(0, held[0][0] - time.monotonic()) if held else None
        for device in select.select([0, *outward, *inward], [], [], wait_s)[0]:
            try:
                data = os.read(device, 65536)
            except OSError:  # its host is gone
                return
            if device in inward:
                send(inward[device], data)
            elif device in outward:
                held.append((time.monotonic() + delay_s, outward[device], data))
            elif data:
                delay_s = float(data.split()[-1])
            else:
                return
        while held and held[0][0] <= time.monotonic():
            send(*held.popleft()[1:])


if __name__ == "__main__":
    main(sys.argv[1:])
