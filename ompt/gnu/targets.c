/* Target regions. On the host, one is a task whose body starts afresh outside any team. */
#include "tasks.h"

#include <string.h>

enum {
  DEFAULT_DEVICE = -1,
  HOST_DEVICE = -2,
  TARGET_NOWAIT = 1,
  MAP_WORD = 13, /* a value that takes the place of an address, and is passed on as it is */
};

/* Stands before the addresses that the body is given, as so many more of them. */
typedef struct {
  ParspanTaskHeader header;
  ParspanRuntime *runtime;
  ParspanGnuBody *body;
} Target;

#define TARGET_WORDS (sizeof(Target) / sizeof(void *))

bool parspan_gnu_has_offloaded;

/* libgomp finds a device's code by the address of the body, which must then be the program's. */
static bool is_on_host(const ParspanRuntime *runtime, int device) {
  int devices = device == HOST_DEVICE ? 0 : PARSPAN_ASK(omp_get_num_devices, runtime);
  if (devices && device == DEFAULT_DEVICE)
    device = PARSPAN_ASK(omp_get_default_device, runtime);
  if (device < 0 || device >= devices)
    return true;
  __atomic_store_n(&parspan_gnu_has_offloaded, true, __ATOMIC_RELAXED);
  parspan_notice(PARSPAN_NOTICE_OFFLOADED, 0, NULL);
  return false;
}

static void run_outside_team(ParspanRuntime *runtime, ParspanGnuBody *body, void *addresses) {
  ParspanFrame *frame = parspan_frame_push(runtime);
  body(addresses);
  if (frame && frame == parspan_omp.frame)
    parspan_omp.frame = frame->outer;
}

static void run_target(void *addresses) {
  const Target *target = (const Target *)addresses - 1;
  run_outside_team(target->runtime, target->body, addresses);
}

static void run_as_plain_code(void *target) {
  run_target((Target *)target + 1);
}

/* Without nowait and dependences it is no more than a call. */
static ParspanGnuBody *submit(Target *target, ParspanFrame *frame, const void *caller,
                              unsigned flags, void **dependences) {
  if (!(flags & TARGET_NOWAIT) && !dependences)
    return run_as_plain_code;
  ParspanPlace place = {.call = caller, .body = target->body};
  target->header = parspan_gnu_header(frame, run_target, parspan_site(PARSPAN_SITE_TASK, &place),
                                      flags & TARGET_NOWAIT, 0);
  target->header.offset = sizeof *target;
  parspan_gnu_submit(target->runtime, frame, &target->header, dependences);
  return parspan_gnu_run_task;
}

/* libgomp may run other tasks while it waits for dependences. */
static void leave_to_device(ParspanFrame *frame, void **dependences) {
  if (frame)
    frame->never_idles = false;
  if (frame && dependences) {
    parspan_emit(parspan_thread, PARSPAN_EVENT_TICK);
    frame->running.activity = PARSPAN_MAY_WAIT;
  }
}

PARSPAN_EXPORT void GOMP_target_ext(int device, ParspanGnuBody *body, size_t count,
                                    void **addresses, size_t *sizes, unsigned short *kinds,
                                    unsigned flags, void **dependences, void **arguments) {
  ParspanRuntime *runtime = parspan_gnu_runtime(body);
  __auto_type real = PARSPAN_REAL_OR_OTHER(GOMP_target_ext, runtime, body);
  ParspanFrame *frame = parspan_gnu_frame(runtime);
  if (frame && is_on_host(runtime, device)) {
    size_t all = TARGET_WORDS + count;
    void *all_addresses[all];
    size_t all_sizes[all];
    unsigned short all_kinds[all];
    for (size_t i = 0; i < all; i++) {
      bool is_ours = i < TARGET_WORDS;
      all_addresses[i] = is_ours ? NULL : addresses[i - TARGET_WORDS];
      all_sizes[i] = is_ours ? 0 : sizes[i - TARGET_WORDS];
      all_kinds[i] = is_ours ? MAP_WORD : kinds[i - TARGET_WORDS];
    }
    Target target = {.runtime = runtime, .body = body};
    ParspanGnuBody *run = submit(&target, frame, PARSPAN_CALLER(), flags, dependences);
    memcpy(all_addresses, &target, sizeof target);
    real(device, run, all, all_addresses, all_sizes, all_kinds, flags, dependences, arguments);
  } else {
    leave_to_device(frame, dependences);
    real(device, body, count, addresses, sizes, kinds, flags, dependences, arguments);
  }
  if (frame)
    parspan_gnu_resume(frame);
}

/* That of gcc 4.9 and 5, which has neither nowait nor dependences. */
PARSPAN_EXPORT void GOMP_target(int device, ParspanGnuBody *body, const void *unused, size_t count,
                                void **addresses, size_t *sizes, unsigned char *kinds) {
  ParspanRuntime *runtime = parspan_gnu_runtime(body);
  bool is_seen = parspan_gnu_frame(runtime) && is_on_host(runtime, device);
  ParspanFrame *frame = is_seen ? parspan_frame_push(runtime) : NULL;
  PARSPAN_REAL(GOMP_target, runtime)(device, body, unused, count, addresses, sizes, kinds);
  if (frame && frame == parspan_omp.frame)
    parspan_omp.frame = frame->outer;
}

/* On the host nothing is moved, and only the dependences are left. Returns those that libgomp is
 * still to be given. */
static void **order_transfer(ParspanRuntime *runtime, ParspanFrame *frame, const void *caller,
                             int device, unsigned flags, void **dependences) {
  if (!frame || !dependences)
    return dependences;
  if (!is_on_host(runtime, device)) {
    leave_to_device(frame, dependences);
  } else if (flags & TARGET_NOWAIT) {
    parspan_gnu_spawn_empty(runtime, caller, dependences);
    return NULL;
  } else {
    parspan_gnu_await(runtime, frame, dependences);
  }
  return dependences;
}

#define WRAP_TRANSFER(name)                                                                        \
  PARSPAN_EXPORT void name(int device, size_t count, void **addresses, size_t *sizes,              \
                           unsigned short *kinds, unsigned flags, void **dependences) {            \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    ParspanFrame *frame = parspan_gnu_frame(runtime);                                              \
    dependences = order_transfer(runtime, frame, PARSPAN_CALLER(), device, flags, dependences);    \
    __auto_type real = PARSPAN_REAL_OR_OTHER(name, runtime, PARSPAN_CALLER());                     \
    real(device, count, addresses, sizes, kinds, flags, dependences);                              \
    if (frame)                                                                                     \
      parspan_gnu_resume(frame);                                                                   \
  }

WRAP_TRANSFER(GOMP_target_update_ext)
WRAP_TRANSFER(GOMP_target_enter_exit_data)
