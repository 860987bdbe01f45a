"""`cutlog events`, as a user or a script runs it."""

import json
import subprocess

from archive import MIB
from event_model import without_log_positions
from harness import PATIENCE

OF_17 = json.dumps({"items": [{"tags": ["order:17"]}]})
LINES = [
    b'{"type":"Placed","tags":["order:17","caf\xc3\xa9"],"data":"{\\"teas\\": 2.0}"}',
    b'{"type":"Scanned","tags":["order:18"],"data_base64":"/wAK"}',
    b'{"type":"Paid","tags":["order:17"],"data":"a\\u0000\\r\\nb"}',
    b'{"type":"Closed"}',
]
EVENTS = [
    {"tags": [], **({} if b"data" in line else {"data": ""}), **json.loads(line), "position": n + 1}
    for n, line in enumerate(LINES)
]


def append(site, store, *args, **options):
    return json.loads(site.run("events", "append", store, "--json", *args, **options).stdout)


def read(site, store, *args):
    return without_log_positions(site.answer("events", "read", store, *args))


def test_appending_and_reading(cluster):
    assert cluster.run("events", "head", "s").stdout == b"0\n"
    assert read(cluster, "s") == []
    assert append(cluster, "s", stdin=b"\n".join(LINES) + b"\n") == {"position": 4}
    assert read(cluster, "s") == EVENTS
    assert cluster.answer("events", "head", "s") == [{"head": 4}]
    plain = cluster.run("events", "read", "s", "--limit", 2).stdout
    assert plain == '1\tPlaced\torder:17,café\t{"teas": 2.0}\n'.encode() + (
        b"2\tScanned\torder:18\t\xff\0\n\n"
    )
    for positions, *args in [
        ([1, 3], "--query", OF_17),
        ([1, 2, 3, 4], "--query", "{}"),
        ([2, 3], "--type", "Paid", "--type", "Scanned"),
        ([1], "--tag", "order:17", "--tag", "café"),
        ([3], "--tag", "order:17", "--type", "Paid"),
        ([3, 2], "--backwards", "--from", 3, "--limit", 2),
        ([], "--limit", 0, "--follow"),
        ([4], "--from", 4, "--limit", 1, "--follow"),
    ]:
        assert [each["position"] for each in read(cluster, "s", *args)] == positions
    assert read(cluster, "s", "--stream", "order:17", "--from", 2) == [EVENTS[2] | {"version": 2}]

    file = cluster.directory / "input"
    file.write_bytes(b"from a file\r\n")
    append(cluster, "one", "--type", "T", "--tag", "a", "--tag", "b", "argument", stdin=b"unread")
    append(cluster, "one", "--type", "T", stdin=b"two\nlines\n")
    append(cluster, "one", "--type", "T", "--file", file)
    assert [(each["tags"], each["data"]) for each in read(cluster, "one")] == [
        (["a", "b"], "argument"),
        ([], "two\nlines\n"),
        ([], "from a file\r\n"),
    ]

    follower = cluster.spawn("events", "read", "s", "--follow", stdout=subprocess.PIPE)
    assert follower.stdout.readline().startswith(b"1\tPlaced")
    follower.stdout.close()
    follower.wait(PATIENCE)


def test_json_lines_as_people_save_them(cluster):
    mark = b"\xef\xbb\xbf"
    append(cluster, "clean", stdin=b"\n".join(LINES) + b"\n")
    for number, text in enumerate(
        [
            cluster.run("events", "read", "clean", "--json").stdout,
            b"\n".join(LINES),
            mark + b"\r\n".join(LINES) + b"\r\n",
            b"\n \n" + b"\r\n\r\n".join(LINES) + b"\n\n\t\n",
            b"".join(mark + line + b"\r" for line in LINES),
            "".join(json.dumps(json.loads(line), indent=2) for line in LINES).encode(),
        ]
    ):
        append(cluster, number, stdin=text)
        assert read(cluster, number) == EVENTS


