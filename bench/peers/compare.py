"""One round of the comparison: each system in turn, under each load."""

import functools

from suite import Figures, Setting

from peers import cutlog, etcd, kafka, nats, valkey
from peers.loads import LOADS

PRODUCTS = [cutlog.PRODUCT, kafka.PRODUCT, nats.PRODUCT, valkey.PRODUCT, etcd.PRODUCT]
SYSTEMS = {system.name: system for product in PRODUCTS for system in product.systems}


def figure_name(system: str, load: str, quantity: str) -> str:
    return f"{system}/{load}/{quantity}"


@functools.cache
def install(*systems: str) -> list[str]:
    """Returns the versions."""
    print(f"Installing what is missing for {', '.join(systems)}", flush=True)
    return [p.install() for p in PRODUCTS if any(system.name in systems for system in p.systems)]


def measure(setting: Setting) -> Figures:
    install(*setting.systems)
    loads = [load for load in LOADS.values() if load.name in setting.loads]
    for product in PRODUCTS:
        systems = [system for system in product.systems if system.name in setting.systems]
        if not systems:
            continue
        for system, load, result in product.measure(setting, systems, loads):
            figures = (f"{quantity} {value:,.0f}" for quantity, value in sorted(result.items()))
            print(f"{system.name:11}{load:18}{', '.join(figures)}", flush=True)
            for quantity, value in result.items():
                yield figure_name(system.name, load, quantity), value
