"""mrec inside a guest, and the programs that the tests of life on a board give it to record."""

from collections import Counter
from pathlib import Path

from boards.harness import Guest, Job, build_program
from support.perf import samples

# Saving runs at low priority, and reads kallsyms: minutes, on a busy emulated board.
SAVING_TIMEOUT = 600.0


def program(arch: str, name: str) -> Path:
    return build_program(arch, f"tests/boards/programs/{name}.c")


def install(guest: Guest, *names: str) -> None:
    for name in names:
        guest.install(program(guest.board.arch, name))


def fresh_directory(guest: Guest, name: str) -> str:
    """A directory in the share that any user of the guest may write."""
    guest.check(f"rm -rf {name}; mkdir -m 777 {name}")
    return f"/host/{name}"


def on_host(guest: Guest, path: str) -> Path:
    if path.startswith("/host/"):
        return guest.share / path.removeprefix("/host/")
    return guest.fetch(path)


def symbols(path: Path, *arguments: str) -> Counter[str]:
    return Counter(sample.symbol for sample in samples(path, *arguments))


class Resident:
    """`mrec -c`, armed, with a socket and (unless the config has one) a directory of its own."""

    def __init__(self, guest: Guest, config: str, name: str = "mrec",
                 command: str = "mrec") -> None:
        self.guest = guest
        self.socket = f"/tmp/{name}.sock"
        if "directory" not in config:
            config = f"directory = {fresh_directory(guest, name)}\n{config}"
        guest.write(f"/tmp/{name}.conf", f"socket = {self.socket}\n{config}\n")
        guest.check(f"rm -f {self.socket}")
        self.job: Job = guest.start(f"{command} -c /tmp/{name}.conf")
        self.job.wait_for("mrec: ready")

    def ctl(self, verb: str) -> str:
        return self.guest.check(f"mrec ctl -s {self.socket} {verb}", SAVING_TIMEOUT)

    def saved(self, verb: str) -> Path:
        """Asks a verb that answers `ok PATH`."""
        ok, path = self.ctl(verb).splitlines()[-1].split()
        assert ok == "ok"
        return on_host(self.guest, path)
