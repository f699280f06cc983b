/* A process's samples: when each thread was where, and what called that code. */
#pragma once

#include "profile/part.h"

#define PARSPAN_VDSO "[vdso]"
/* The function of a sample in a procedure linkage table. It belongs to its caller. */
#define PARSPAN_STUBS "[call stubs]"

typedef enum {
  PARSPAN_ROLE_USER,
  PARSPAN_ROLE_SYSTEM,   /* any other library that the system has installed, or an interpreter */
  PARSPAN_ROLE_LANGUAGE, /* libc and the like, the loader and the vdso */
  PARSPAN_ROLE_RUNTIME,  /* OpenMP's, oneTBB's or parspan's own */
} ParspanModuleRole;

/* NULL is code in no file, which is the user's. */
ParspanModuleRole parspan_module_role(const char *path);
bool parspan_module_is_interpreter(const char *path);

/* One address in a module. A caller's is within its call instruction. */
typedef struct {
  const char *module; /* its path, or NULL */
  uint64_t offset;
  bool is_library; /* the module is the system's, a runtime or the recorder, and not the user's */
  /* ParspanSourceName for each function that it was inlined through, innermost first. There is at
   * least one once the part has been named, and the last always has a function. */
  GArray *names;
  ParspanGuard guard; /* that is held there */
  uint32_t module_index;
  uint32_t number;    /* in the samples file */
  bool spins;         /* it is in a loop that only waits for memory to change */
  bool was_looked_up; /* its names are from the module, and not yet in the samples file */
} ParspanCode;

/* A stack, as its innermost code and the stack that called it. Stack 0 is empty, and a caller comes
 * before its callees. Stacks end below the runtime that called the task's or the region's body. */
typedef struct {
  uint32_t caller;
  uint32_t code;
  uint32_t number; /* in the samples file */
  ParspanThreadMode mode;
  ParspanSharing sharing; /* all 0 if it has none */
  const char *variable;   /* that it shares, if that is a global one */
} ParspanStack;

typedef struct {
  uint64_t time_ns;   /* since the process began */
  uint32_t stack;     /* never 0 */
  uint32_t weight_ns; /* the CPU time that it stands for */
  /* In the innermost region's body on its stack, and the outermost found site of any other. */
  ParspanActivity activities[2];
  ParspanGlimpse glimpse;
} ParspanSample;

/* Times a window that ran from a sample at `start_ns` to the thread's next event. */
static inline void parspan_glimpse_end_window(ParspanGlimpse *glimpse, uint64_t start_ns,
                                              uint64_t event_ns) {
  if (glimpse->window.end == PARSPAN_WINDOW_ENDED && !glimpse->window.ns)
    glimpse->window.ns = (uint32_t)MIN(event_ns - MIN(start_ns, event_ns), UINT32_MAX);
}

struct ParspanSamples {
  GArray *codes;             /* ParspanCode */
  GArray *stacks;            /* ParspanStack */
  GHashTable *by_stream;     /* a GArray of ParspanSample, in order of time */
  GHashTable *folded_stacks; /* those of a folded graph's hits, by their numbers */
  bool by_timer;             /* and not by perf_event */
  bool sees_kernel;          /* time in the kernel is charged to the code that entered it */
  bool is_emulated;          /* so that they show traffic and contended lines */
  double bytes_per_ns;       /* that one thread streams on their machine; 0 if it is not known */
  GPtrArray *variables;      /* owns the stacks' */
  bool shows_teams;          /* some have an activity that changes the graph */
  bool damaged;
  uint64_t lost;   /* in the whole run, whose processes share the rings */
  bool gave_way;   /* the program took the timer's signal, and was not sampled from then on */
  GArray *modules; /* ParspanRecordedModule, by index */
};

/* With only the empty stack. */
ParspanSamples *parspan_samples_new(void);
/* Reads the part's samples from the file that it names. Whatever goes wrong is `damaged`. The part
 * gains any found sites that it lacks. */
ParspanSamples *parspan_samples_open(ParspanPart *part);
void parspan_samples_free(ParspanSamples *samples);
