project(
  'parspan',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.56',
  default_options: [
    'c_std=gnu11',
    'warning_level=2',
    'buildtype=debugoptimized',
    'libdir=lib',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wformat=2',
    '-Wstrict-prototypes',
    # Callbacks have fixed signatures, and C zeroes the members that an initialiser leaves out.
    '-Wno-unused-parameter',
    '-Wno-missing-field-initializers',
  ),
  language: 'c',
)

# Before glibc 2.34 these are libraries of their own. The linker drops those that a file does not use.
add_project_link_arguments('-pthread', '-ldl', '-lrt', language: 'c')

includes = include_directories('libprof', '.')

# The oldest versions that are supported are RHEL 8's, and a call of anything newer is an error.
# Those of gcc and glibc are 8 and 2.28, and .ci/oldest builds with them.
xxhash_headers = dependency('libxxhash', version: '>= 0.8').partial_dependency(compile_args: true, includes: true)
glib = declare_dependency(
  dependencies: dependency('glib-2.0', version: '>= 2.56', include_type: 'system'),
  compile_args: [
    '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56',
    '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56',
    '-includeprofile/glib-compat.h',
  ],
  include_directories: includes,
)
json_glib = declare_dependency(
  dependencies: [glib, dependency('json-glib-1.0', version: '>= 1.4', include_type: 'system')],
  compile_args: ['-DJSON_VERSION_MIN_REQUIRED=JSON_VERSION_1_4', '-DJSON_VERSION_MAX_ALLOWED=JSON_VERSION_1_4'],
)
libdw = dependency('libdw', version: '>= 0.176')
libelf = dependency('libelf')
libpfm = cc.find_library('pfm', has_headers: 'perfmon/pfmlib_perf_event.h', required: get_option('libpfm'))
# Zydis has had an encoder since version 4.
is_x86_64 = host_machine.cpu_family() == 'x86_64'
zydis = cc.find_library('Zydis', has_headers: 'Zydis/Encoder.h', required: is_x86_64 ? get_option('zydis') : false)
knows_code = is_x86_64 and zydis.found()
libm = cc.find_library('m')
libstdcxx = cc.find_library('stdc++') # for its demangler

# The header of libomp's tool interface usually sits in clang's own folders, beside headers that
# must not take the place of the compiler's.
ompt_headers = declare_dependency()
if not cc.has_header('omp-tools.h')
  clang_headers = run_command(find_program('clang'), '-print-file-name=include', check: true).stdout().strip()
  ompt_headers = declare_dependency(compile_args: '-idirafter' + clang_headers)
  if not cc.has_header('omp-tools.h', args: '-idirafter' + clang_headers)
    error('omp-tools.h is missing. Install libomp-dev (Debian, Ubuntu) or libomp-devel (RHEL).')
  endif
endif

# The libraries that are loaded into the user's program. Their thread and exit handlers outlive
# any dlclose(), and a lazy binding could need the loader's lock at a bad moment.
guest_dir = get_option('libdir') / 'parspan'
guest_library = {
  'include_directories': includes,
  'gnu_symbol_visibility': 'hidden',
  'link_args': ['-Wl,-z,nodelete', '-Wl,-z,now'],
  'install': true,
  'install_dir': guest_dir,
  'install_rpath': '$ORIGIN',
}

subdir('libprof/include')
subdir('libprof/format')
subdir('libprof/record')
subdir('libprof/wrap')
subdir('ompt')
subdir('tbb-shim')
subdir('libprof/code')
subdir('libprof/profile')
subdir('whatif')
subdir('analyzer')
subdir('.packaging')
if get_option('tests')
  subdir('tests/unit')
  subdir('tests/fuzz')
endif

summary({
  'Machine code': knows_code ? 'read' : 'not read, which needs x86-64 and Zydis 4: see docs/install.md',
  'Hardware events': libpfm.found() ? 'all' : 'only the generic ones, since libpfm4 is missing',
})
