loops_sources = []
loops_dependencies = []
loops_verb = files('unavailable.c')
has_loops = host_machine.cpu_family() == 'x86_64'
if not has_loops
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
loops_dependencies = cc.find_library('Zydis', has_headers: 'Zydis/Encoder.h')
loops_sources = files(
  'choose.c',
  'document.c',
  'input.c',
  'loops.c',
  'survey.c',
  'timing.c',
  'verdict.c',
  'x86/assembler.c',
  'x86/body.c',
  'x86/decode.c',
  'x86/flow.c',
  'x86/guards.c',
  'x86/image.c',
  'x86/rewrite.c',
  'x86/slice.c',
  'x86/strides.c',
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
