wrap_lib = shared_library(
  'parspan-wrap',
  files('locks.c', 'threads.c', 'waits.c'),
  link_with: [record_lib, format_lib],
  kwargs: guest_library,
)
