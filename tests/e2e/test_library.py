import subprocess

from harness import BUILD


def test_the_public_api(site):
    site.dev("--shards", 2)
    assert "test(s) run" in site.run_program("tests/library_test")


def test_an_append_with_more_framing_than_a_frame_holds(site):
    site.dev("--nodes", 1)
    assert "test(s) run" in site.run_program("tests/large_append_test")


def test_the_example(cluster):
    assert cluster.run_program("hello") == "1 orders: two teas\n2 payments: paid 7.00\n"


def test_the_library_exports_only_its_api_and_needs_no_server_library():
    library = BUILD / "libcutlog.so"
    symbols = subprocess.check_output(
        ["nm", "-D", "--defined-only", "-j", library], text=True
    ).split()
    assert "cutlog_open" in symbols
    assert all(symbol.startswith("cutlog_") for symbol in symbols)
    needed = subprocess.check_output(["readelf", "-d", library], text=True)
    assert not any(name in needed for name in ("rocksdb", "stdc++"))
