# A project of its own, for pip: it links libcutlog into the extension, and builds no server.
project('cutlog', 'c', 'cpp',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=c11', 'cpp_std=c++17', 'cpp_eh=none', 'cpp_rtti=false', 'warning_level=2',
  ])

add_project_arguments('-D_GNU_SOURCE', '-Wno-missing-field-initializers', language: ['c', 'cpp'])

subdir('wire')

sources = files(
  'native/arguments.c', 'native/batch.c', 'native/call.c', 'native/cursor.c', 'native/handle.c',
  'native/module.c', 'native/requests.c', 'native/stored_events.c', 'native/waiting_requests.c',
)
foreach name : import('fs').read('../sources.txt').split() + ['wire/columns.c']
  sources += files('../..' / name)
endforeach

python = import('python').find_installation(pure: false)
python.extension_module('_native', sources, schema_header,
  include_directories: include_directories('.', '../..'),
  dependencies: [python.dependency(), dependency('threads'), dependency('libisal'),
    meson.get_compiler('c').find_library('unistring')],
  link_args: ['-static-libstdc++',
    '-Wl,--version-script=' + meson.current_source_dir() / 'native/exports.map'],
  subdir: 'cutlog', install: true)
install_subdir('cutlog', install_dir: python.get_install_dir(),
  exclude_directories: ['__pycache__', 'aio/__pycache__', 'eventsourcing/__pycache__'])
