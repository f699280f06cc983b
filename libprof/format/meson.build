format_lib = static_library(
  'parspan-format',
  files(
    'aside.c',
    'countable.c',
    'encoding.c',
    'exchange.c',
    'folder.c',
    'job.c',
    'missed.c',
    'names.c',
    'roster.c',
    'writer.c',
  ),
  dependencies: xxhash_headers,
  include_directories: includes,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
