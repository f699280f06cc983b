# Tests of the analyser and the recorder's parts, on synthetic input.
support_lib = static_library(
  'test-support',
  files('oracle.c', 'player.c', 'program.c', 'ranks.c', 'sampled.c', 'script.c'),
  dependencies: analysis_dep,
)

fakes = {
  'counter': ['-Wl,--wrap=clock_gettime', '-Wl,--wrap=syscall'],
  'ranks': ['-Wl,--wrap=parspan_run_new', '-Wl,--wrap=parspan_run_free'],
}

executable(
  'bench-ranks',
  '../../benchmarks/ranks.c',
  dependencies: analysis_dep,
  include_directories: '.',
  link_with: support_lib,
)

foreach name : [
  'clocks',
  'constructs',
  'costs',
  'counter',
  'demangle',
  'diagnose',
  'diff',
  'document',
  'evaluate',
  'events',
  'export',
  'fit',
  'fold',
  'folder',
  'forecast',
  'functions',
  'glib-compat',
  'guards',
  'hand-overs',
  'job',
  'legs',
  'machine',
  'map',
  'model',
  'predict',
  'price',
  'ranks',
  'ranges',
  'reader',
  'regions',
  'remedy',
  'render',
  'roster',
  'samples',
  'schedules',
  'secrets',
  'short-forms',
  'padding',
  'target-machine',
  'variance',
  'verdict',
  'whatif',
] + (knows_code ? ['emulator', 'loop-code', 'loop-verdict', 'team-code'] : [])
  test(
    name,
    executable(
      'test-' + name,
      'test-' + name + '.c',
      dependencies: analysis_dep,
      link_with: [support_lib, machine_lib],
      link_args: fakes.get(name, []),
    ),
    # GLib's slice allocator would hide leaks from the sanitizer.
    env: {'G_SLICE': 'always-malloc', 'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1'},
    protocol: 'tap',
    suite: 'unit',
    timeout: 300,
  )
endforeach
