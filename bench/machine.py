"""The disk, the page cache and the processors beneath a measurement."""

import ctypes
import json
import mmap
import os
import platform
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path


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


def evict(directory: Path) -> None:
    """Takes the files below a directory out of the page cache. Mapped pages stay."""
    for parent, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError), Path(parent, name).open("rb") as file:
                os.fsync(file)
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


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


def proc_field(pid: int, file: str, name: str) -> int:
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name + ":"))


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
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    command = ["findmnt", "--noheadings", "--output=FSTYPE", "--target", str(directory)]
    file_system = subprocess.check_output(command, text=True).split()[-1]
    return (
        f"{len(os.sched_getaffinity(0))} cores ({next(models, platform.machine())}), "
        f"{memory:.0f} GiB, {platform.freedesktop_os_release()['PRETTY_NAME']}, "
        f"Linux {platform.release().partition('-')[0]}, {file_system}"
    )
