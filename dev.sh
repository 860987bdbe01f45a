#!/usr/bin/env bash
# Everything from a fresh clone. Run it with no arguments for the commands.
set -euo pipefail
cd "$(dirname "$0")"

BUILD_PACKAGES=(
    build-essential meson ninja-build pkg-config flatbuffers-compiler libflatbuffers-dev
    libbsd-dev libconfuse-dev libisal-dev libjansson-dev liblz4-dev libmbedtls-dev
    librocksdb-dev libunistring-dev libxxhash-dev uthash-dev
)
TEST_PACKAGES=(libcmocka-dev python3-pytest python3-pytest-xdist)
EVENTSOURCING='eventsourcing[crypto]==9.5.*'

install() {
    if ! command -v dpkg-query >/dev/null; then
        echo "Not Debian: assuming that these, or their like, are installed: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    # Commands that run side by side take turns.
    flock dev.sh "${as_root[@]}" apt-get update -qq
    flock dev.sh "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# configure DIRECTORY [MESON OPTION]...
configure() {
    install "${BUILD_PACKAGES[@]}"
    if [[ ! -f $1/build.ninja ]]; then
        meson setup "$@" >&2
    elif (($# > 1)); then
        meson configure "$@" >&2
    fi
}

build() {
    configure build
    ninja -C build cutlog >&2
}

# run_tests DIRECTORY [MESON OPTION]...
run_tests() {
    install "${TEST_PACKAGES[@]}"
    configure "$@" -Dtests=enabled
    meson test -C "$1" --verbose
}

# The environment also sees the system's pytest.
install_python() {
    install "${BUILD_PACKAGES[@]}" python3-dev python3-venv
    [[ -x build/python/bin/pip ]] || /usr/bin/python3 -m venv --system-site-packages build/python
    build/python/bin/pip install --quiet "$EVENTSOURCING" ./client/python >&2
}

test_python() {
    install "${TEST_PACKAGES[@]}" git
    build
    install_python
    PYTHONPATH=tests/e2e build/python/bin/python -m pytest -q -n 2 -p no:cacheprovider \
        -p python_fixtures tests/e2e/test_python*.py
}

lint() {
    install "${TEST_PACKAGES[@]}" clang-format clang-tidy shellcheck python3-dev python3-venv git \
        libpq-dev
    configure build-lint -Dtests=enabled
    ninja -C build-lint wire/cutlog_generated.h
    [[ -x build-lint/linters/bin/pip ]] || /usr/bin/python3 -m venv build-lint/linters
    build-lint/linters/bin/pip install --quiet ruff==0.8.6 mypy==1.14.1 "$EVENTSOURCING"
    git ls-files -z '*.c' '*.cc' '*.h' '*.java' | xargs -0 clang-format --dry-run --Werror
    command -v gofmt >/dev/null || install golang-go
    gofmt -d bench/drivers/go | diff /dev/null -
    shellcheck dev.sh .ci/run examples/demo.sh tests/fuzz/run
    build-lint/linters/bin/ruff check --no-cache
    build-lint/linters/bin/ruff format --no-cache --check
    build-lint/linters/bin/mypy --cache-dir build-lint/linters/cache
    local python_headers
    python_headers=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
    # The analyzer explores each function with the budget of its own shallow mode.
    git ls-files -z '*.c' '*.cc' | xargs -0 -n 1 -P "$(nproc)" \
        clang-tidy -p build-lint --quiet "--extra-arg=-isystem$python_headers" \
        --extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=75000} 2>&1 |
        sed '/ warnings\{0,1\} generated\.$/d'
}

case ${1:-} in
build) build ;;
demo)
    build
    PATH=$PWD/build:$PATH examples/demo.sh
    ;;
python) install_python ;;
test)
    run_tests build
    test_python
    ;;
test-python) test_python ;;
sanitize)
    export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
    run_tests build-sanitized -Db_sanitize=address,undefined -Doptimization=1 -Db_lto=false \
        -Dwerror=true
    ;;
lint) lint ;;
plant)
    install "${BUILD_PACKAGES[@]}" python3
    python3 tests/plant_bugs.py
    ;;
fuzz)
    install "${BUILD_PACKAGES[@]}" clang libclang-rt-dev llvm
    tests/fuzz/run "${@:2}"
    ;;
bench)
    install fio python3 python3-matplotlib
    [[ $* != *events* ]] || install postgresql libpq-dev python3-dev python3-venv
    build
    ninja -C build bench_calls bench_coding >&2
    python=/usr/bin/python3 # The one that sees Debian's matplotlib.
    command -v dpkg-query >/dev/null || python=python3
    exec "$python" bench/run.py "${@:2}"
    ;;
*)
    cat >&2 <<'USAGE'
Usage: ./dev.sh COMMAND. Each installs the Debian packages that it lacks.

  demo            Start a local cluster, append, kill it, restart it, read, and clean up
  build           Leave an optimised build/cutlog
  python          Install the Python package and eventsourcing in the environment build/python
  test            Run every test
  test-python     Run only the Python package's
  sanitize        Run all the others under ASan and UBSan
  fuzz [SECONDS]  Fuzz the frame and journal parsers; by default briefly, with a fixed seed
  plant           Plant bugs in a copy of the source, and see the simulator catch each
  lint            Run clang-format, clang-tidy, shellcheck, gofmt, ruff and mypy
  bench [SUITE]   Measure cutlog, alone and beside Kafka, NATS, Valkey and etcd; see --help
USAGE
    exit 2
    ;;
esac
