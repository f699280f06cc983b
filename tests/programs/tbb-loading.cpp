/* oneTBB in unusual company. This builds as a plug-in too. */
#include "tbb-cases.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tbb/concurrent_queue.h>
#include <tbb/parallel_for.h>

static void loop() {
  std::atomic<int> sum{0};
  auto body = [&](int i) {
    burn(20);
    sum += i;
  };
  tbb::parallel_for(0, 3, body, tbb::simple_partitioner()); // @loop
  CHECK(sum == 3);
}

extern "C" int plugin_run() {
  tbb::task_group group;
  group.run(Burn{20}); // @task
  loop();
  group.wait();
  return 42;
}

static struct Ends {
  Ends() {
    if (getenv("AT_BOTH_ENDS"))
      printf("%d\n", plugin_run());
  }
  ~Ends() {
    if (getenv("AT_BOTH_ENDS"))
      printf("%d\n", plugin_run());
  }
} ends;

static void nothing() {
  puts("nothing");
}

static void plain() {
  printf("%d\n", plugin_run());
}

static void with_openmp() {
#pragma omp parallel for schedule(dynamic) num_threads(2) // @outer
  for (int i = 0; i < 2; i++)
    loop();
  tbb::task_group group;
  group.run([] {
#pragma omp parallel for schedule(dynamic) num_threads(2) // @inner
    for (int i = 0; i < 3; i++)
      burn(20);
  });
  group.wait();
}

static void exit_in_task() {
  tbb::task_group group;
  group.run_and_wait([] {
    burn(20);
    exit(3);
  });
}

/* The program ends while the kernel holds a worker in the last steps of its task, as when that maps
 * a chunk. Waiting for a child that shares its memory is a sure way to be held so. */
static void held_at_exit() {
  static std::atomic<bool> is_held;
  static char stack[1 << 16];
  static auto *const group = new tbb::task_group;
  group->run([] {
    auto hold = [](void *) {
      is_held = true;
      timespec nap = {0, 100000000};
      return static_cast<int>(syscall(SYS_nanosleep, &nap, nullptr));
    };
    CHECK(clone(hold, stack + sizeof stack, CLONE_VM | CLONE_VFORK, nullptr) > 0);
  });
  while (!is_held)
    usleep(1000);
}

static void held_at_sudden_exit() {
  held_at_exit();
  _exit(0);
}

static void forked() {
  plain();
  fflush(stdout);
  pid_t child = fork();
  if (child == 0) {
    plain();
    fflush(stdout);
    _exit(0);
  }
  int status = 1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void queue() {
  tbb::concurrent_bounded_queue<int> items;
  std::thread producer([&] {
    plugin_run();
    items.push(7);
  });
  int item = 0;
  items.pop(item);
  burn(20);
  producer.join();
  CHECK(item == 7);
}

/* A task that writes to the words that oneTBB reserves, as a later version might. */
struct Foreign : tbb::detail::d1::task {
  explicit Foreign(tbb::detail::d1::wait_context &wait) : wait(wait) {
    reinterpret_cast<uint64_t *>(this)[7] = 7;
  }
  task *execute(tbb::detail::d1::execution_data &) override {
    printf("%d\n", static_cast<int>(reinterpret_cast<uint64_t *>(this)[7]));
    wait.release();
    return nullptr;
  }
  task *cancel(tbb::detail::d1::execution_data &) override {
    return nullptr;
  }

private:
  tbb::detail::d1::wait_context &wait;
};

static void foreign_task() {
  tbb::task_group_context context;
  tbb::detail::d1::wait_context wait(1);
  Foreign task(wait);
  tbb::detail::d1::spawn(task, context);
  tbb::detail::d1::wait(wait, context);
}

MAIN(CASE(nothing), CASE(plain), CASE(with_openmp), CASE(exit_in_task), CASE(held_at_exit),
     CASE(held_at_sudden_exit), CASE(forked), CASE(queue), CASE(foreign_task))
