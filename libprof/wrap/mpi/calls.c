/* The wrappers of MPI's calls. Every argument of these is an integer or a pointer, and is passed on
 * as a word, so one library serves every MPI without linking to any. */
#include "wrap/mpi/roles.h"

// clang-format off
#define WORDS_1(type) type a1
#define WORDS_2(type) WORDS_1(type), type a2
#define WORDS_3(type) WORDS_2(type), type a3
#define WORDS_4(type) WORDS_3(type), type a4
#define WORDS_5(type) WORDS_4(type), type a5
#define WORDS_6(type) WORDS_5(type), type a6
#define WORDS_7(type) WORDS_6(type), type a7
#define WORDS_8(type) WORDS_7(type), type a8
#define WORDS_9(type) WORDS_8(type), type a9
#define WORDS_10(type) WORDS_9(type), type a10
#define WORDS_11(type) WORDS_10(type), type a11
#define WORDS_12(type) WORDS_11(type), type a12
#define WORDS_13(type) WORDS_12(type), type a13
#define WORDS_14(type) WORDS_13(type), type a14

#define PLUS_ONE(count) PLUS_ONE_(count)
#define PLUS_ONE_(count) AFTER_##count
#define AFTER_0 1
#define AFTER_1 2
#define AFTER_2 3
#define AFTER_3 4
#define AFTER_4 5
#define AFTER_5 6
#define AFTER_6 7
#define AFTER_7 8
#define AFTER_8 9
#define AFTER_9 10
#define AFTER_10 11
#define AFTER_11 12
#define AFTER_12 13
#define AFTER_13 14
// clang-format on

#define WORDS(count, type) WORDS_(count, type)
#define WORDS_(count, type) WORDS_##count(type)

#define WRAP(symbol, language, n_words, ...)                                                       \
  PARSPAN_EXPORT int symbol(WORDS(n_words, ParspanMpiWord)) {                                      \
    static ParspanMpiWrapper wrapper = {{#symbol}, {__VA_ARGS__}, PARSPAN_MPI_##language};         \
    ParspanMpiWord words[PARSPAN_MPI_MAX_WORDS] = {WORDS(n_words, )};                              \
    return parspan_mpi_call(&wrapper, words, PARSPAN_CALLER());                                    \
  }

/* Fortran has one more argument, for the error. Where it has fewer, the spare one is a register.
 * Its bindings may call PMPI's names themselves. MPICH's mpi_f08 has the last form for calls that
 * take a buffer. */
#define WRAP_ALL(name, fortran, count, fortran_count, ...)                                         \
  WRAP(MPI_##name, C, count, __VA_ARGS__)                                                          \
  WRAP(mpi_##fortran##_, FORTRAN, fortran_count, __VA_ARGS__)                                      \
  WRAP(mpi_##fortran##_f08_, F08, fortran_count, __VA_ARGS__)                                      \
  WRAP(mpi_##fortran##_f08ts_, F08, fortran_count, __VA_ARGS__)

#define WAITS(name, fortran, count, fortran_count)                                                 \
  WRAP_ALL(name, fortran, count, fortran_count, .kind = PARSPAN_MPI_WAITS)
#define POLLS(name, fortran, count, fortran_count)                                                 \
  WRAP_ALL(name, fortran, count, fortran_count, .kind = PARSPAN_MPI_POLLS)
#define WORKS(name, fortran, count, fortran_count)                                                 \
  WRAP_ALL(name, fortran, count, fortran_count, .kind = PARSPAN_MPI_WORKS)

#include "wrap/mpi/calls.def"

#define PARSPAN_MPI_NONE 0
#define SPEC(count, kind, role, shape, comm)                                                       \
  &parspan_mpi_##role, PARSPAN_MPI_##kind, count, PARSPAN_MPI_##shape, comm

#define CALL(name, fortran, count, ...)                                                            \
  WRAP_ALL(name, fortran, count, PLUS_ONE(count), SPEC(count, __VA_ARGS__))

/* It also has MPI 4's form for large counts. */
#define LARGE(name, fortran, count, ...)                                                           \
  CALL(name, fortran, count, __VA_ARGS__)                                                          \
  WRAP(MPI_##name##_c, C, count, SPEC(count, __VA_ARGS__))                                         \
  WRAP(mpi_##fortran##_f08_large_, F08, PLUS_ONE(count), SPEC(count, __VA_ARGS__))                 \
  WRAP(mpi_##fortran##_f08ts_large_, F08, PLUS_ONE(count), SPEC(count, __VA_ARGS__))

/* Fortran passes the length of each text after the error. */
#define TEXTS(name, fortran, count, fortran_count, ...)                                            \
  WRAP_ALL(name, fortran, count, fortran_count, SPEC(count, __VA_ARGS__))

/* The blocking, non-blocking and persistent forms, whose communicator is argument `comm`. */
#define COLLECTIVE(FORM, name, fortran, comm, shape)                                               \
  FORM(name, fortran, PLUS_ONE(comm), WAITS, transfer, shape, comm)                                \
  FORM(I##fortran, i##fortran, PLUS_ONE(PLUS_ONE(comm)), WORKS, transfer, shape, comm)             \
  FORM(name##_init, fortran##_init, PLUS_ONE(PLUS_ONE(PLUS_ONE(comm))), PREPARES, transfer, shape, \
       comm)

#include "wrap/mpi/orders.def"

/* Open MPI's Fortran has these for a result of type C_PTR. */
WRAP(mpi_win_allocate_cptr_, FORTRAN, 7, SPEC(6, WAITS, copy, WINDOW, 3))
WRAP(mpi_win_allocate_shared_cptr_, FORTRAN, 7, SPEC(6, WAITS, copy, WINDOW, 3))
