/* Hooks the memory calls as UCX does: each takes a lock that the program's own calls take too. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t lock;
static int is_hooked;
static long events;

static void note_event(void) {
  if (!is_hooked)
    return;
  if (pthread_mutex_lock(&lock))
    abort();
  events++;
  pthread_mutex_unlock(&lock);
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
  note_event();
  return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

int munmap(void *address, size_t size) {
  note_event();
  return (int)syscall(SYS_munmap, address, size);
}

int madvise(void *address, size_t size, int advice) {
  note_event();
  return (int)syscall(SYS_madvise, address, size, advice);
}

int main(void) {
  pthread_mutexattr_t checked;
  pthread_mutexattr_init(&checked);
  pthread_mutexattr_settype(&checked, PTHREAD_MUTEX_ERRORCHECK);
  pthread_mutex_init(&lock, &checked);
#pragma omp parallel num_threads(1)
  {
    is_hooked = 1;
    for (int i = 0; i < 100000; i++)
      note_event();
    is_hooked = 0;
  }
  printf("%ld\n", events);
}
