/* Steps that open files, taken where the program cannot meet their descriptors. In the program's
 * table, one of ours would take a number that another thread wants, and a thread that closes it
 * could put a file of its own in its place. */
#pragma once

#include <stdint.h>

/* A thread cannot read what the kernel spends on ending it, so each is credited with this. */
#define PARSPAN_THREAD_END_NS 50000U

/* Returns 0 or an errno value, and leaves no descriptor open. It may run on another kernel thread,
 * with the caller's memory and thread-local storage but none of its descriptors. So it cannot use
 * gettid(), the thread's CPU clock or standard error. After EMFILE it may be run again. */
typedef int (*ParspanAsideFunc)(void *data);

/* Until this is called, as in the launcher, parspan_aside() is a plain call. */
void parspan_aside_enable(void);
/* Returns what `run` does. Safe in a signal handler and after vfork(), and it may be nested. */
int parspan_aside(ParspanAsideFunc run, void *data);
/* The CPU time of the other kernel threads so far. It is the process's, but not the program's. */
uint64_t parspan_aside_cpu_ns(void);

/* How the calling thread has slept so far while others took its steps. */
typedef struct {
  long count;
  uint64_t ns;
} ParspanAsideSleeps;

ParspanAsideSleeps parspan_aside_sleeps(void);
/* All the calling thread's voluntary switches, those too. */
long parspan_count_sleeps(void);
/* In a forked child, whose totals start again. */
void parspan_aside_forget(void);
