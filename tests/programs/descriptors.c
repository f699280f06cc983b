/* Meets the recorder in the table of descriptors. Its own open() and pwrite() pick the moment. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "burn.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  FIRST_FREE = 3,
  WITNESS = 40
};

static _Atomic int is_armed, is_slow, opens, opens_in_own_table, signals;
static sem_t asked, answered;

int open64(const char *path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  int mode = va_arg(arguments, int);
  va_end(arguments);
  Dl_info caller;
  if (!__libc_single_threaded && dladdr(__builtin_return_address(0), &caller) &&
      strstr(caller.dli_fname, "libparspan-")) {
    opens++;
    opens_in_own_table += fcntl(WITNESS, F_GETFD) >= 0;
  }
  return openat(AT_FDCWD, path, flags, mode);
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off_t offset) {
  if (is_slow)
    usleep(20000);
  if (is_armed) {
    is_armed = 0;
    sem_post(&asked);
    sem_wait(&answered);
  }
  return syscall(SYS_pwrite64, fd, bytes, size, offset);
}

static void many_tasks(int threads) {
#pragma omp parallel num_threads(threads)
#pragma omp single
  for (int i = 0; i < 100000; i++) {
#pragma omp task
    __asm__ volatile("");
  }
}

static void *replace_descriptors(void *unused) {
  is_armed = 1;
  sem_wait(&asked);
  closefrom(FIRST_FREE);
  if (open("own", O_RDWR | O_CREAT, 0666) != FIRST_FREE)
    abort();
  sem_post(&answered);
  return NULL;
}

static void closes_as_a_chunk_is_added(void) {
  pthread_t thread;
  sem_init(&asked, 0, 0);
  sem_init(&answered, 0, 0);
  pthread_create(&thread, NULL, replace_descriptors, NULL);
  while (!is_armed)
    usleep(1000);
  many_tasks(1);
  pthread_join(thread, NULL);
  printf("%ld bytes\n", (long)lseek(FIRST_FREE, 0, SEEK_END));
}

static void forbid(unsigned call, unsigned error) {
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}) != 0)
    abort();
}

static void closes_without_close_range(void) {
  forbid(SYS_close_range, EPERM);
  closes_as_a_chunk_is_added();
}

static void may_start_no_more_threads(void) {
  many_tasks(2);
  forbid(SYS_clone, EAGAIN);
  many_tasks(2);
}

static void count_signal(int number) {
  signals++;
}

static void looks_for_traces(void) {
  dup2(STDIN_FILENO, WITNESS);
  signal(SIGCHLD, count_signal);
  many_tasks(1);
  int was_alone = __libc_single_threaded != 0;
  many_tasks(2);
#pragma omp parallel num_threads(2)
  usleep(5000);
  printf("alone %d, opened %d, here %d, signals %d, child %d\n", was_alone, opens > 0,
         opens_in_own_table, signals, waitpid(-1, NULL, __WALL | WNOHANG));
}

/* Each burst is shorter than the sampler's period. Work is 200 ms. */
static void naps(void) {
#pragma omp parallel num_threads(2)
  for (int i = 0; i < 100; i++) {
#pragma omp task if (0)
    {
      burn(1);
      usleep(2000);
    }
  }
}

extern void parspan_annotate_1(int begins, const char *name, size_t length) __attribute__((weak));

/* Each long name needs a new chunk of facts, in the midst of a strand. */
static void waits_for_the_recorder(void) {
  static char name[4000];
  many_tasks(2);
  is_slow = 1;
  for (int i = 0; i < 10; i++) {
    memset(name, 'a' + i, sizeof name);
    parspan_annotate_1(1, name, sizeof name);
    parspan_annotate_1(0, name, sizeof name);
  }
}

MAIN(CASE(waits_for_the_recorder), CASE(closes_as_a_chunk_is_added),
     CASE(closes_without_close_range), CASE(may_start_no_more_threads), CASE(looks_for_traces),
     CASE(naps))
