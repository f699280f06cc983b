/* The cycle counter against a simulated perf page. The linker sends its clock and its system call
 * here, so nothing depends on the machine or on real time. */
#include "format/arch.h"
#include "record/counter.h"

#include <errno.h>
#include <glib.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define WIDTH 48
#define REGISTER_MASK ((UINT64_C(1) << WIDTH) - 1)

static struct {
  struct perf_event_mmap_page page;
  uint64_t pmc;
  uint64_t now_ns;
  uint64_t read_ns; /* what one read costs */
  double ghz;
  unsigned reads;
  bool interrupts; /* the kernel reloads the register in the middle of the next read */
  int open_error;
  bool kernel_forbidden;
} fake;

int fake_clock_gettime(clockid_t clock, struct timespec *now) __asm__("__wrap_clock_gettime");
long fake_syscall(long number, ...) __asm__("__wrap_syscall");

int fake_clock_gettime(clockid_t clock, struct timespec *now) {
  fake.now_ns += 20;
  *now = (struct timespec){0, (long)fake.now_ns};
  return 0;
}

long fake_syscall(long number, ...) {
  va_list arguments;
  va_start(arguments, number);
  const struct perf_event_attr *attr = va_arg(arguments, const struct perf_event_attr *);
  va_end(arguments);
  errno = fake.kernel_forbidden && !attr->exclude_kernel ? EACCES : fake.open_error;
  int fd = errno ? -1 : memfd_create("perf page", MFD_CLOEXEC);
  if (fd >= 0)
    g_assert_cmpint(write(fd, &fake.page, sizeof fake.page), ==, sizeof fake.page);
  return fd;
}

static uint64_t read_pmc(uint32_t index) {
  g_assert_cmpuint(index + 1, ==, fake.page.index);
  fake.reads++;
  fake.now_ns += fake.read_ns;
  if (fake.interrupts) {
    fake.interrupts = false;
    fake.page.lock += 2;
    fake.page.offset += 5000;
    fake.pmc -= 5000;
  }
  return (fake.pmc + (uint64_t)(fake.ghz * (double)fake.now_ns)) & REGISTER_MASK;
}

/* The kernel starts the register below zero, and makes up for it in the offset. */
static ParspanCounter started_counter(void) {
  fake = (__typeof__(fake)){
      .page = {.index = 3, .offset = 1000, .pmc_width = WIDTH, .cap_user_rdpmc = 1},
      .pmc = (uint64_t)-1000};
  ParspanCounter counter = {&fake.page};
  uint64_t cycles;
  g_assert_false(parspan_counter_advance(&counter, read_pmc, &cycles));
  return counter;
}

/* -1: not counted. */
static int64_t run_for(ParspanCounter *counter, uint64_t cycles) {
  fake.pmc += cycles;
  return parspan_counter_advance(counter, read_pmc, &cycles) ? (int64_t)cycles : -1;
}

static void test_width_wraps(void) {
  ParspanCounter counter = started_counter();
  g_assert_cmpint(run_for(&counter, 999), ==, 999);
  g_assert_cmpint(run_for(&counter, 2), ==, 2);
  g_assert_cmpint(run_for(&counter, UINT64_C(1) << 40), ==, INT64_C(1) << 40);
}

static void test_sequence_lock(void) {
  ParspanCounter counter = started_counter();
  fake.interrupts = true;
  fake.reads = 0;
  g_assert_cmpint(run_for(&counter, 300), ==, 300);
  g_assert_cmpuint(fake.reads, ==, 2);
}

static void test_thread_scheduled_out(void) {
  ParspanCounter counter = started_counter();
  fake.page.lock += 2;
  fake.page.index = 1;
  fake.page.offset += 700;
  fake.page.time_enabled = fake.page.time_running = 90000;
  g_assert_cmpint(run_for(&counter, 50), ==, 750);
}

static void test_multiplexed(void) {
  ParspanCounter counter = started_counter();
  fake.page.time_enabled = 9000;
  fake.page.time_running = 4000;
  g_assert_cmpint(run_for(&counter, 50), ==, -1);
  g_assert_cmpint(run_for(&counter, 60), ==, 60);
}

static void test_other_kind_of_core(void) {
  ParspanCounter counter = started_counter();
  fake.page.index = 0;
  fake.reads = 0;
  g_assert_cmpint(run_for(&counter, 10), ==, -1);
  g_assert_cmpint(run_for(&counter, 10), ==, -1);
  g_assert_cmpuint(fake.reads, ==, 0);
  fake.page.index = 2;
  g_assert_cmpint(run_for(&counter, 10), ==, -1);
  g_assert_cmpint(run_for(&counter, 10), ==, 10);
}

