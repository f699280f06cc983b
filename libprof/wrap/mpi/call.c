#include "wrap/mpi/call.h"

#include "wrap/mpi/polls.h"
#include "wrap/mpi/roles.h"
#include "wrap/next.h"

#include <stdlib.h>

/* No MPI has 0 as an error. */
#define NO_LIBRARY 1

typedef ParspanMpiWord Word;
typedef int Function(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                     Word);

bool parspan_mpi_is_followed;

static PARSPAN_THREAD_LOCAL ParspanPoll last_poll;

static bool is_recorded(const ParspanMpiCall *call) {
  return call->thread && call->thread == parspan_thread;
}

static uint32_t find_site(ParspanMpiCall *call) {
  if (!call->site)
    call->site = parspan_site_at(PARSPAN_SITE_MPI, call->caller);
  return call->site;
}

/* Of events that stand together, only the first reads the clock. */
static void put_event(ParspanMpiCall *call, ParspanTag tag, uint64_t first, uint64_t second) {
  uint8_t *at = parspan_event_open_if(call->thread, tag, call->is_prompt);
  if (PARSPAN_TAG_SHAPE(tag) >= 1)
    at = parspan_varint_put(at, first);
  if (PARSPAN_TAG_SHAPE(tag) == 2)
    at = parspan_varint_put(at, second);
  parspan_event_commit(call->thread, at);
  call->is_prompt = true;
}

void parspan_mpi_emit(ParspanMpiCall *call, ParspanTag tag, uint64_t first, uint64_t second) {
  if (!is_recorded(call))
    return;
  if (call->is_waiting)
    put_event(call, PARSPAN_EVENT_RESUME, 0, 0);
  call->is_waiting = false;
  put_event(call, tag, first, second);
}

void parspan_mpi_mark(ParspanMpiCall *call) {
  if (!call->is_marked && is_recorded(call))
    parspan_mpi_emit(call, PARSPAN_EVENT_UNMATCHED, find_site(call), 0);
  call->is_marked = true;
}

ParspanMpiHandle parspan_mpi_handle_at(const ParspanMpiCall *call, ParspanMpiClass class,
                                       int argument, int index) {
  const int *ints = parspan_mpi_ints(call, argument);
  if (!ints)
    return 0;
  if (!parspan_mpi.has_pointers)
    return (uint32_t)ints[index];
  return call->language == PARSPAN_MPI_C ? ((const ParspanMpiHandle *)call->words[argument])[index]
                                         : parspan_mpi.from_fortran[class](ints[index]);
}

ParspanMpiHandle parspan_mpi_handle(const ParspanMpiCall *call, ParspanMpiClass class,
                                    int argument) {
  if (call->language != PARSPAN_MPI_C)
    return parspan_mpi_handle_at(call, class, argument, 0);
  return parspan_mpi.has_pointers ? call->words[argument] : (uint32_t)call->words[argument];
}

static void replace_statuses(ParspanMpiCall *call, int count) {
  int *own = call->room->statuses;
  if (count > PARSPAN_MPI_FEW_REQUESTS)
    own = call->heap[1] = calloc((size_t)count, parspan_mpi.status.size * sizeof(int));
  else
    memset(own, 0, (size_t)count * parspan_mpi.status.size * sizeof(int));
  if (own)
    call->words[parspan_mpi_last(call)] = (Word)own;
  call->statuses = own;
}

/* If MPICH was started from C, it learns Fortran's constants only in the first call from there. */
void parspan_mpi_keep_statuses(ParspanMpiCall *call, int count) {
  Word given = call->words[parspan_mpi_last(call)];
  bool is_ignored = given == parspan_mpi.ignored_status;
  if (call->language != PARSPAN_MPI_C) {
    const uintptr_t *const *ignored = call->language == PARSPAN_MPI_F08
                                          ? parspan_mpi.ignored_in_f08
                                          : parspan_mpi.ignored_in_fortran;
    if (!ignored[0] || !ignored[1] || !*ignored[0])
      return;
    is_ignored = given == *ignored[0] || given == *ignored[1];
  }
  if (is_ignored)
    replace_statuses(call, count);
  else
    call->statuses = (const int *)given;
}

