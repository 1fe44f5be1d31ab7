"""Hosts made of Linux namespaces, on a switch of their own that leads nowhere else.

Each has its own address, name, processes and disk. Making them needs root.
"""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

SUBNET = "192.0.2"  # reserved for documentation
MTU = 9000


class Namespaces:
    """They last until `close` or the end of this process, and take their processes with them."""

    def __init__(self) -> None:
        words = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc"]
        self._holder = psutil.Popen(
            [*words, "sh", "-c", "ip link set lo up && echo up && cat; exit"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if (said := self._holder.stdout.readline()) != "up\n":
            raise PermissionError(said)
        (first,) = self._holder.children()
        self.pid = first.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--net", "--uts", "--pid", "--mount"]

    def shell(self, script: str) -> None:
        subprocess.run([*self.enter, "sh", "-ec", script], check=True)

    def close(self) -> None:
        self._holder.stdin.close()
        self._holder.wait()


class Host(Namespaces):
    def __init__(self, name: str, number: int, root: Path) -> None:
        super().__init__()
        self.name, self.address, self.disk = name, f"{SUBNET}.{number}", root / "disk"
        self.shell(
            f"hostname {name}; mount -t tmpfs disk {self.disk}; "
            f"mount --bind {root}/hosts /etc/hosts; mount --bind {root}/dns /etc/resolv.conf"
        )

    def path(self, name: str) -> Path:
        """A file on its disk, as this process reaches it."""
        return Path(f"/proc/{self.pid}/root{self.disk}", name)

    def processes(self) -> list[psutil.Process]:
        ours, found = Path(f"/proc/{self.pid}/ns/net").readlink(), []
        for process in psutil.process_iter(["cmdline"]):
            with suppress(OSError):
                if Path(f"/proc/{process.pid}/ns/net").readlink() == ours:
                    found.append(process)
        return found


class Network:
    def __init__(self, root: Path, names: list[str], is_delayed: bool = False) -> None:
        """`root` is a folder that all hosts share, but for `disk` in it."""
        (root / "disk").mkdir()
        (root / "dns").touch()
        numbered = list(enumerate(names, 1))
        lines = ["127.0.0.1 localhost", *(f"{SUBNET}.{n} {name}" for n, name in numbered)]
        (root / "hosts").write_text("\n".join(lines) + "\n")
        self._switch = Namespaces()
        self._in_switch = ["nsenter", f"--target={self._switch.pid}", "--net"]
        self.hosts = {name: Host(name, number, root) for number, name in numbered}
        self._ip("link add name switch up type bridge")
        self._relay = self._start_relay(names) if is_delayed else None
        for name, host in self.hosts.items():
            if not is_delayed:
                self._ip(f"link add name to-{name} type veth peer name in-{name}")
            self._ip(f"link set in-{name} netns {host.pid}")
            self._ip(f"link set to-{name} mtu {MTU} master switch up")
            host.shell(
                f"ip address add {host.address}/24 dev in-{name}; "
                f"ip link set in-{name} mtu {MTU} up"
            )

    def cut(self, name: str) -> None:
        """Drop a host's packets in silence: its own link stays up."""
        self._ip(f"link set to-{name} nomaster")

    def mend(self, name: str) -> None:
        self._ip(f"link set to-{name} master switch")

    def delay(self, seconds: float) -> None:
        """Set the time that a packet takes from one host to another."""
        print(seconds, file=self._relay.stdin, flush=True)

    def close(self) -> None:
        for namespaces in (*self.hosts.values(), self._switch):
            namespaces.close()
        if self._relay:
            self._relay.communicate()

    def _ip(self, command: str) -> None:
        subprocess.run([*self._in_switch, "ip", *command.split()], check=True)

    def _start_relay(self, names: list[str]) -> subprocess.Popen:
        program = [sys.executable, "-S", Path(__file__).with_name("delay_line.py"), *names]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        relay = subprocess.Popen([*self._in_switch, *program], **pipes)
        relay.stdout.readline()
        return relay
