/* libomp's destructor spins until its workers are idle. If they outnumber the CPUs, that takes a
 * time slice, and no event marks its start. Our own destructor runs shortly before it. */
#include "callbacks.h"

/* Other libraries' destructors run in between, and more than this, about 15 ms, would be their
 * work. */
#define LONGEST_SPIN_INTERVALS 300

static const uint8_t *exit_cursor;

__attribute__((destructor)) static void note_exit(void) {
  PARSPAN_VISIT();
  ParspanThread *thread = parspan_omp_recorder();
  cpu_set_t mask;
  if (!thread || parspan_omp.frame->outer || !parspan_omp.frame->inner ||
      sched_getaffinity(0, sizeof mask, &mask) != 0 ||
      parspan_omp.frame->inner->size <= (unsigned)CPU_COUNT(&mask))
    return;
  parspan_emit(thread, PARSPAN_EVENT_TICK);
  exit_cursor = thread->cursor;
}

void parspan_shutdown_end_spin(void) {
  ParspanThread *thread = parspan_omp_recorder();
  if (!thread || thread->cursor != exit_cursor ||
      parspan_arch_ticks() - thread->last_ticks > LONGEST_SPIN_INTERVALS * thread->long_ticks)
    return;
  parspan_event_commit(thread,
                       parspan_event_open_at(thread, PARSPAN_EVENT_WAIT, thread->last_ticks));
  parspan_emit(thread, PARSPAN_EVENT_RESUME);
}
