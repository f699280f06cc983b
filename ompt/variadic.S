/* The variadic entry points. */
#include "wrap/variadic.inc"

wrap __kmpc_fork_call, parspan_before_fork_call
wrap __kmpc_fork_teams, parspan_before_fork_teams
wrap GOMP_doacross_wait, parspan_before_doacross_wait
wrap GOMP_doacross_ull_wait, parspan_before_doacross_ull_wait
