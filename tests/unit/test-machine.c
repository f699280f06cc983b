/* What the kernel grants, read from a made-up /proc and /sys. */
#include "files.h"

#include "record/machine.h"

#define CGROUP "sys/fs/cgroup/"

static void assert_quota(uint32_t millicpus, uint64_t throttled_ns) {
  ParspanMachine machine = parspan_machine_read(".");
  g_assert_cmpuint(machine.quota_millicpus, ==, millicpus);
  g_assert_cmpuint(machine.throttled_ns, ==, throttled_ns);
}

static void test_nothing_mounted(void) {
  assert_quota(0, 0);
  g_assert_cmpuint(parspan_machine_read(".").threads_per_core, ==, 1);
  g_assert_cmpuint(parspan_machine_read(".").allowed_cpus, >=, 1);
}

static void test_version_2(void) {
  put_file("proc/self/cgroup", "0::/job\n");
  put_file(CGROUP "job/cpu.max", "max 100000\n");
  put_file(CGROUP "job/cpu.stat", "usage_usec 9\nnr_throttled 3\nthrottled_usec 42\n");
  assert_quota(0, 0);
  put_file(CGROUP "job/cpu.max", "150000 100000\n");
  assert_quota(1500, 42000);
}

static void test_version_1(void) {
  put_file("proc/self/cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/job\n0::/\n");
  put_file(CGROUP "cpu/other/cpu.cfs_quota_us", "1000\n");
  put_file(CGROUP "cpu/other/cpu.cfs_period_us", "50000\n");
  put_file(CGROUP "cpu/job/cpu.cfs_quota_us", "-1\n");
  put_file(CGROUP "cpu/job/cpu.cfs_period_us", "50000\n");
  put_file(CGROUP "cpu/job/cpu.stat", "nr_throttled 3\nthrottled_time 777\n");
  assert_quota(0, 0);
  put_file(CGROUP "cpu/job/cpu.cfs_quota_us", "200000\n");
  assert_quota(4000, 777);
}

static void test_tightest_ancestor(void) {
  put_file("proc/self/cgroup", "0::/a/b:c/d\n");
  put_file(CGROUP "a/b:c/d/cpu.max", "800000 100000\n");
  put_file(CGROUP "a/b:c/d/cpu.stat", "throttled_usec 1\n");
  put_file(CGROUP "a/b:c/cpu.max", "50000 100000\n");
  put_file(CGROUP "a/b:c/cpu.stat", "throttled_usec 2\n");
  put_file(CGROUP "a/cpu.max", "200000 100000\n");
  assert_quota(500, 2000);
}

static void test_container_sees_only_its_own(void) {
  put_file("proc/self/cgroup", "0::/on/the/host\n");
  put_file(CGROUP "cpu.max", "200000 100000\n");
  assert_quota(2000, 0);
}

static void test_threads_that_fit(void) {
  g_assert_true(parspan_machine_fits(&(ParspanMachine){.allowed_cpus = 4}, 4));
  g_assert_false(parspan_machine_fits(&(ParspanMachine){.allowed_cpus = 4}, 5));
  ParspanMachine throttled = {.allowed_cpus = 64, .quota_millicpus = 2500};
  g_assert_true(parspan_machine_fits(&throttled, 2));
  g_assert_false(parspan_machine_fits(&throttled, 3));
}

static void test_malformed(void) {
  put_file("proc/self/cgroup", "\nnonsense\n1:cpu\n0::/");
  put_file(CGROUP "cpu.max", "100000 0\n");
  assert_quota(0, 0);
  put_file(CGROUP "cpu.max", "100000");
  assert_quota(0, 0);
}

static void test_threads_per_core(void) {
  put_file("sys/devices/system/cpu/cpu0/topology/thread_siblings", "0000000c,00000003\n");
  g_assert_cmpuint(parspan_machine_read(".").threads_per_core, ==, 4);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  add_test_with_folder("/machine/nothing-mounted", test_nothing_mounted);
  add_test_with_folder("/machine/cgroup-v2", test_version_2);
  add_test_with_folder("/machine/cgroup-v1", test_version_1);
  add_test_with_folder("/machine/tightest-ancestor", test_tightest_ancestor);
  add_test_with_folder("/machine/container", test_container_sees_only_its_own);
  add_test_with_folder("/machine/malformed", test_malformed);
  add_test_with_folder("/machine/threads-per-core", test_threads_per_core);
  g_test_add_func("/machine/threads-that-fit", test_threads_that_fit);
  return g_test_run();
}
