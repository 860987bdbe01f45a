"""Bad input gets a clear error, and nothing that is stored is lost."""

import socket
import struct
import subprocess

import pytest
from harness import PATIENCE, error_of, run

MIB = 1 << 20
FRAME_MAGIC = 0x67F574C3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("frobnicate", 'unknown command "frobnicate"'),
        ("bench", "bench append"),
        ("read --since 1M", "--since takes"),
        ("append", "name the topic"),
        ("append t --nope", "unknown option --nope"),
        ("append t a b", 'unexpected argument "b"'),
        ("read --from", "--from needs a value"),
        ("read --from 0", "--from takes a whole number from 1"),
        ("read --limit -1", "--limit takes"),
        ("read --since 01/02/2030", "--since takes"),
        ("read --url nowhere", "not an address"),
        ("trim t", "--before is required"),
        ("dev --policy hope", "mask, finalize or replace"),
        ("bench append --size 5M", "over the limit"),
        ("bench append --follow", "--follow needs --rate"),
        ("bench append --rate 5 --in-flight 1", "does not go with"),
        ("bench cuts --shards 0", "--shards takes"),
        ("bench cuts --depth 0", "needs --emulate servers"),
        ("bench cuts --emulate servers", "would each have a connection"),
        ("bench cuts --sweep colour=1,2", "takes NAME=VALUE"),
        ("bench cuts --sweep interval=1ms,1h", "--interval takes"),
        ("bench cuts --interval 1s --seconds 3", "at least 10 intervals"),
        ("bench cuts --init d --url 127.0.0.1:1,127.0.0.1:2,127.0.0.1:1", "twice"),
        ("bench cuts --part 1/2", "with --url"),
        ("bench cuts --init d --url 127.0.0.1:7600", "has 3 real nodes"),
        ("bench failover --fault flood", "kill, freeze, add-shard or finalize-shard"),
        ("dev --extent-size 1K", "at least 64.0 KiB"),
        ("dev --extent-size 17G", "over the limit of 16.0 GiB"),
        ("dev --archive-delay 0s", "at least 1ms"),
        ("dev --repair-delay soon", "--repair-delay takes a duration"),
        ("serve --listen 0.0.0.0:7600", "not a loopback address"),
        ("read --hold", "--hold needs --consumer"),
        ("node", "node replace"),
        ("node eat", 'unknown command "node eat"'),
        ("node add", "give the new node's address"),
        ("node add 127.0.0.1:7603", "--data is required"),
        ("node add 0.0.0.0:7603 --data d", "not a loopback address"),
        ("node add 127.0.0.1:7603 --data d --roles storage,cook", 'not "cook"'),
        ("node remove", "give a node's number"),
        ("node drain two", 'not "two"'),
        ("shard add --servers 0,,1", "--servers takes"),
        ("shard finalize 0 1", 'unexpected argument "1"'),
        ("consumer seek c 0", "a position from 1"),
    ],
)
def test_wrong_usage(site, arguments, message):
    assert message in site.error_of(*arguments.split(), status=2)


def test_no_cluster_at_the_address(site):
    assert f"no cluster at {site.url}: Connection refused" in site.error_of("read")


def test_something_else_at_the_address(site):
    with socket.create_server(("127.0.0.1", site.port)) as server:
        reader = site.spawn("read", "--url", f"127.0.0.1:{site.port}")
        with server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            assert reader.wait(PATIENCE) == 1
    assert "not cutlog's protocol" in reader.err.read_text()


def test_a_port_in_use(site):
    with socket.create_server(("127.0.0.1", site.port + 1)):
        error = site.error_of("dev", "--data", site.data, "--port", site.port)
    assert f"cannot listen on 127.0.0.1:{site.port + 1}: Address already in use" in error
    site.dev()
    assert site.append("t", b"x") == [1]


def test_another_cluster_on_the_same_ports_is_not_taken_for_ours(cluster):
    assert "Address already in use" in cluster.error_of(
        "dev", "--data", cluster.directory / "other", "--port", cluster.port
    )


