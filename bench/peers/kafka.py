"""Apache Kafka: its brokers and its tuning. Syncing is a topic's setting, so one cluster serves."""

import base64
import dataclasses
import functools
import itertools
import shutil
import signal
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from suite import Setting

from peers.driver import Driver, Job, Tuning, driving
from peers.install import DRIVERS, PEERS, run, tool
from peers.loads import Load
from peers.servers import HOST, NODES, client_port, cluster_port, three_servers
from peers.system import Flow, Product, Result, System

POM = DRIVERS / "java/pom.xml"
VERSION = ElementTree.parse(POM).findtext("dependencies/dependency/version")
JARS = PEERS / f"kafka-{VERSION}"
CLASSES = PEERS / "classes"
DEFAULT = System("kafka", "Kafka", "written on 3 of 3, not synced", syncs=False)
SYNCING = System("kafka-sync", "Kafka, syncing", "synced on 3 of 3", syncs=True)

MIB = 1 << 20
HOUR_MS = 3_600_000
JVM = ["-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages"]

BROKER: dict[str, object] = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "min.insync.replicas": 2,
    "auto.create.topics.enable": "false",
    "message.max.bytes": 16 * MIB,
    "replica.fetch.max.bytes": 16 * MIB,
    "replica.fetch.response.max.bytes": 32 * MIB,
    # Linux sizes socket buffers better than Kafka's fixed defaults do.
    "socket.send.buffer.bytes": -1,
    "socket.receive.buffer.bytes": -1,
    "replica.socket.receive.buffer.bytes": -1,
    "socket.listen.backlog.size": 1024,
    "log.segment.delete.delay.ms": 500,  # Also the period of a timer, which would spin at 0.
    # The brokers are frozen while other systems run, and must not take that for a failure.
    "broker.session.timeout.ms": HOUR_MS,
    "controller.quorum.fetch.timeout.ms": HOUR_MS,
    "log.retention.check.interval.ms": 1000,
    "log.initial.task.delay.ms": 0,
    "log.cleaner.dedupe.buffer.size": 2 * MIB,
}

CLIENT: Job = {
    "partitions": 1,
    "producer.acks": "all",
    "producer.enable.idempotence": "false",
    "producer.linger.ms": 0,
    "producer.max.request.size": 16 * MIB,
    "producer.send.buffer.bytes": -1,
    "consumer.receive.buffer.bytes": -1,
    "consumer.max.poll.records": 10_000,
    "consumer.fetch.max.wait.ms": 100,
}
ONE_REQUEST = {"producer.max.in.flight.requests.per.connection": 1}
PARTITIONS = 3
BULK = {"partitions": PARTITIONS, "producer.batch.size": MIB, "producer.linger.ms": 5}
TUNING: Tuning = {
    "append-128": BULK | {"clients": 2, "memory_gib": 5},
    "append-4k": BULK | {"producer.batch.size": 2 * MIB, "memory_gib": 10},
    "read-128": BULK,
    "read-4k": BULK,
    "steady": {"producer.batch.size": 64 << 10, "producer.linger.ms": 1, **ONE_REQUEST},
    "single": {},
    # A broker takes a connection's requests in turn, so several small ones wait for several syncs.
    "shared": {"producer.batch.size": 256 << 10, **ONE_REQUEST},
    "separate": {"producer.batch.size": 256},
}


def java() -> list[object]:
    program = tool("java", "at version 17 or later for Kafka")
    logger = "-Dorg.slf4j.simpleLogger"
    # The admin client logs as errors what the driver expects, and retries.
    quiet = [f"{logger}.defaultLogLevel=error", f"{logger}.log.org.apache.kafka.clients.admin=off"]
    return [program, *quiet, "-cp", f"{JARS}/*:{CLASSES}"]


def install() -> str:
    if not JARS.exists():
        partial = PEERS / "kafka-partial"
        shutil.rmtree(partial, ignore_errors=True)
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        run(tool("mvn", "to fetch Kafka"), "-B", "-f", POM, goal, f"-DoutputDirectory={partial}")
        partial.rename(JARS)
    sources = sorted(POM.parent.glob("*.java"))
    compiled = CLASSES / "Driver.class"
    if not compiled.exists() or any(s.stat().st_mtime > compiled.stat().st_mtime for s in sources):
        run(tool("javac", "for Kafka"), "-proc:none", "-cp", f"{JARS}/*", "-d", CLASSES, *sources)
    return f"Kafka {VERSION} with its Java client, on {run(*java(), '--version').splitlines()[0]}"


