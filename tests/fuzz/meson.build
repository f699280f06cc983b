# Built only by tests/fuzz/run, which has clang instrument the libraries too.
fuzz_program = {
  'dependencies': analysis_dep,
  'include_directories': '..',
  'link_with': [support_lib, machine_lib],
  'build_by_default': false,
}
executable(
  'fuzz-profile',
  files('fuzz-profile.c', 'mutate.c', 'packed.c'),
  link_args: '-fsanitize=fuzzer',
  kwargs: fuzz_program,
)
executable('write-profile-seeds', files('write-profile-seeds.c', 'packed.c'), kwargs: fuzz_program)
if knows_code
  executable('fuzz-code', 'fuzz-code.c', link_args: '-fsanitize=fuzzer', kwargs: fuzz_program)
  executable('write-code-seeds', 'write-code-seeds.c', kwargs: fuzz_program)
endif
