/* Ends the recording of a process, however its program leaves. */
#include "record/ending.h"

#include "format/aside.h"
#include "format/missed.h"
#include "record/machine.h"
#include "record/process.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *own_path;

static uint64_t excess(uint64_t value, uint64_t base) {
  return value - MIN(value, base);
}

static void record_exit(bool is_final, bool is_in_handler) {
  uint64_t ticks = parspan_arch_ticks();
  uint64_t all_ns = parspan_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  struct rusage usage = {0};
  getrusage(RUSAGE_SELF, &usage);
  uint64_t kernel_ns =
      (uint64_t)usage.ru_stime.tv_sec * PARSPAN_NS_PER_S + (uint64_t)usage.ru_stime.tv_usec * 1000;
  uint64_t known_ns = parspan_threads_finish(is_final) + parspan_helpers_cpu_ns() +
                      parspan_aside_cpu_ns() + parspan_process.earlier_threads_ns;
  uint64_t throttled_ns = is_in_handler ? 0 : parspan_machine_read("").throttled_ns;
  /* getrusage() also counts what the launcher had resident when it started the program. */
  uint64_t peak_kib = is_in_handler ? 0 : parspan_peak_resident_kib();
  parspan_fact(
      PARSPAN_RECORD_EXIT,
      PARSPAN_FIELDS(PARSPAN_NUMBER(ticks), PARSPAN_NUMBER(excess(all_ns, known_ns)),
                     PARSPAN_NUMBER(excess(throttled_ns, parspan_process.throttled_before_ns)),
                     PARSPAN_NUMBER(kernel_ns), PARSPAN_NUMBER(all_ns),
                     PARSPAN_NUMBER((uint64_t)usage.ru_minflt),
                     PARSPAN_NUMBER(peak_kib ? peak_kib : (uint64_t)usage.ru_maxrss)));
}

/* After vfork() or a raw fork, the recorder's state is the parent's. A signal handler that has
 * interrupted the recorder finds it half written. */
static bool may_write(void) {
  return parspan_process.pid == getpid() && !parspan_holds_spin_lock &&
         !(parspan_thread && parspan_thread->is_writing);
}

/* A handler may have little stack, and may have interrupted the loader or the allocator. So it goes
 * without the throttled time and the list of runtimes that were merely loaded. */
static bool end(bool is_final, bool is_in_handler) {
  if (!may_write())
    return false;
  bool has_expired = parspan_process_check_deadline();
  if (has_expired && parspan_thread) /* its last strand may have begun before the deadline */
    parspan_emit(parspan_thread, PARSPAN_EVENT_TICK);
  if (has_expired || !parspan_process_is_recording())
    return false;
  PARSPAN_VISIT();
  parspan_stragglers_await();
  if (!is_in_handler)
    parspan_modules_notice_runtimes();
  parspan_spin_lock(&parspan_process.ending_lock);
  record_exit(is_final, is_in_handler);
  if (is_final)
    parspan_process_close();
  parspan_spin_unlock(&parspan_process.ending_lock);
  return true;
}

/* A handler blocks its own signal, unless it asked not to. */
static bool may_be_in_handler(void) {
  sigset_t blocked;
  sigemptyset(&blocked);
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  for (int number = 1; number < NSIG; number++)
    if (sigismember(&blocked, number) == 1)
      return true;
  return parspan_is_on_signal_stack();
}

__attribute__((destructor)) static void end_at_exit(void) {
  end(true, false);
}

void parspan_ending_now(void) {
  end(true, may_be_in_handler());
}

bool parspan_ending_announce(void) {
  return end(false, may_be_in_handler());
}

void parspan_ending_revoke(void) {
  if (may_write())
    parspan_fact(PARSPAN_RECORD_STAYED, NULL, 0);
}

__attribute__((constructor)) static void find_own_path(void) {
  Dl_info info;
  own_path = dladdr(&own_path, &info) ? info.dli_fname : NULL;
}

/* access() asks for the real user, and leaves out the capabilities that exec() will drop. */
void parspan_ending_check_successor(void) {
  PARSPAN_VISIT();
  if (own_path && access(own_path, R_OK) != 0 && errno == EACCES)
    parspan_process_tell_launcher(PARSPAN_MISSED_UNREADABLE);
}
