code_sources = files('unavailable.c')
code_dependencies = [glib, libelf, libm]

if knows_code
  # Compiled here too, so that it is checked where it is not used.
  static_library('parspan-code-unavailable', code_sources, dependencies: glib, include_directories: includes)
  code_dependencies += zydis
  code_sources = files(
    'division/divided.c',
    'division/execute.c',
    'division/recipe.c',
    'division/trace.c',
    'division/values.c',
    'emulator/glance.c',
    'emulator/machine.c',
    'emulator/rare.c',
    'emulator/step.c',
    'emulator/window.c',
    'flow.c',
    'functions.c',
    'imports.c',
    'nest.c',
    'operation.c',
    'spin.c',
    'team-code.c',
    'variants/assembler.c',
    'variants/body.c',
    'variants/calls.c',
    'variants/decode.c',
    'variants/detours.c',
    'variants/divisors.c',
    'variants/image.c',
    'variants/rewrite.c',
    'variants/slice.c',
    'variants/strides.c',
    'variants/tape.c',
  )
endif

code_dep = declare_dependency(
  link_with: static_library(
    'parspan-code',
    code_sources,
    'module.c',
    dependencies: code_dependencies,
    include_directories: includes,
  ),
  dependencies: code_dependencies,
  include_directories: includes,
)
