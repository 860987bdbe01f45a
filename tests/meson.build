fakes = static_library('fakes', 'sim/fake_disk.c', 'sim/fake_kv.c', dependencies: internals)

simulate = executable('simulate',
  'sim/machine.c', 'sim/main.c', 'sim/oracle.c', 'sim/reading_user.c', 'sim/scenario.c',
  'sim/wires.c', 'sim/world.c', 'sim/writing_user.c',
  link_with: fakes, dependencies: internals)
