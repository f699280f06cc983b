/* What libomp's callbacks share. */
#pragma once

#include "ompt/teams.h"

#include <omp-tools.h>

/* By the runtime's index; set when it starts the tool. */
extern ompt_get_task_info_t parspan_get_task_info[PARSPAN_MAX_RUNTIMES];

/* In one of libgomp's teams, code that clang compiled is outside any region. */
static inline bool parspan_frame_is_libomps(const ParspanFrame *frame) {
  return frame->runtime && !parspan_is_libgomp(frame->runtime);
}

static inline ParspanThread *parspan_libomp_team_recorder(void) {
  ParspanThread *thread = parspan_omp_team_recorder();
  return thread && parspan_frame_is_libomps(parspan_omp.frame) ? thread : NULL;
}

/* The hinted place if there is one, or else OMPT's address. */
static inline uint32_t parspan_omp_take_site(ParspanSiteKind kind, ParspanPlace *hint,
                                             const void *address) {
  uint32_t site = hint->call ? parspan_site(kind, hint) : parspan_site_at(kind, address);
  hint->call = NULL;
  return site;
}

/* Warns of a value that this build's OpenMP does not define. */
void parspan_omp_notice_unknown(const char *what, unsigned value);

/* Each file registers its callbacks, and returns whether the runtime gave the essential ones. */
bool parspan_regions_register(ompt_set_callback_t set);
bool parspan_tasks_register(ompt_set_callback_t set);
bool parspan_waits_register(ompt_set_callback_t set);
void parspan_worksharing_register(ompt_set_callback_t set);
void parspan_mutexes_register(ompt_set_callback_t set);

static inline bool parspan_is_delivered(ompt_set_result_t result) {
  return result == ompt_set_always;
}

#define PARSPAN_REGISTER(set, event, type, handler)                                                \
  ({                                                                                               \
    type checked = handler;                                                                        \
    parspan_is_delivered((set)(event, (ompt_callback_t)checked));                                  \
  })

/* tasks.c: call with the task that an event names as running. */
void parspan_tasks_settle_untied(ParspanThread *thread, const ompt_data_t *running);

/* A task's ompt_data_t holds its ID above these flags. An implicit task's stays 0. */
enum {
  PARSPAN_TASK_FINAL = 1,
  PARSPAN_TASK_UNTIED = 2,
  PARSPAN_TASK_STARTED = 4,
  PARSPAN_TASK_FULFILLED = 8,
  PARSPAN_TASK_FLAG_BITS = 4,
};

static inline void parspan_tasks_settle(ParspanThread *thread, const ompt_data_t *running) {
  if (PARSPAN_UNLIKELY(parspan_omp.task & PARSPAN_TASK_UNTIED))
    parspan_tasks_settle_untied(thread, running);
}

/* shutdown.c: call when the runtime ends a thread. */
void parspan_shutdown_end_spin(void);