def test_conditions_keys_upstreams_and_snapshots(cluster):
    def refusal(*args, status=3):
        return cluster.error_of("events", "append", "s", "--type", "No", "", *args, status=status)

    paid = ("--type", "Paid", "--tag", "order:17", "--tag", "a=b", "7.00")
    assert append(cluster, "s", *paid, "--fail-if", OF_17) == {"position": 1}
    assert "event 1 matches" in refusal("--fail-if", OF_17)
    assert append(cluster, "s", *paid, "--fail-if", OF_17, "--after", 1) == {"position": 2}
    assert "event 2 matches" in refusal("--fail-if", "{}", "--after", 1)
    assert "at version 2, not 1" in refusal("--expect", "a=b=1", "--expect", "order:17=2")
    keyed = (*paid, "--expect", "a=b=2", "--expect", "new=0", "--key", "k")
    assert append(cluster, "s", *keyed) == append(cluster, "s", *keyed) == {"position": 3}
    assert "key" in refusal("--key", "k", status=1)

    assert "no position" in cluster.error_of("events", "upstream", "s", "source")
    assert append(cluster, "s", "--upstream", "source=5") == {"position": 3}
    assert "at position 5 already" in refusal("--upstream", "source=5")
    assert append(cluster, "s", *paid, "--upstream", "source=6") == {"position": 4}
    assert cluster.run("events", "upstream", "s", "source").stdout == b"6\n"
    assert "at position 6 already" in refusal("--upstream", "source=6-9")
    assert append(cluster, "s", "--upstream", "source=7-9") == {"position": 4}

    assert "no snapshot" in cluster.error_of("events", "load", "s", "order:17")
    cluster.run("events", "save", "s", "order:17", 3, stdin=b"\xff\n")
    cluster.run("events", "save", "s", "order:17", 2, "older")
    assert "no event 5" in cluster.error_of("events", "save", "s", "order:17", 5, "ahead")
    assert cluster.run("events", "load", "s", "order:17").stdout == b"\xff\n"
    loaded = cluster.answer("events", "load", "s", "order:17")
    assert loaded == [{"position": 3, "data_base64": "/wo="}]
    assert {each["type"] for each in read(cluster, "s")} == {"Paid"}


def test_bad_input_is_named_and_stores_nothing(cluster):
    for complaint, line in [
        ("not valid JSON", b'{"type":"T"'),
        ("not valid JSON in UTF-8", '{"type":"T"}'.encode("utf-16")),
        ("an event is an object", b'[{"type":"T"}]'),
        ('unknown key "tag"', b'{"type":"T","tag":["a"]}'),
        ("duplicate", b'{"type":"T","type":"U"}'),
        ('needs a "type"', b'{"data":"x"}'),
        ("a type must be a string", b'{"type":1}'),
        ('"tags" must be an array', b'{"type":"T","tags":"a"}'),
        ("cannot have a NUL", b'{"type":"T","tags":["a\\u0000b"]}'),
        ("255", b'{"type":"%s"}' % (b"T" * 256)),
        ('"data" must be a string', b'{"type":"T","data":{"id":123456789012345678901234567890}}'),
        ("not both", b'{"type":"T","data":"","data_base64":""}'),
        ("padded base64", b'{"type":"T","data_base64":"YWJjZA"}'),
        ("padded base64", b'{"type":"T","data_base64":"Y-_j"}'),
    ]:
        error = cluster.error_of("events", "append", "s", stdin=LINES[0] + b"\r\n\r\n" + line)
        assert "line 3: " in error
        assert complaint in error

    for complaint, query in [
        ('unknown key "item"', '{"item":[{"tags":["a"]}]}'),
        ('unknown key "type"', '{"items":[{"type":["T"]}]}'),
        ("duplicate", '{"items":[{"tags":["a"],"tags":[]}]}'),
        ('"items" must be an array', '{"items":{"tags":["a"]}}'),
        ('"types" must be an array', '{"items":[{"types":"T"}]}'),
        ("a query is an object", "null"),
        ("not valid JSON", ""),
        ("not valid JSON", "{} {}"),
    ]:
        for command in (("read", "s", "--query"), ("append", "s", "--type", "T", "--fail-if")):
            assert complaint in cluster.error_of("events", *command, query, status=2)

    for complaint, *args in [
        ("give the store's name", "append"),
        ("needs --type", "append", "s", "data"),
        ("needs --type", "append", "s", "--tag", "a"),
        ("--after needs --fail-if", "append", "s", "--type", "T", "--after", 1),
        ("only once", "append", "s", "--type", "T", "--fail-if", OF_17, "--fail-if", "{}"),
        ("STREAM=VERSION", "append", "s", "--type", "T", "--expect", "a"),
        ("NAME=POSITION", "append", "s", "--upstream", "a=-1"),
        ("only one of", "read", "s", "--stream", "a", "--type", "T"),
        ("cannot go with", "read", "s", "--backwards", "--follow"),
    ]:
        assert complaint in cluster.error_of("events", *args, status=2)

    for complaint, stdin, *args in [
        ("needs an event", b"\n"),
        ("limit of 10000", b'{"type":"T"}\n' * 10001),
        ("limit of 4 MiB", b"x" * (4 * MIB + 1), "--type", "T"),
        ("cannot open", b"", "--file", cluster.directory / "missing"),
    ]:
        assert complaint in cluster.error_of("events", "append", "s", *args, stdin=stdin)
    assert read(cluster, "s") == []
