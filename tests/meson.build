fakes = static_library('fakes', 'sim/fake_disk.c', 'sim/fake_kv.c', dependencies: internals)

simulate = executable('simulate',
  'sim/cluster.c', 'sim/consuming_user.c', 'sim/curating_user.c', 'sim/faults.c',
  'sim/inspector.c', 'sim/machine.c', 'sim/main.c',
  'sim/operating_user.c', 'sim/oracle.c', 'sim/reading_user.c', 'sim/scenario.c', 'sim/wires.c',
  'sim/world.c', 'sim/writing_user.c',
  'sim/chronicle.c', 'sim/event_user.c', 'sim/table_scenario.c', 'sim/tagging_user.c',
  link_with: fakes, dependencies: internals)
seeds = get_option('b_sanitize') == 'none' ? '1000' : '100'
# Filling what malloc hands out would take a third of the time. The sanitized run does that.
warm_heap = {'MALLOC_PERTURB_': '0', 'MALLOC_MMAP_THRESHOLD_': '33554432',
  'MALLOC_TRIM_THRESHOLD_': '1000000000'}
foreach first : ['0', '1000']
  test('seeds from ' + first, simulate, args: [first, seeds], env: warm_heap, suite: 'sim',
    timeout: 900)
endforeach
test('seeds of the partition layer', simulate,
  args: ['--tables', '0', get_option('b_sanitize') == 'none' ? '400' : '40'], env: warm_heap,
  suite: 'sim', timeout: 900)

cmocka = dependency('cmocka', required: get_option('tests'))
pytest = find_program('pytest-3', 'pytest', required: get_option('tests'))
if not cmocka.found() or not pytest.found()
  subdir_done()
endif

foreach name, sources : {
  'code': [],
  'delivery': [],
  'directory': [],
  'event_search': [],
  'extent': [],
  'index': [],
  'fetch': [],
  'journal': [],
  'ledger': files('../cli/bench/histogram.c', '../cli/bench/ledger.c'),
  'link': [],
  'ordering': [],
  'partition_keys': [],
  'partition_plan': [],
  'paxos': [],
  'plan': [],
  'units': files('../cli/bench/histogram.c', '../cli/units.c'),
  'usage': [],
  'wire': [],
}
  program = executable(name + '_test', 'unit' / name + '_test.c', sources,
    link_with: fakes, dependencies: [internals, cmocka])
  test(name, program, suite: 'unit', timeout: 300)
endforeach

api_tests = []
foreach name : ['archive_test', 'claims_test', 'consume_test', 'large_append_test', 'library_test',
  'outage_test']
  api_tests += executable(name, 'e2e' / name + '.c',
    include_directories: '..', dependencies: [libcutlog, cmocka, threads])
endforeach
api_tests += executable('projection', 'e2e/projection.c', dependencies: libcutlog)
api_tests += executable('driver', 'e2e/driver.c', '../cli/event_json.c', '../cli/json_text.c',
  dependencies: [internals, jansson, mbedcrypto])
# Preloaded ahead of the sanitizers' runtime, so it cannot use that itself.
fault_shim = shared_module('fault_shim',
  'e2e/shim/clock.c', 'e2e/shim/contents.c', 'e2e/shim/control.c', 'e2e/shim/names.c',
  'e2e/shim/quota.c', 'e2e/shim/syncs.c', 'e2e/shim/undo.c',
  include_directories: '..', dependencies: [dependency('dl'), threads],
  override_options: ['b_sanitize=none', 'b_lto=false'])
test('real processes', pytest, suite: 'e2e', timeout: 900, is_parallel: false,
  args: ['-q', '-n', '4', '-p', 'no:cacheprovider', meson.current_source_dir() / 'e2e'],
  env: {'CUTLOG_BUILD': meson.project_build_root()},
  depends: [cutlog, fault_shim, hello, count_tags, api_tests])
