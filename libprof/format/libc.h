/* What we use of glibc after 2.28, and of the kernel's headers after 4.18. A build for those also
 * runs on later ones, and must lose nothing there. */
#pragma once

#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The same on every processor. A kernel that lacks one gives an error. */
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef CLOSE_RANGE_UNSHARE
#define CLOSE_RANGE_UNSHARE (1U << 1)
#endif

#if !__GLIBC_PREREQ(2, 30)
#include <pthread.h>
#include <semaphore.h>

#define gettid() ((pid_t)syscall(SYS_gettid))
#define tgkill(process, thread, number) syscall(SYS_tgkill, process, thread, number)

/* Only to be wrapped. */
int pthread_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_mutex_clocklock(pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockrdlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockwrlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int pthread_clockjoin_np(pthread_t, void **, clockid_t, const struct timespec *);
int sem_clockwait(sem_t *, clockid_t, const struct timespec *);
#endif

#if !__GLIBC_PREREQ(2, 34)
int execveat(int, const char *, char *const[], char *const[], int);
#endif

/* Whether the process has never had a second thread. Before glibc 2.32 it is never sure. */
#if __GLIBC_PREREQ(2, 32)
#include <sys/single_threaded.h>

static inline bool parspan_is_single_threaded(void) {
  return __libc_single_threaded;
}
#else
extern char parspan_libc_single_threaded __asm__("__libc_single_threaded") __attribute__((weak));

static inline bool parspan_is_single_threaded(void) {
  return &parspan_libc_single_threaded && parspan_libc_single_threaded;
}
#endif
