/* The faults under which the shim has state of its own: it keeps some for each task and thread. */
#include "tbb-cases.h"

#include <csignal>
#include <fcntl.h>
#include <sys/resource.h>

static void four_tasks() {
  tbb::task_group group;
  for (int i = 0; i < 4; i++)
    group.run(Burn{20});
  group.wait();
}

static void killed_in_task() {
  four_tasks();
  tbb::task_group group;
  group.run([] { raise(SIGKILL); });
  group.wait();
}

static void starts_without_descriptors() {
  const rlimit few = {16, 16};
  setrlimit(RLIMIT_NOFILE, &few);
  while (open("/dev/null", O_RDONLY) >= 0)
    ;
  four_tasks();
  puts("finished");
}

static void one_task() {
  tbb::task_group group;
  group.run([] {});
  group.wait();
}

static void short_threads() {
  for (int i = 0; i < 2000; i++)
    std::thread(one_task).join();
}

static void add_link(tbb::task_group &group, int left) {
  if (left % 100000 == 1)
    burn(20);
  if (left > 0)
    group.run([&group, left] { add_link(group, left - 1); });
}

static void deep_chain() {
  tbb::task_group group;
  add_link(group, 1000000);
  group.wait();
  puts("finished");
}

MAIN(CASE(four_tasks), CASE(starts_without_descriptors), CASE(killed_in_task), CASE(short_threads),
     CASE(deep_chain))
