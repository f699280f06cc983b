abi_lib = static_library(
  'parspan-abi',
  'abi.c',
  include_directories: includes,
  link_with: format_lib,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

ompt_lib = shared_library(
  'parspan-ompt',
  files(
    'doacross.c',
    'entries.c',
    'gnu-loops.c',
    'gnu-repairs.c',
    'gnu-taskloops.c',
    'gnu-tasks.c',
    'llvm-loops.c',
    'llvm-tasks.c',
    'loops.c',
    'mutexes.c',
    'regions.c',
    'routines.c',
    'shutdown.c',
    'tasks.c',
    'tool.c',
    'variadic.S',
    'waits.c',
    'worksharing.c',
  ),
  dependencies: ompt_headers,
  link_with: [record_lib, runtime_lib, format_lib],
  kwargs: guest_library,
)

audit_lib = shared_library('parspan-audit', 'audit.c', link_with: abi_lib, kwargs: guest_library)
