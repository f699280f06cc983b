/* turbo SERIAL_GHZ PARALLEL_GHZ: runs a fixed number of cycles on a simulated processor, serially
 * and then in two tasks. The counter's page names a register that no processor has, so each read of
 * it faults, and the handler gives the thread's CPU time at the frequency of the moment. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include <errno.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CYCLES 120e6

static __thread struct { double ghz, cycles, ns; } core = {.ghz = 1};

static double count(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return core.cycles + ((double)(now.tv_sec * 1000000000 + now.tv_nsec) - core.ns) * core.ghz;
}

static void on_fault(int number, siginfo_t *info, void *context) {
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  if (*(const uint16_t *)registers[REG_RIP] != 0x330f) /* rdpmc */
    abort();
  uint64_t cycles = (uint64_t)count();
  registers[REG_RAX] = (uint32_t)cycles;
  registers[REG_RDX] = (greg_t)(cycles >> 32);
  registers[REG_RIP] += 2;
}

static void install(void) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
}
__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = install;

static long open_counter(void) {
  static const struct perf_event_mmap_page page = {
      .index = 0x7fff, .pmc_width = 48, .cap_user_rdpmc = 1};
  int fd = memfd_create("counter", MFD_CLOEXEC);
  return write(fd, &page, sizeof page) == sizeof page ? fd : -1;
}

long syscall(long number, ...) {
  long with[6];
  va_list list;
  va_start(list, number);
  for (int i = 0; i < 6; i++)
    with[i] = va_arg(list, long);
  va_end(list);
  if (number == SYS_perf_event_open &&
      ((struct perf_event_attr *)with[0])->type == PERF_TYPE_HARDWARE)
    return open_counter();
  register long r10 __asm__("r10") = with[3], r8 __asm__("r8") = with[4],
                    r9 __asm__("r9") = with[5];
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(with[0]), "S"(with[1]), "d"(with[2]), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  if (number < 0)
    errno = (int)-number;
  return number < 0 ? -1 : number;
}

static void compute(double ghz) {
  double start = count();
  core.ns += (start - core.cycles) / core.ghz;
  core.cycles = start;
  core.ghz = ghz;
  while (count() < start + CYCLES)
    for (volatile int i = 0; i < 10000; i++)
      ;
}

int main(int argc, char **argv) {
  compute(atof(argv[1]));
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 2; i++)
#pragma omp task
    compute(atof(argv[2]));
}
