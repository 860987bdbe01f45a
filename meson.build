project('cutlog', 'c', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=c11', 'cpp_std=c++17', 'cpp_eh=none', 'cpp_rtti=false',
    'optimization=2', 'debug=true', 'b_lto=true', 'warning_level=2',
  ])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-fvisibility=hidden', language: ['c', 'cpp'])
add_project_arguments('-DCUTLOG_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wvla', '-Wstrict-prototypes', '-Wmissing-prototypes',
  '-Wno-missing-field-initializers', language: 'c')

threads = dependency('threads')
isal = dependency('libisal')
lz4 = dependency('liblz4')
xxhash = dependency('libxxhash')
unistring = cc.find_library('unistring')
maths = cc.find_library('m')
rocksdb = dependency('rocksdb')
confuse = dependency('libconfuse')
jansson = dependency('jansson')
mbedcrypto = cc.find_library('mbedcrypto')

subdir('wire')

# What a client needs. It starts no thread when loaded, and does not link RocksDB.
# The Python package is built from the same list.
client_sources = files(import('fs').read('client/sources.txt').split())

# The server roles. They do no I/O of their own, so the simulator links them too.
role_sources = files(
  'runtime/chore.c', 'runtime/disk.c', 'runtime/journal.c', 'runtime/journal_checkpoint.c',
  'runtime/journal_replay.c', 'runtime/journal_witness.c', 'runtime/reserve.c',
  'paxos/acceptor.c', 'paxos/election.c', 'paxos/leader.c', 'paxos/log.c', 'paxos/paxos.c',
  'paxos/voters.c',
  'ordering/bookmarks.c', 'ordering/callers.c', 'ordering/catalogue.c', 'ordering/claims.c',
  'ordering/cuts.c', 'ordering/excerpt.c', 'ordering/history.c',
  'ordering/lobby.c', 'ordering/node_changes.c', 'ordering/ordering.c',
  'ordering/registry.c', 'ordering/segments.c', 'ordering/shard_changes.c', 'ordering/snapshot.c',
  'ordering/archive.c', 'ordering/archive_excerpt.c', 'ordering/drops.c',
  'ordering/extent_commands.c', 'ordering/retention.c', 'ordering/streams.c',
  'ordering/partition_commands.c', 'ordering/topic_commands.c', 'ordering/trims.c',
  'aggregator/aggregator.c', 'aggregator/tally.c',
  'reconfig/member.c', 'reconfig/placement.c', 'reconfig/plan.c', 'reconfig/warden.c',
  'extent/code.c', 'extent/format.c', 'extent/packer.c',
  'extent_server/coder.c', 'extent_server/duty.c', 'extent_server/gather.c',
  'extent_server/garbage.c', 'extent_server/intake.c', 'extent_server/lending.c', 'extent_server/load.c',
  'extent_server/piece_scrub.c', 'extent_server/pieces.c', 'extent_server/recall.c',
  'extent_server/server.c', 'extent_server/shelf.c', 'extent_server/spares.c', 'extent_server/survey.c',
  'storage_server/delivery.c', 'storage_server/hot_log.c',
  'storage_server/catch_up.c', 'storage_server/checkpoint.c', 'storage_server/cursors.c',
  'storage_server/index.c', 'storage_server/membership.c', 'storage_server/mend.c',
  'storage_server/recent.c', 'storage_server/recovery.c', 'storage_server/replica.c',
  'storage_server/replication.c', 'storage_server/resolve.c', 'storage_server/scan.c',
  'storage_server/scrub.c', 'storage_server/server.c', 'storage_server/sessions.c',
  'storage_server/space.c', 'storage_server/supply.c', 'storage_server/sync.c',
  'storage_server/uplink.c', 'storage_server/usage.c', 'storage_server/writer.c',
  'consumers/follower.c', 'consumers/stream/archiver.c', 'consumers/stream/manager.c',
  'consumers/stream/size_keeper.c', 'consumers/stream/task_plan.c',
  'consumers/partition/applier.c', 'consumers/partition/patrons.c', 'consumers/partition/steward.c',
  'consumers/partition/checkpoint.c', 'consumers/partition/coverage.c',
  'consumers/partition/decision.c', 'consumers/partition/feed.c', 'consumers/partition/manager.c',
  'consumers/partition/overlay.c', 'consumers/partition/partition.c', 'consumers/partition/plan.c',
  'consumers/partition/reads.c', 'consumers/partition/server.c', 'consumers/partition/survey.c',
  'consumers/partition/sweep.c', 'consumers/partition/tenure.c', 'consumers/partition/view.c',
  'consumers/partition/writes.c',
  'consumers/tables/event_search.c', 'consumers/tables/event_store.c',
  'consumers/tables/tag_table.c',
  'cli/node.c',
)

