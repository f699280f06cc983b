# What an installation has besides the programs and the header.
datadir = get_option('datadir')

pkgconfig_dir = datadir / 'pkgconfig'
configure_file(
  input: 'parspan.pc.in',
  output: 'parspan.pc',
  configuration: {
    'VERSION': meson.project_version(),
    'INCLUDE_DIR': run_command(
      'realpath',
      '-ms',
      '--relative-to=' + get_option('prefix') / pkgconfig_dir,
      get_option('prefix') / get_option('includedir'),
      check: true,
    ).stdout().strip(),
  },
  install_dir: pkgconfig_dir,
)

cmake_dir = datadir / 'cmake' / 'parspan'
foreach name : ['parspan-config.cmake', 'parspan-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'VERSION': meson.project_version(),
      'CMAKE_DIR': get_option('prefix') / cmake_dir,
      'INCLUDE_DIR': get_option('prefix') / get_option('includedir'),
    },
    install_dir: cmake_dir,
  )
endforeach

install_data('completion.bash', rename: 'parspan', install_dir: datadir / 'bash-completion' / 'completions')
install_data('../README.md', '../LICENSE', install_dir: datadir / 'doc' / 'parspan')
install_subdir('../docs', exclude_files: 'example/run', install_dir: datadir / 'doc' / 'parspan')

# The page is made by running the command, which a cross build cannot do.
if meson.can_run_host_binaries()
  custom_target(
    'parspan.1',
    input: ['manual.py', 'parspan.1.in'],
    output: 'parspan.1',
    command: [find_program('python3'), '@INPUT@', parspan, '@OUTPUT@'],
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif
