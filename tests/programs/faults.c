/* Programs that end badly, or that run short of something. */
#include "burn.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
  FEW_DESCRIPTORS = 16,
  TEAM_SIZE = 300,
  SHORT_THREADS = 3000,
  CHAIN_LENGTH = 1000000
};

/* Work is 120 ms, and span is 30 ms. */
static void four_tasks(void) {
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 4; i++) {
#pragma omp task // @task
    burn(30);
  }
}

static void spawn_empty_tasks(int count) {
  for (int i = 0; i < count; i++) {
#pragma omp task
    __asm__ volatile("");
  }
}

static void many_tasks(void) {
#pragma omp parallel
#pragma omp single
  spawn_empty_tasks(300000);
  puts("finished");
}

static void end_in_task(void (*end)(void)) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  four_tasks();
#pragma omp parallel
#pragma omp single
#pragma omp task
  end();
}

static void write_to_constant(void) {
  static const int constant = 1;
  *(volatile int *)&constant = 0;
}

static void leave_at_once(void) {
  _exit(5);
}

static void crashes(void) {
  end_in_task(write_to_constant);
}

static void leaves_at_once(void) {
  end_in_task(leave_at_once);
}

static void limit_descriptors(void) {
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){FEW_DESCRIPTORS, FEW_DESCRIPTORS});
}

static void uses_up_descriptors(void) {
  four_tasks();
  limit_descriptors();
  while (open("/dev/null", O_RDONLY) >= 0)
    ;
  many_tasks();
}

/* Its file gets the number of standard error, and then the recorder has something to say. */
static void reuses_standard_error(void) {
  four_tasks();
  close(STDERR_FILENO);
  if (open("own", O_WRONLY | O_CREAT, 0666) != STDERR_FILENO)
    abort();
  many_tasks();
}

static void limits_file_size(void) {
  four_tasks();
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){0});
  many_tasks();
}

/* One thread at a time needs a descriptor, so none is refused one. */
static void crowd_with_few_descriptors(void) {
  int refused = 0;
  limit_descriptors();
#pragma omp parallel num_threads(TEAM_SIZE)
  for (int i = 0; i < 10; i++) {
    spawn_empty_tasks(100);
#pragma omp critical
    refused += close(open("/dev/null", O_RDONLY)) != 0;
  }
  printf("%d refused\n", refused);
}

static void *one_task(void *unused) {
#pragma omp parallel num_threads(1)
  spawn_empty_tasks(1);
  return NULL;
}

static int count_mappings(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  int count = 0;
  for (int c; (c = getc(maps)) != EOF;)
    count += c == '\n';
  fclose(maps);
  return count;
}

static void short_threads(void) {
  four_tasks();
  for (int i = 0; i < SHORT_THREADS; i++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, one_task, NULL) != 0 || pthread_join(thread, NULL) != 0)
      abort();
  }
  printf("%d\n", count_mappings());
}

static void add_link(int left) { // NOLINT(misc-no-recursion)
  if (left % (CHAIN_LENGTH / 10) == 1)
    burn(20);
  if (left > 0) {
#pragma omp task // @link
    add_link(left - 1);
  }
}

static void deep_chain(void) {
#pragma omp parallel
#pragma omp single
  add_link(CHAIN_LENGTH);
}

static void awaits_input(void) {
  four_tasks();
  puts("ready");
  fflush(stdout);
  getchar();
  many_tasks();
}

static void overruns(void) {
  four_tasks();
  volatile char *volatile block = malloc(1);
  block[1] = 0;
  free((void *)block);
}

MAIN(CASE(four_tasks), CASE(many_tasks), CASE(crashes), CASE(leaves_at_once),
     CASE(uses_up_descriptors), CASE(crowd_with_few_descriptors), CASE(short_threads),
     CASE(deep_chain), CASE(awaits_input), CASE(overruns), CASE(reuses_standard_error),
     CASE(limits_file_size))