@contextmanager
def start(setting: Setting) -> Iterator[Driver]:
    cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
    voters = [f"{HOST}:{cluster_port(setting, node)}" for node in NODES]

    def command(node: int, home: Path) -> list[object]:
        clients = f"PLAINTEXT://{HOST}:{client_port(setting, node)}"
        config = BROKER | {
            "node.id": node,
            "log.dirs": home / "data",
            "listeners": f"{clients},CONTROLLER://{voters[node]}",
            "controller.quorum.voters": ",".join(f"{other}@{voters[other]}" for other in NODES),
        }
        path = home / "server.properties"
        path.write_text("".join(f"{key}={value}\n" for key, value in config.items()))
        storage_tool = [*java(), "-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool"]
        run(*storage_tool, "format", f"--cluster-id={cluster_id}", f"--config={path}")
        return [*java(), *JVM, "kafka.Kafka", path]

    with (
        three_servers(setting, command) as servers,
        driving(servers, [*java(), *JVM, "Driver"]) as driver,
    ):
        yield driver


def await_deletion(data: Path) -> None:
    """Brokers delete a topic's files after they have answered."""
    deadline = time.monotonic() + 60
    while any(data.glob("*/data/log[0-9]*")):
        if time.monotonic() > deadline:
            raise RuntimeError("Kafka kept the files of a deleted topic")
        time.sleep(0.05)


def tuning_for(system: System, extra: Job) -> Tuning:
    durability = {"topic.flush.messages": 1} if system.syncs else {}
    return {name: {**CLIENT, **job, **durability, **extra} for name, job in TUNING.items()}


def run_load(driver: Driver, system: System, load: Load, extra: Job) -> list[tuple[str, Result]]:
    results = list(driver.measure(load, tuning_for(system, extra)))
    await_deletion(driver.servers.data)
    return results


def warm_up(driver: Driver, seconds: float, systems: list[System], loads: list[Load]) -> None:
    print(f"Warming Kafka's JVMs for {seconds:.0f} s", flush=True)
    deadline = time.monotonic() + seconds
    for system, load in itertools.cycle(itertools.product(systems, loads)):
        if time.monotonic() >= deadline:
            return
        run_load(driver, system, load, {"memory_gib": 0.1})


@functools.cache
def lasting_cluster(setting: Setting) -> Driver:
    """On ports and in a directory of its own, since other systems run during its life."""
    own = dataclasses.replace(
        setting, directory=setting.directory / "kafka", port=setting.port + 20
    )
    return setting.lasting.enter_context(start(own))


@contextmanager
def thawed(setting: Setting, systems: list[System], loads: list[Load]) -> Iterator[Driver]:
    """The JVMs take minutes to compile their hot code, so they last from round to round, frozen."""
    driver = lasting_cluster(setting)
    driver.signal_all(signal.SIGCONT)
    if driver.logs == 0:
        warm_up(driver, setting.jvm_warm_up, systems, loads)
    yield driver
    driver.signal_all(signal.SIGSTOP)


def measure(
    setting: Setting, systems: list[System], loads: list[Load]
) -> Iterator[tuple[System, str, Result]]:
    with thawed(setting, systems, loads) as driver:
        for load, system in itertools.product(loads, systems):
            for name, result in run_load(driver, system, load, {}):
                yield system, name, result


@contextmanager
def sustain(setting: Setting, system: System, load: Load) -> Iterator[Flow]:
    share = setting.retained // PARTITIONS
    # Only whole segments are deleted, so the default of 1 GiB would keep far more than is asked.
    retention = {"topic.retention.bytes": share, "topic.segment.bytes": 256 * MIB}
    tuning = tuning_for(system, retention)[load.name]
    with thawed(setting, [system], [load]) as driver:
        with driver.sustain(load, tuning, setting.seconds, setting.retained) as flow:
            yield flow
        await_deletion(driver.servers.data)


PRODUCT = Product([DEFAULT, SYNCING], install, measure, sustain)
