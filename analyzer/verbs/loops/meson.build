loops_sources = []
loops_verb = files('unavailable.c')
if not knows_code
  subdir_done()
endif

# Compiled here too, so that it is checked where it is not used.
static_library(
  'parspan-loops-unavailable',
  loops_verb,
  dependencies: [whatif_dep, json_glib],
  include_directories: '../..',
)

loops_verb = files('command.c')
loops_sources = files(
  'choose.c',
  'document.c',
  'gain.c',
  'input.c',
  'loops.c',
  'survey.c',
  'timing.c',
  'verdict.c',
)

shared_library(
  'parspan-loops',
  files(
    'agent/child.c',
    'agent/footprint.c',
    'agent/install.c',
    'agent/speed-test.c',
    'agent/replay.c',
    'agent/switch.S',
    'agent/watch.c',
  ),
  # A fortified siglongjmp() refuses to leave the loop's stack for the child's own.
  c_args: ['-mgeneral-regs-only', '-U_FORTIFY_SOURCE'],
  override_options: ['b_sanitize=none'],
  kwargs: guest_library + {'include_directories': [includes, include_directories('../..')]},
)
