versions = (
  host_machine.cpu_family() == 'x86_64' ? ['-Wl,--version-script=' + meson.current_source_dir() / 'x86_64.map'] : []
)
wrap_lib = shared_library(
  'parspan-wrap',
  files(
    'c11.c',
    'conditions.c',
    'exits.c',
    'futexes.c',
    'locks.c',
    'objects.c',
    'signals.c',
    'syscall.S',
    'threads.c',
    'waits.c',
  ),
  link_with: [record_lib, format_lib],
  link_depends: 'x86_64.map',
  kwargs: guest_library + {'link_args': guest_library['link_args'] + versions},
)

subdir('mpi')

# Each adapter links its own copy, with its own list of entry points.
runtime_lib = static_library(
  'parspan-runtime',
  files('imports.c', 'runtime.c'),
  include_directories: includes,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
