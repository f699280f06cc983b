wrap_lib = shared_library(
  'parspan-wrap',
  files('c11.c', 'exits.c', 'locks.c', 'signals.c', 'syscall.S', 'threads.c', 'waits.c'),
  link_with: [record_lib, format_lib],
  kwargs: guest_library,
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
