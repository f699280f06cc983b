tbb_lib = shared_library(
  'parspan-tbb',
  files(
    'allocations.c',
    'classes.c',
    'groups.c',
    'library.c',
    'pipeline.c',
    'ranges.c',
    'reductions.c',
    'sites.c',
    'submit.c',
    'tasks.c',
    'waits.c',
  ),
  c_args: '-fexceptions', # so that cleanups run as the program's exceptions pass
  link_with: [record_lib, runtime_lib, format_lib],
  kwargs: guest_library,
)