static void test_unreadable(void) {
  ParspanCounter counter = started_counter();
  g_assert_cmpint(run_for(&counter, 99), ==, 99);
  g_assert_cmpint(run_for(&counter, (uint64_t)-50), ==, -1); /* it went backwards */
  fake.page.cap_user_rdpmc = 0;
  fake.reads = 0;
  g_assert_cmpint(run_for(&counter, 10), ==, -1);
  g_assert_cmpint(run_for(&(ParspanCounter){0}, 10), ==, -1);
  g_assert_cmpuint(fake.reads, ==, 0);
}

static const char *check(double ghz, uint64_t read_ns, uint32_t index) {
  ParspanCounter counter = started_counter();
  fake.ghz = ghz;
  fake.read_ns = read_ns;
  fake.page.index = index;
  return parspan_counter_check(&counter, read_pmc);
}

static void test_check(void) {
  g_assert_cmpstr(check(3, 10, 1), ==, NULL);
  g_assert_cmpstr(check(3, 1200, 1), ==, "the cycle counter is slow to read here");
  g_assert_cmpstr(check(0, 10, 1), ==, "the cycle counter disagrees with CPU time");
  g_assert_cmpstr(check(50, 10, 1), ==, "the cycle counter disagrees with CPU time");
  g_assert_true(g_str_has_prefix(check(3, 10, 0), "the cycle counter is shared"));
}

static int lowest_free_descriptor(void) {
  int fd = dup(STDOUT_FILENO);
  close(fd);
  return fd;
}

static void test_keeps_no_descriptor(void) {
  ParspanCounter counter = started_counter();
  int before = lowest_free_descriptor();
  g_assert_cmpint(parspan_counter_open(&counter, true), ==, 0);
  g_assert_cmpint(lowest_free_descriptor(), ==, before);
  g_assert_cmpint(run_for(&counter, 10), ==, -1);
  g_assert_cmpint(run_for(&counter, 10), ==, 10);
  parspan_counter_close(&counter);
  g_assert_null((const void *)counter.page);
}

static void test_no_free_descriptor(void) {
  ParspanCounter counter = started_counter();
  struct rlimit limit;
  g_assert_no_errno(getrlimit(RLIMIT_NOFILE, &limit));
  g_assert_no_errno(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}));
  int error = parspan_counter_open(&counter, true);
  ParspanCounterAssessment assessment = parspan_counter_assess();
  g_assert_no_errno(setrlimit(RLIMIT_NOFILE, &limit));
  g_assert_cmpint(error, ==, EMFILE);
  g_assert_cmpint(run_for(&counter, 10), ==, -1);
  g_assert_cmpstr(assessment.unusable, ==, "no file descriptor was free for the cycle counter");
}

static void test_assessment(void) {
  started_counter();
  fake.open_error = ENOENT;
  g_assert_cmpstr(parspan_counter_assess().unusable, ==, "this machine has no cycle counter");
  fake.open_error = EPERM;
  g_assert_cmpstr(parspan_counter_assess().unusable, ==, "perf_event is forbidden here");
  fake.open_error = 0;
  fake.kernel_forbidden = true;
  ParspanCounterAssessment assessment = parspan_counter_assess();
  g_assert_false(assessment.with_kernel);
  g_assert_nonnull(PARSPAN_ARCH_HAS_RDPMC ? assessment.inferior : assessment.unusable);
  fake.page.cap_user_rdpmc = 0;
  g_assert_cmpstr(parspan_counter_assess().unusable, ==,
                  "the cycle counter cannot be read from user space");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/counter/width-wraps", test_width_wraps);
  g_test_add_func("/counter/sequence-lock", test_sequence_lock);
  g_test_add_func("/counter/thread-scheduled-out", test_thread_scheduled_out);
  g_test_add_func("/counter/multiplexed", test_multiplexed);
  g_test_add_func("/counter/other-kind-of-core", test_other_kind_of_core);
  g_test_add_func("/counter/unreadable", test_unreadable);
  g_test_add_func("/counter/check", test_check);
  g_test_add_func("/counter/keeps-no-descriptor", test_keeps_no_descriptor);
  g_test_add_func("/counter/no-free-descriptor", test_no_free_descriptor);
  g_test_add_func("/counter/assessment", test_assessment);
  return g_test_run();
}
