/* Takes the time in MPI's calls out of the work. Every argument of these is an integer or a
 * pointer, and is passed on as a word, so one library serves every MPI without linking to any. */
#include "wrap/mpi/bind.h"
#include "wrap/mpi/polls.h"
#include "wrap/next.h"

/* No MPI has 0 as an error. */
#define NO_LIBRARY 1

typedef uintptr_t Word;

typedef enum {
  CALL_WAITS,
  CALL_POLLS,
  CALL_WORKS,
} CallKind;

typedef struct {
  CallKind kind;
  bool is_nested; /* in another call, as C's is in Fortran's */
  ParspanThread *waiter;
  uint32_t site;
} Call;

static PARSPAN_THREAD_LOCAL ParspanPoll last_poll;

static Call begin_call(const void *caller, CallKind kind) {
  Call call = {.kind = kind, .is_nested = parspan_is_in_mpi};
  if (kind != CALL_WORKS && !call.is_nested && parspan_thread_attach_root())
    call.waiter = parspan_thread_if_free();
  parspan_is_in_mpi = true;
  if (!call.waiter)
    return call;
  call.site = parspan_site_at(PARSPAN_SITE_MPI, caller);
  if (!parspan_poll_continue(&last_poll, call.waiter, call.site)) {
    parspan_notice(PARSPAN_NOTICE_MPI, 0, NULL);
    parspan_emit1(call.waiter, PARSPAN_EVENT_OPAQUE_WAIT, call.site);
  }
  return call;
}

/* An error handler may leave the call by a C++ exception. */
static void end_call(const Call *call) {
  bool is_recorded = call->waiter && call->waiter == parspan_thread;
  if (is_recorded && call->kind == CALL_POLLS)
    parspan_poll_end(&last_poll, call->waiter, call->site);
  else if (is_recorded)
    parspan_emit(call->waiter, PARSPAN_EVENT_RESUME);
  parspan_is_in_mpi = call->is_nested;
}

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
// clang-format on

#define WRAP(symbol, kind, count)                                                                  \
  PARSPAN_EXPORT int symbol(WORDS_##count(Word)) {                                                 \
    static ParspanMpiEntry entry = {#symbol};                                                      \
    __typeof__(symbol) *real = (__typeof__(symbol) *)parspan_mpi_bind(&entry, PARSPAN_CALLER());   \
    if (!real)                                                                                     \
      return NO_LIBRARY;                                                                           \
    __attribute__((cleanup(end_call), unused)) Call call = begin_call(PARSPAN_CALLER(), kind);     \
    return real(WORDS_##count());                                                                  \
  }

/* Fortran has one more argument, for the error. Where it has fewer, the spare one is a register.
 * Its bindings may call PMPI's names themselves. MPICH's mpi_f08 has the last form for calls that
 * take a buffer. */
#define WRAP_ALL(name, fortran, kind, count, fortran_count)                                        \
  WRAP(MPI_##name, kind, count)                                                                    \
  WRAP(mpi_##fortran##_, kind, fortran_count)                                                      \
  WRAP(mpi_##fortran##_f08_, kind, fortran_count)                                                  \
  WRAP(mpi_##fortran##_f08ts_, kind, fortran_count)

#define WAITS(name, fortran, count, fortran_count)                                                 \
  WRAP_ALL(name, fortran, CALL_WAITS, count, fortran_count)
#define POLLS(name, fortran, count, fortran_count)                                                 \
  WRAP_ALL(name, fortran, CALL_POLLS, count, fortran_count)
#define WORKS(name, fortran, count, fortran_count)                                                 \
  WRAP_ALL(name, fortran, CALL_WORKS, count, fortran_count)

#include "wrap/mpi/calls.def"
