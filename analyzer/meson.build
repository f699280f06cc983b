configure_file(
  output: 'config.h',
  configuration: {
    'PARSPAN_VERSION': '"@0@"'.format(meson.project_version()),
    'PARSPAN_LIBOMP': '"@0@"'.format(libomp),
    'PARSPAN_LIBRARIES_FROM_BIN': '"@0@"'.format(
      run_command(
        'realpath',
        '-ms',
        '--relative-to=' + get_option('prefix') / get_option('bindir'),
        get_option('prefix') / guest_dir,
        check: true,
      ).stdout().strip(),
    ),
  },
)

analysis_lib = static_library(
  'parspan-analysis',
  files(
    'doctor/examine.c',
    'doctor/render.c',
    'launch/child.c',
    'launch/environment.c',
    'launch/finish.c',
    'launch/inspect.c',
    'launch/install.c',
    'launch/launch.c',
    'render/csv.c',
    'render/figures.c',
    'render/json.c',
    'render/text.c',
    'report/csv.c',
    'report/json.c',
    'report/judge.c',
    'report/report.c',
    'report/rows.c',
    'report/text.c',
    'report/verdict.c',
    'report/warn-model.c',
    'report/warn-recording.c',
    'report/warn-run.c',
  ),
  dependencies: [profile_dep, json_glib, libelf],
  link_with: [abi_lib, probe_lib],
)
analysis_dep = declare_dependency(
  link_with: analysis_lib,
  dependencies: [profile_dep, json_glib],
  include_directories: '.',
)

parspan = executable(
  'parspan',
  files('cli.c', 'cmd-doctor.c', 'cmd-record.c', 'cmd-report.c', 'cmd-run.c', 'main.c'),
  dependencies: analysis_dep,
  install: true,
)
