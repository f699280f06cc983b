# It uses no MPI's header or library, and serves any.
if not get_option('mpi').disabled()
  shared_library(
    'parspan-mpi',
    files(
      'abi.c',
      'bind.c',
      'call.c',
      'calls.c',
      'comms.c',
      'lifetimes.c',
      'operations.c',
      'probes.c',
      'requests.c',
      'table.c',
      'transfers.c',
    ),
    c_args: '-fexceptions',
    link_with: record_lib,
    kwargs: guest_library,
  )
endif
