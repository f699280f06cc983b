project(
  'parspan',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=gnu11',
    'warning_level=2',
    'buildtype=debugoptimized',
    'libdir=lib',
    'pkgconfig.relocatable=true',
  ],
)

cc = meson.get_compiler('c')
fs = import('fs')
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
libpfm = cc.find_library('pfm', has_headers: 'perfmon/pfmlib_perf_event.h')
libm = cc.find_library('m')
libstdcxx = cc.find_library('stdc++') # for its demangler

# The header of libomp's tool interface sits in clang's own folders, beside headers that must not
# take the place of the compiler's.
clang = find_program('clang')
ompt_headers = declare_dependency(
  compile_args: [
    '-idirafter' + run_command(clang, '-print-file-name=include', check: true).stdout().strip(),
  ],
)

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