/* A callback that runs inside MPI may free a communicator, whose handle is then used again. */
static const ParspanMpiRole *choose_role(const ParspanMpiCall *call) {
  const ParspanMpiRole *role = call->spec->role;
  if (call->is_nested && role != &parspan_mpi_free)
    return NULL;
  return role == &parspan_mpi_init || __atomic_load_n(&parspan_mpi_is_followed, __ATOMIC_ACQUIRE)
             ? role
             : NULL;
}

static void begin_wait(ParspanMpiCall *call) {
  if (!parspan_poll_continue(&last_poll, call->thread, find_site(call))) {
    parspan_notice(PARSPAN_NOTICE_MPI, 0, NULL);
    put_event(call, PARSPAN_EVENT_OPAQUE_WAIT, call->site, 0);
  }
  call->is_waiting = true;
}

static void begin_call(ParspanMpiCall *call) {
  int error = errno;
  bool waits = call->spec->kind == PARSPAN_MPI_WAITS || call->spec->kind == PARSPAN_MPI_POLLS;
  call->is_nested = parspan_is_in_mpi;
  call->role = choose_role(call);
  if ((waits || call->role) && !call->is_nested && parspan_thread_attach_root())
    call->thread = parspan_thread_if_free();
  parspan_is_in_mpi = true;
  if (waits && call->thread && call->role && call->role->only_receives)
    begin_wait(call);
  if (call->role && call->role->before)
    call->role->before(call);
  if (waits && call->thread && !call->is_waiting)
    begin_wait(call);
  call->is_prompt = false;
  errno = error;
}

static void end_role(ParspanMpiCall *call) {
  int error = errno;
  if (call->role->after)
    call->role->after(call);
  if (call->has_failed && call->role != &parspan_mpi_init)
    parspan_mpi_mark(call);
  parspan_mpi_comm_unref(call->operation.comm);
  free(call->heap[0]);
  free(call->heap[1]);
  errno = error;
}

/* An error handler may leave the call by a C++ exception. */
static void end_call(ParspanMpiCall *call) {
  if (call->role)
    end_role(call);
  if (call->is_waiting && is_recorded(call) && call->spec->kind == PARSPAN_MPI_POLLS)
    parspan_poll_end(&last_poll, call->thread, call->site);
  else if (call->is_waiting && is_recorded(call))
    parspan_emit(call->thread, PARSPAN_EVENT_RESUME);
  parspan_is_in_mpi = call->is_nested;
}

/* Where Fortran will put the call's error, which mpi_f08 lets a program leave out. NULL in C, and
 * for MPI_Init, which has other arguments in Fortran. */
static const int *place_error(ParspanMpiCall *call, int *own) {
  if (call->language == PARSPAN_MPI_C || !call->role || call->role == &parspan_mpi_init)
    return NULL;
  if (!call->words[call->spec->count])
    call->words[call->spec->count] = (Word)own;
  return parspan_mpi_ints(call, call->spec->count);
}

int parspan_mpi_call(ParspanMpiWrapper *wrapper, Word *words, const void *caller) {
  Function *real = (Function *)parspan_mpi_bind(&wrapper->entry, caller);
  if (!real)
    return NO_LIBRARY;
  ParspanMpiRoom room;
  __attribute__((cleanup(end_call))) ParspanMpiCall call = {.spec = &wrapper->spec,
                                                            .language = wrapper->language,
                                                            .words = words,
                                                            .caller = caller,
                                                            .has_failed = true,
                                                            .room = &room};
  begin_call(&call);
  int own_error = 0;
  const int *error = place_error(&call, &own_error);
  int result = real(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7],
                    words[8], words[9], words[10], words[11], words[12], words[13]);
  call.has_failed = error ? *error : result;
  return result;
}
