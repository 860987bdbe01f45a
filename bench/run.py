"""Measures cutlog, alone and beside its peers. The method: docs/performance.md, docs/peers.md."""

import argparse
import json
import shutil
import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Collection
from pathlib import Path

import alone
import extents
import extents_report
import scaling
from events import library, native, native_report
from partitions import trials, trials_report
from peers import compare, report, sustained, sustained_report
from peers.loads import LOADS
from suite import GB, Rounds, Setting, Suite

FREE_BYTES_NEEDED = 30e9
ROUNDS, OWN_ROUNDS = 3, 2

SUITES = {
    "peers": Suite(compare.measure, report.write),
    "cuts": Suite(scaling.cuts),
    "sweeps": Suite(scaling.sweeps),
    "shards": Suite(scaling.shards),
    "text": Suite(alone.text),
    "calls": Suite(alone.calls),
    "idle": Suite(alone.idle),
    "failover": Suite(alone.failover),
    "extents": Suite(extents.measure, extents_report.write),
    "soak": Suite(alone.soak, is_default=False),
    "sustained": Suite(
        sustained.measure, sustained_report.write, is_default=False, has_one_round=True
    ),
    "events": Suite(native.measure, native_report.write, is_default=False, has_one_round=True),
    "events-python": Suite(library.measure, library.write, is_default=False, has_one_round=True),
    "partitions": Suite(trials.measure, trials_report.write, is_default=False, has_one_round=True),
}


def some_of(choices: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in choices]:
            raise argparse.ArgumentTypeError(f"{unknown[0]} is not one of {', '.join(choices)}")
        return text.split(",")

    return parse


def at_least(lowest: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < lowest:
            raise argparse.ArgumentTypeError(f"must be at least {lowest}")
        return int(text)

    return number


def add_event_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for events, events-python and partitions")
    group.add_argument("--case-seconds", type=float, default=10, help="of each measurement")
    text = f"of partitions, some of: {', '.join(trials.PARTS)}"
    group.add_argument("--parts", type=some_of(trials.PARTS), default=list(trials.PARTS), help=text)
    for option, lowest, default, text in (
        ("--aggregates", max(native.WRITERS), 100_000, "of 100 events, for events"),
        ("--python-aggregates", 100, 10_000, "the same for events-python"),
        ("--trials", 1, 5, f"of {', '.join(trials.SHORT_PARTS)}"),
        ("--stored", 0, 500_000, "events before a failover or a change"),
        ("--tagged", 1_000_000, 10_000_000, "records for tagging and lookups"),
    ):
        text += f" (default: {default:,})"
        group.add_argument(option, type=at_least(lowest), default=default, help=text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev.sh bench", description=__doc__)
    defaults = [name for name, suite in SUITES.items() if suite.is_default]
    parser.add_argument(
        "suites",
        nargs="?",
        type=some_of(SUITES),
        default=defaults,
        help=f"some of {','.join(SUITES)} (default: {','.join(defaults)})",
    )
    for option, names in (("--systems", compare.SYSTEMS), ("--loads", LOADS)):
        text = f"for peers and sustained, some of: {', '.join(names)}"
        parser.add_argument(option, type=some_of(names), default=list(names), help=text)
    parser.add_argument("--jvm-warm-up", type=float, default=100, help="seconds, once, for Kafka")
    parser.add_argument("--seconds", type=float, default=300, help="of each sustained run")
    parser.add_argument("--retain-gb", type=float, default=4, help="that a sustained run keeps")
    parser.add_argument("--archive-gb", type=float, default=1, help="in each case of extents")
    add_event_options(parser)
    text = f"default: {ROUNDS}, but {OWN_ROUNDS} for events, events-python and partitions"
    parser.add_argument("--rounds", type=at_least(1), help=text)
    parser.add_argument("--directory", type=Path, default=Path("build"), help="on the disk to test")
    parser.add_argument("--output", type=Path, default=Path("build/bench"), help="for the results")
    parser.add_argument("--port", type=int, default=17700, help="the first of 100")
    args = parser.parse_args()
    if min(args.seconds, args.case_seconds, args.retain_gb, args.archive_gb) <= 0:
        parser.error("--seconds, --case-seconds, --retain-gb and --archive-gb must be above 0")
    if shutil.disk_usage(args.directory).free < FREE_BYTES_NEEDED:
        parser.error(f"{args.directory} needs {FREE_BYTES_NEEDED / 1e9:.0f} GB free")
    return args


def print_figures(rounds: Rounds) -> None:
    print(f"\n{'':56}{'median':>16}{'lowest':>16}{'highest':>16}")
    for name, values in rounds.items():
        print(f"{name:56}{statistics.median(values):16.2f}{min(values):16.2f}{max(values):16.2f}")


def run_round(setting: Setting, name: str, rounds: Rounds) -> None:
    for figure, value in SUITES[name].measure(setting):
        rounds.setdefault(figure, []).append(value)
    lines = (f"  {json.dumps(figure)}: {json.dumps(values)}" for figure, values in rounds.items())
    (setting.output / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main() -> None:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that servers are stopped.
    args.output.mkdir(parents=True, exist_ok=True)
    results: dict[str, Rounds] = {name: {} for name in args.suites}
    with tempfile.TemporaryDirectory(prefix="bench-", dir=args.directory) as directory:
        data = Path(directory).resolve()
        setting = Setting(
            data,
            args.port,
            args.output,
            args.systems,
            args.loads,
            args.jvm_warm_up,
            args.seconds,
            int(args.retain_gb * GB),
            int(args.archive_gb * GB),
            args.rounds or OWN_ROUNDS,
            args.case_seconds,
            args.aggregates,
            args.python_aggregates,
            args.parts,
            args.trials,
            args.stored,
            args.tagged,
        )
        with setting.lasting:
            is_once = all(SUITES[name].has_one_round for name in results)
            count = 1 if is_once else args.rounds or ROUNDS
            for number in range(count):
                start = time.monotonic()
                for name, rounds in results.items():
                    if number == 0 or not SUITES[name].has_one_round:
                        run_round(setting, name, rounds)
                print(f"round {number + 1} of {count}: {time.monotonic() - start:.0f} s")
        for name, rounds in results.items():
            if write := SUITES[name].report:
                write(setting, rounds)
            else:
                print_figures(rounds)


if __name__ == "__main__":
    main()
