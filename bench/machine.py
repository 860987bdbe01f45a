"""The disk, the page cache and the processors beneath a measurement."""

import ctypes
import json
import mmap
import os
import platform
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

# Several seconds of the fastest writing, since servers take a moment to stop.
SPARE_DISK_BYTES, SPARE_MEMORY_BYTES = 8e9, 2e9
GUARD_SECONDS = 0.2


def disk_rate(directory: Path) -> float:
    """The better of one and three writers, over written files: the highest bar that fio sets."""
    rates = []
    for writers in (1, 3):
        options = "--rw=write --bs=1M --size=1G --direct=1 --fdatasync=1 --overwrite=1 --unlink=1"
        options += f" --time_based --runtime=2 --numjobs={writers} --group_reporting"
        command = ["fio", "--name=disk", "--output-format=json", *options.split()]
        report = json.loads(subprocess.check_output(command, cwd=directory))
        rates.append(float(report["jobs"][0]["write"]["bw_bytes"]))
        os.sync()
    return max(rates)


def files_below(directory: Path) -> Iterator[Path]:
    """Any may be gone by the time that it is used."""
    return (Path(parent, name) for parent, _, names in os.walk(directory) for name in names)


def evict(directory: Path) -> None:
    """Takes the files below a directory out of the page cache. Mapped pages stay."""
    for path in files_below(directory):
        with suppress(FileNotFoundError), path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def disk_use(directory: Path) -> int:
    """Counts the blocks that are allocated, as du does."""
    total = 0
    for path in files_below(directory):
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


def shortage(directory: Path) -> str | None:
    if shutil.disk_usage(directory).free < SPARE_DISK_BYTES:
        return "disk"
    available = numbered_field(Path("/proc/meminfo"), "MemAvailable") * 1024
    return "memory" if available < SPARE_MEMORY_BYTES else None


@contextmanager
def guarded(directory: Path) -> Iterator[None]:
    """Interrupts the main thread, which then stops its servers, before disk or memory runs out."""
    is_over = threading.Event()
    main = threading.get_ident()

    def watch() -> None:
        while not is_over.wait(GUARD_SECONDS):
            if lacking := shortage(directory):
                print(f"Stopping: the {lacking} is nearly full.", file=sys.stderr)
                signal.pthread_kill(main, signal.SIGTERM)
                return

    threading.Thread(target=watch).start()
    try:
        yield
    finally:
        is_over.set()


def warm_memory(size: int) -> None:
    """Touches free memory and frees it again, so that the next to allocate it finds it backed.

    A hypervisor may take free pages away within seconds. Faulting them back is many times slower
    than writing to the page cache, and would be charged to whichever system uses that cache.
    """
    size = min(size, os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE // 2)
    threads = len(os.sched_getaffinity(0))
    part = size // threads
    with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) as memory, ThreadPoolExecutor(threads) as pool:
        memory.madvise(mmap.MADV_HUGEPAGE)
        # A view keeps the memory mapped for its thread, even if this one is interrupted.
        for start in range(0, threads * part, part):
            pool.submit(ctypes.memset, (ctypes.c_char * part).from_buffer(memory, start), 0, part)


def numbered_field(path: Path, name: str) -> int:
    lines = path.read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name + ":"))


def proc_field(pid: int, file: str, name: str) -> int:
    return numbered_field(Path(f"/proc/{pid}/{file}"), name)


def bytes_fetched(pids: list[int]) -> int:
    """From the disk, and not from the page cache."""
    return sum(proc_field(pid, "io", "read_bytes") for pid in pids)


def families(pids: list[int]) -> Iterator[int]:
    """They and their children. Any child may be gone by the time that it is used."""
    yield from pids
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat_fields(int(path.parent.name))[1]) in pids:
                yield int(path.parent.name)


def stat_fields(pid: int) -> list[str]:
    """From the third, the state."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def family_cpu_seconds(pids: list[int]) -> float:
    """Includes the children that have ended."""
    ticks = 0
    for pid in families(pids):
        with suppress(OSError):
            ticks += sum(map(int, stat_fields(pid)[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def family_memory(pids: list[int]) -> int:
    """Resident, and neither shared memory nor files."""
    total = 0
    for pid in families(pids):
        with suppress(OSError, StopIteration):
            total += proc_field(pid, "smaps_rollup", "Pss_Anon") * 1024
    return total


def memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def await_true(
    what: str, is_so: Callable[[], bool], seconds: float = 60, period: float = 0.05
) -> None:
    deadline = time.monotonic() + seconds
    while not is_so():
        if time.monotonic() > deadline:
            raise RuntimeError(f"waited {seconds} s in vain for {what}")
        time.sleep(period)


class Steal:
    """The share of processor time that the hypervisor has withheld since this was made."""

    def __init__(self) -> None:
        self.start = self.ticks()

    @staticmethod
    def ticks() -> list[int]:
        """From user time to steal. The guest times that follow are counted in those."""
        return [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]

    def percent(self) -> float:
        spent = [now - then for now, then in zip(self.ticks(), self.start, strict=True)]
        return 100 * spent[-1] / max(sum(spent), 1)


def describe(directory: Path) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    memory = memory_bytes() / 2**30
    command = ["findmnt", "--noheadings", "--output=FSTYPE", "--target", str(directory)]
    file_system = subprocess.check_output(command, text=True).split()[-1]
    return (
        f"{len(os.sched_getaffinity(0))} cores ({next(models, platform.machine())}), "
        f"{memory:.0f} GiB, {platform.freedesktop_os_release()['PRETTY_NAME']}, "
        f"Linux {platform.release().partition('-')[0]}, {file_system}"
    )