program_sources = files(
  'runtime/posix_disk.c', 'runtime/process.c', 'runtime/rocks_kv.c',
  'cli/advice.c', 'cli/append.c', 'cli/cluster.c', 'cli/command.c', 'cli/config.c',
  'cli/config_file.c', 'cli/config_source.c', 'cli/consumer.c', 'cli/dev.c', 'cli/dev_run.c',
  'cli/extent.c', 'cli/identity.c', 'cli/init.c', 'cli/listing.c', 'cli/main.c',
  'cli/node_change.c', 'cli/node_join.c', 'cli/progress.c',
  'cli/read.c', 'cli/record_json.c', 'cli/serve.c', 'cli/shard.c',
  'cli/status.c', 'cli/supervisor.c', 'cli/topic.c', 'cli/topic_change.c', 'cli/trim.c',
  'cli/units.c',
  'cli/file.c', 'cli/replacement.c',
  'cli/event_json.c', 'cli/events_append.c', 'cli/events_read.c', 'cli/events_state.c',
  'cli/input.c', 'cli/json_text.c', 'cli/partition.c',
  'cli/bench/append.c', 'cli/bench/append_load.c', 'cli/bench/cuts.c', 'cli/bench/cuts_output.c',
  'cli/bench/cuts_run.c', 'cli/bench/cuts_tree.c', 'cli/bench/emulator.c', 'cli/bench/enrolment.c',
  'cli/bench/failover.c', 'cli/bench/histogram.c', 'cli/bench/ledger.c', 'cli/bench/plot.c',
  'cli/bench/scratch_cluster.c', 'cli/bench/sequencer.c', 'cli/bench/steady_load.c',
)

# Its loops gain much from unrolling, which link-time optimisation would forget.
columns = static_library('columns', 'wire/columns.c', c_args: '-funroll-loops', pic: true,
  override_options: 'b_lto=false')

client_dependencies = [threads, isal, unistring]
client = static_library('client', client_sources, schema_header,
  link_whole: columns, dependencies: client_dependencies, pic: true)
roles = static_library('roles', role_sources, dependencies: [lz4, xxhash])
internals = declare_dependency(link_with: [roles, client], include_directories: '.',
  dependencies: [client_dependencies, lz4, xxhash])

library = shared_library('cutlog', link_whole: client, dependencies: client_dependencies,
  link_args: ['-static-libstdc++', '-Wl,--version-script=' + meson.current_source_dir() / 'client/exports.map'],
  link_depends: 'client/exports.map', version: '0.1.0', install: true)
libcutlog = declare_dependency(link_with: library, include_directories: 'client')
install_headers('client/cutlog.h')
import('pkgconfig').generate(library, description: 'Client for the cutlog shared log')

cutlog = executable('cutlog', program_sources,
  dependencies: [internals, maths, rocksdb, confuse, jansson, mbedcrypto], install: true)

hello = executable('hello', 'examples/hello.c', dependencies: libcutlog)
count_tags = executable('count_tags', 'examples/count_tags.c', dependencies: libcutlog)

executable('bench_calls', 'bench/calls.c', 'bench/driver.c', 'base/check.c', 'runtime/system.c',
  dependencies: libcutlog)
executable('bench_coding', 'bench/coding.c', dependencies: internals)
drivers = declare_dependency(link_with: client, dependencies: client_dependencies,
  sources: [schema_header, files('bench/driver.c', 'bench/events/sample.c')])
workload = files('bench/events/workload.c', 'cli/bench/histogram.c')
executable('bench_events_cutlog', 'bench/events/cutlog.c', workload, dependencies: drivers)
# Always declared, so that clang-tidy knows it, but only its suite builds it and needs libpq.
executable('bench_events_postgres', 'bench/events/postgres.c', workload, dependencies: drivers,
  c_args: '-isystem/usr/include/postgresql', link_args: '-lpq', build_by_default: false)
executable('bench_load', 'bench/partitions/load.c', dependencies: drivers)
executable('bench_tags', 'bench/partitions/tags.c', dependencies: drivers)

subdir('tests')
