# It uses neither the header nor the library of the MPI that is found, and serves any other too.
if dependency('mpi', language: 'c', required: get_option('mpi')).found()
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
