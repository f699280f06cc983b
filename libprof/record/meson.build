# What the launcher, `parspan doctor` and the tests share with the recorder.
machine_lib = static_library(
  'parspan-machine',
  files('counter.c', 'machine.c', 'tally.c'),
  link_with: format_lib,
  include_directories: includes,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

record_lib = shared_library(
  'parspan-record',
  files(
    'cputime.c',
    'dismissal.c',
    'ending.c',
    'facts.c',
    'helpers.c',
    'holds.c',
    'jiffy.c',
    'message.c',
    'modules.c',
    'process.c',
    'regions.c',
    'sampler.c',
    'sites.c',
    'slots.c',
    'stragglers.c',
    'stream.c',
    'thread.c',
  ),
  link_with: [format_lib, machine_lib],
  kwargs: guest_library,
)
