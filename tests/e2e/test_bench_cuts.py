"""`cutlog bench cuts`: that it works and adds up. Its speed is for the benchmarks to judge."""

import csv
import json
import os
import signal
from xml.etree import ElementTree

import pytest
from harness import PATIENCE, json_lines, run, wait_until


def bench(directory, options):
    directory.mkdir()
    arguments = ("bench", "cuts", "--json", "--seconds", 0.2, *options.split())
    points = json_lines(run(*arguments, env={**os.environ, "TMPDIR": str(directory)}).stdout)
    assert list(directory.iterdir()) == []
    return points


def check(point, shards):
    assert (point["shards"], point["error"]) == (shards, None)
    assert 0 < point["p50_us"] <= point["p99_us"]
    assert point["emulated_writes_per_s"] > 0


@pytest.mark.parametrize(
    ("options", "emulated"),
    [
        ("--shards 700", "aggregators"),
        ("--shards 1 --servers 1", "aggregators"),
        ("--shards 50 --servers 3 --depth 2 --fan-out 2 --writes 100", "aggregators"),
        ("--shards 5 --emulate servers --depth 0 --interval 2ms", "servers"),
        ("--shards 9 --emulate servers --depth 2 --fan-out 2 --interval 2ms", "servers"),
    ],
)
def test_each_setup_is_measured_and_cleaned_up(tmp_path, options, emulated):
    (point,) = bench(tmp_path / "scratch", options)
    check(point, int(options.split()[1]))
    assert point["emulated"] == emulated
    # The clock runs on until the last count is back, so this can only fall short.
    assert point["emulated_writes_per_s"] <= 1.1 * point["shards"] * point["writes"]


def test_a_sweep_gives_the_same_points_as_json_csv_and_a_plot(tmp_path):
    table, plot = tmp_path / "cuts.csv", tmp_path / "cuts.svg"
    options = f"--sweep shards=2,300 --writes 500 --baseline --csv {table} --svg {plot}"
    points = bench(tmp_path / "scratch", options)
    assert [point["system"] for point in points] == ["cutlog", "sequencer"] * 2
    rows = list(csv.DictReader(table.read_text().splitlines()))
    for point, row, shards in zip(points, rows, (2, 2, 300, 300), strict=True):
        check(point, shards)
        assert (row["system"], float(row["p99_us"])) == (point["system"], point["p99_us"])
    picture = ElementTree.parse(plot)
    assert len(picture.findall(".//{*}circle")) == 9 * 2
    assert "Emulated shards" in [text.text for text in picture.findall(".//{*}text")]


def test_generators_share_an_ordering_layer_and_can_come_back(site):
    site.run("bench", "cuts", "--shards", 40, "--init", site.data, "--url", site.url)
    for node in range(3):
        site.serve("--data", site.data / f"node-{node}")
    drive = ("bench", "cuts", "--url", site.url, "--json", "--seconds", 0.2)
    for generator in [site.spawn(*drive, "--part", f"{part}/2") for part in (1, 2)]:
        assert generator.wait(PATIENCE) == 0, generator.err.read_text()
        check(json.loads(generator.out.read_text()), 40)
    point = json.loads(site.run(*drive).stdout)
    check(point, 40)
    assert (point["fan_out"], point["depth"], point["cpu_cores"]) == (4, 1, None)


def test_a_real_cluster_is_not_driven(cluster):
    result = cluster.run("bench", "cuts", "--url", cluster.url, status=1)
    assert b"has real storage servers" in result.stderr
    assert cluster.append("t", b"first\n") == [1]


def test_setting_up_is_not_counted_as_cuts(tmp_path):
    (point,) = bench(tmp_path / "scratch", "--shards 3000 --interval 20ms --fan-out 1")
    assert point["cuts_per_s"] <= 2 * 1000 / 20


def test_a_run_that_loses_an_acceptor_says_so_and_gives_no_figures(site):
    site.run("bench", "cuts", "--shards", 40, "--init", site.data, "--url", site.url)
    nodes = [site.serve("--data", site.data / f"node-{node}") for node in range(3)]
    generator = site.spawn("bench", "cuts", "--url", site.url, "--json", "--seconds", 1000)
    wait_until(lambda: any(site.data.glob("node-*/paxos-*2.journal")))
    next(node for node in nodes if "leads" not in node.err.read_text()).kill()
    assert generator.wait(PATIENCE) == 1
    point = json.loads(generator.out.read_text())
    assert point["p50_us"] is None
    assert "a real node" in point["error"]


@pytest.mark.parametrize("interruption", [signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_cleans_up(site, interruption):
    site.data.mkdir()
    options = ("--shards", 10, "--seconds", 1000)
    process = site.spawn("bench", "cuts", *options, environment={"TMPDIR": str(site.data)})
    wait_until(lambda: any(site.data.glob("*/node-*/paxos-*2.journal")))
    process.send_signal(interruption)
    assert process.wait(PATIENCE) == 1
    assert list(site.data.iterdir()) == []
