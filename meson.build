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

includes = include_directories('libprof', '.')
xxhash_headers = dependency('libxxhash').partial_dependency(compile_args: true, includes: true)
glib = dependency('glib-2.0', version: '>= 2.68', include_type: 'system')
json_glib = dependency('json-glib-1.0', include_type: 'system')
libdw = dependency('libdw')
libelf = dependency('libelf')
libpfm = cc.find_library('pfm', has_headers: 'perfmon/pfmlib_perf_event.h')
# `parspan model` loads LAPACKE when it fits, so that no other verb waits for it.
lapacke_headers = dependency('lapacke', include_type: 'system').partial_dependency(compile_args: true)
libdl = dependency('dl')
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