def test_a_directory_in_use_or_of_another_shape(cluster):
    cluster.append("t", b"kept\n")
    assert "in use by another" in cluster.error_of(
        "dev", "--data", cluster.data, "--port", cluster.port + 5
    )
    cluster.stop_dev()
    assert "--nodes 3" in cluster.error_of(
        "dev", "--data", cluster.data, "--nodes", 5, "--port", cluster.port
    )
    changed = cluster.directory / "changed.conf"
    changed.write_text((cluster.data / "cutlog.conf").read_text().replace("0, 1, 2", "2, 1, 0"))
    error = cluster.error_of("serve", "--config", changed, "--data", cluster.data / "node-0")
    assert "another configuration" in error
    assert "`cutlog node` and `cutlog shard`" in error
    assert "belongs to node 0, not node 1" in cluster.error_of(
        "serve", "--data", cluster.data / "node-0", "--node", 1
    )
    assert "not empty" in cluster.error_of(
        "dev", "--data", cluster.directory, "--port", cluster.port
    )
    cluster.dev()
    assert cluster.read() == b"kept\n"


def test_a_client_does_not_follow_its_ports_to_another_cluster(cluster):
    producer = cluster.spawn("append", "t", "--json", "--timeout", "2s", stdin=subprocess.PIPE)
    producer.stdin.write(b"one\n")
    producer.stdin.flush()
    follower = cluster.spawn("read", "--follow")
    cluster.await_output(producer, producer.out, "position")
    cluster.await_output(follower, follower.out, "one")
    cluster.stop_dev()
    cluster.data = cluster.directory / "second"
    cluster.dev()
    producer.stdin.write(b"two\n")
    producer.stdin.flush()
    assert producer.wait(PATIENCE) == 1
    assert "up to line 1 is stored" in producer.err.read_text()
    assert cluster.status()["tail"] == 0
    assert follower.wait(PATIENCE) == 1
    assert "belongs to cluster" in follower.err.read_text()


def test_oversized_records(cluster):
    longest = b"x" * (4 * MIB)
    error = cluster.error_of(
        "append", "t", stdin=b"before\n" + longest + b"\r\n" + longest + b"x\nafter\n"
    )
    assert "line 3 is over a record's limit of 4 MiB" in error
    assert "up to line 2 is stored" in error
    assert "4 MiB" in cluster.error_of("append", "t", "/dev/zero")
    assert "4 MiB" in cluster.error_of("append", "t", "--whole", stdin=longest + b"x")
    assert "255" in cluster.error_of("append", "t" * 256)
    assert "32" in cluster.error_of("append", "t", *["--tag=x"] * 33)
    assert "reserved" in cluster.error_of("append", "$own")
    assert "No such file" in cluster.error_of("append", "t", cluster.directory / "missing")
    assert cluster.read() == b"before\n" + longest + b"\n"


def test_output_that_cannot_be_written(cluster):
    cluster.append("t", b"x\n")
    with open("/dev/full", "wb") as full:
        for follow in ([], ["--follow"]):
            reader = cluster.spawn("read", *follow, stdout=full)
            assert reader.wait(PATIENCE) == 1
            assert "cannot write the output" in reader.err.read_text()


def test_append_stops_when_its_output_fails_and_says_what_is_stored(cluster):
    with open("/dev/full", "wb") as full:
        producer = cluster.spawn("append", "t", "--json", stdin=subprocess.PIPE, stdout=full)
    producer.stdin.write(b"one\n")
    producer.stdin.flush()
    assert producer.wait(PATIENCE) == 1
    assert "No space left on device. The input up to line 1 is stored" in producer.err.read_text()


def test_a_failed_init_can_be_tried_again_and_dev_leaves_the_file_alone(site):
    config = site.directory / "cutlog.conf"
    text = "".join(f'node {i} {{ address = "127.0.0.1:{site.port + i}" }}\n' for i in range(3))
    config.write_text(text.removesuffix("}\n") + 'data = "node-0/" }')
    assert "same directory" in error_of("init", "--config", config)
    config.write_text(text)
    run("init", "--config", config)
    assert "not written by" in error_of("dev", "--data", site.directory, "--port", site.port)
    assert config.read_text() == text


