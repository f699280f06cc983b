whatif_lib = static_library(
  'parspan-whatif',
  files(
    'bounds.c',
    'breadth.c',
    'fixes.c',
    'inflation.c',
    'layout.c',
    'match.c',
    'price.c',
    'scenario.c',
    'series.c',
    'simulate.c',
    'suggest.c',
    'swap.c',
    'target.c',
    'trial.c',
  ),
  dependencies: profile_dep,
)
whatif_dep = declare_dependency(link_with: whatif_lib, dependencies: profile_dep)
