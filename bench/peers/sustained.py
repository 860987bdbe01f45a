"""The sustained case: minutes of flat-out appends, with retention deleting behind them."""

import dataclasses
import json
import time
from dataclasses import dataclass
from pathlib import Path

import machine
from suite import GB, MB, Figures, Setting

from peers.compare import PRODUCTS, figure_name, install
from peers.loads import LOADS, Load
from peers.system import Flow, Result, System

FLAT_OUT = [LOADS["append-128"], LOADS["append-4k"]]
SAMPLE_SECONDS = 1
SAMPLES_A_LINE = 15


@dataclass
class Run:
    """Kept in a file, so that one report can cover systems that were run at different times."""

    system: str
    size: int
    retained: float
    started: str
    steal_percent: float
    samples: list[Result]  # Each has `seconds`, `disk` and what the Flow's `progress` gives.

    @property
    def seconds(self) -> float:
        return self.samples[-1]["seconds"]

    def bytes_per_s(self, start: float, end: float) -> float:
        first, last = (
            min(self.samples, key=lambda sample: abs(sample["seconds"] - at)) for at in (start, end)
        )
        seconds = last["seconds"] - first["seconds"]
        return (last["records"] - first["records"]) * self.size / seconds if seconds else 0


def run_path(setting: Setting, system: System, load: Load) -> Path:
    return setting.output / f"sustained-{system.name}-{load.size}.json"


def watch(flow: Flow, load: Load, seconds: float) -> list[Result]:
    start = time.monotonic()
    samples: list[Result] = []
    while not samples or samples[-1]["seconds"] < seconds:
        sample = flow.progress() | {"seconds": time.monotonic() - start}
        samples.append(sample | {"disk": machine.disk_use(flow.data)})
        if len(samples) % SAMPLES_A_LINE == 0:
            appended, disk = sample["records"] * load.size / GB, samples[-1]["disk"] / GB
            line = f"{sample['seconds']:5.0f} s: {appended:.1f} GB appended, {disk:.1f} on disk"
            print(line, flush=True)
        if sample["seconds"] < seconds:
            time.sleep(SAMPLE_SECONDS - (time.monotonic() - start) % SAMPLE_SECONDS)
    return samples


def measure(setting: Setting) -> Figures:
    chosen = [
        (load, product, system)
        for load in FLAT_OUT
        for product in PRODUCTS
        for system in product.systems
        if load.name in setting.loads and system.name in setting.systems and system.syncs
    ]
    install(*dict.fromkeys(system.name for _, _, system in chosen))
    for load, product, system in chosen:
        print(f"{system.title}, {load.size} B, for {setting.seconds:.0f} s", flush=True)
        with machine.guarded(setting.directory), product.sustain(setting, system, load) as flow:
            started, steal = time.strftime("%Y-%m-%d %H:%M"), machine.Steal()
            samples = watch(flow, load, setting.seconds)
            run = Run(system.name, load.size, flow.retained, started, steal.percent(), samples)
        run_path(setting, system, load).write_text(json.dumps(dataclasses.asdict(run)))
        yield figure_name(system.name, load.name, "mb_per_s"), run.bytes_per_s(0, run.seconds) / MB