def test_malformed_and_oversized_frames(cluster):
    cluster.append("t", b"kept\n")
    pids = [node["pid"] for node in cluster.status()["nodes"]]
    for frame, message in [
        (b"GET / HTTP/1.1\r\n\r\n", b"not cutlog's protocol"),
        (struct.pack("<4I", FRAME_MAGIC, 8, 1 << 31, 0), b"over the limit"),
        (struct.pack("<4I", FRAME_MAGIC, 8, 0, 0) + b"garbage!", b"damaged"),
    ]:
        with socket.create_connection(("127.0.0.1", cluster.port), PATIENCE) as connection:
            connection.sendall(frame)
            assert message in connection.makefile("rb").read()
    assert [node["pid"] for node in cluster.status()["nodes"]] == pids
    assert cluster.read() == b"kept\n"


NODE = 'node 0 { address = "127.0.0.1:7600" }\n'
THREE_IN_TWO_DOMAINS = "policy = replace\n" + "".join(
    f'node {i} {{ address = "127.0.0.1:760{i}" domain = {domain} }}\n'
    for i, domain in enumerate("aab")
)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("# one\n# two\ncolour = red\n" + NODE, 3, "colour"),
        ("// one\n/* two\n three */\ncolour = red\n" + NODE, 4, "colour"),
        (NODE + "policy = hope # why\n", 2, "mask, finalize or replace"),
        ("\nfailures = 1\n" + NODE, 2, "needs 3 ordering"),
        ('node 0 {\n address = "0.0.0.0:7600"\n}\n', 2, "loopback"),
        ('node 0 {\n address = "127.0.0.1:7600"\n roles = {cook}\n}\n', 3, "cook"),
        (NODE + NODE.replace("node 0", "node 1"), 2, "same address"),
        (NODE + NODE.replace("node 0", "node 2"), 2, "expected node 1"),
        (NODE + "shard 0 {\n servers = {4}\n}\n", 3, "no node 4"),
        (NODE + "shard 0 { servers = {0} aggregator = 0 }\n", 2, "aggregator role"),
        (NODE.replace("}", "roles = {storage, ordering, aggregator} parent = 0 }"), 1, "loop"),
        ("", 1, "no node"),
        (NODE + "/* unclosed\nfailures = 0\n", 2, "never closed"),
        ("\n" + NODE.replace("}", ""), 2, "never closed"),
        ("failures = 0\rfailures = 0\r" + NODE, 2, "set twice"),
        (NODE.replace("}", "roles = {} }"), 1, "at least one role"),
        (NODE.replace(":7600", ""), 1, "is not an address"),
        (NODE.replace("}", 'domain = "" }'), 1, "domain"),
        (NODE + "repair_delay = 10\n", 2, "repair_delay is a duration"),
        (NODE + "scrub_period = 0s\n", 2, "scrub_period is a duration"),
        (NODE + "repair_rate = fast\n", 2, "repair_rate is in bytes a second"),
        (NODE + "scrub_rate = 0\n", 2, "scrub_rate is in bytes a second"),
        (THREE_IN_TWO_DOMAINS + "shard 0 { servers = {0, 1} }\n", 5, "share a fault domain"),
    ],
)
def test_configuration_errors_name_the_line(tmp_path, text, line, message):
    config = tmp_path / "cutlog.conf"
    config.write_text(text)
    error = error_of("init", "--config", config)
    assert f"{config}:{line}: " in error
    assert message in error
    assert list(tmp_path.iterdir()) == [config]


def test_a_configuration_saved_on_windows(tmp_path):
    config = tmp_path / "cutlog.conf"
    config.write_bytes(
        b"\xef\xbb\xbf# mine\r\nPolicy = MASK\r\n\r\n"
        b'Node 0 {\r\n\taddress = 127.0.0.1:7600\r\n\tdata = "a#b"\r\n}'
    )
    assert run("init", "--config", config).stdout == f"node 0: {tmp_path.resolve()}/a#b\n".encode()
