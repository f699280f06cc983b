/* What differs between processors, in C. */
#pragma once

#include "format/libc.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define PARSPAN_NS_PER_S UINT64_C(1000000000)

static inline uint64_t parspan_clock_ns(clockid_t clock) {
  struct timespec now = {0};
  clock_gettime(clock, &now);
  return (uint64_t)now.tv_sec * PARSPAN_NS_PER_S + (uint64_t)now.tv_nsec;
}

#if defined(__x86_64__)

#define PARSPAN_ARCH_HAS_RDPMC 1
/* dlsym() can pick an older, incompatible version of the condition variable functions. */
#define PARSPAN_ARCH_COND_VERSION "GLIBC_2.3.2"

/* A tick is four counts of the time-stamp counter, which keeps most deltas to one byte. */
static inline uint64_t parspan_arch_ticks(void) {
  return __builtin_ia32_rdtsc() >> 2;
}

/* gcc has a builtin for it only since version 11. */
static inline char *parspan_arch_thread_pointer(void) {
  char *pointer;
  __asm__("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

static inline uint64_t parspan_arch_rdpmc(uint32_t index) {
  return __builtin_ia32_rdpmc((int)index);
}

/* It leaves the word's line in no cache. */
static inline void parspan_arch_store_to_memory(long long *word, long long value) {
  __asm__ volatile("movnti %1, %0" : "=m"(*word) : "r"(value));
}

/* Where gcc's code goes, from just after a call, if the call returned true: a test of the result,
 * then a conditional jump. Returns false if it is not as expected. */
static inline bool parspan_arch_follow_true(const uint8_t *code, size_t size, int64_t *distance) {
  for (size_t i = 0; i + 8 <= size && i < 32; i++) {
    bool is_test = code[i] == 0x84 && code[i + 1] == 0xc0;    /* test %al, %al */
    bool is_compare = code[i] == 0x3c && code[i + 1] == 0x01; /* cmp $1, %al */
    const uint8_t *jump = code + i + 2;
    bool is_short = (jump[0] & 0xfe) == 0x74; /* je or jne */
    if (!(is_test || is_compare) || !(is_short || (jump[0] == 0x0f && (jump[1] & 0xfe) == 0x84)))
      continue;
    int32_t far;
    memcpy(&far, jump + 2, sizeof far);
    bool jumps_if_true = (jump[!is_short] & 1) == is_test;
    *distance = (int64_t)i + (is_short ? 4 : 8) +
                (!jumps_if_true ? 0
                 : is_short     ? (int8_t)jump[1]
                                : far);
    return true;
  }
  return false;
}

#elif defined(__aarch64__)

#define PARSPAN_ARCH_HAS_RDPMC 0
#define PARSPAN_ARCH_COND_VERSION "GLIBC_2.17"

static inline uint64_t parspan_arch_ticks(void) {
  uint64_t ticks;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

static inline uint64_t parspan_arch_rdpmc(uint32_t index) {
  return 0;
}

static inline void parspan_arch_store_to_memory(long long *word, long long value) {
  *word = value;
  __asm__ volatile("dc civac, %0" : : "r"(word) : "memory");
}

static inline bool parspan_arch_follow_true(const uint8_t *code, size_t size, int64_t *distance) {
  return false;
}

#else
#error "parspan supports x86-64 and AArch64"
#endif

/* Reads both clocks at one moment: the tightest of a few tries, in case one is interrupted. */
static inline void parspan_arch_anchor(uint64_t *ticks, uint64_t *ns) {
  uint64_t tightest = 0;
  for (int attempt = 0; attempt < 3; attempt++) {
    uint64_t before = parspan_arch_ticks();
    uint64_t now_ns = parspan_clock_ns(CLOCK_MONOTONIC_RAW);
    uint64_t gap = parspan_arch_ticks() - before;
    if (attempt == 0 || gap < tightest) {
      tightest = gap;
      *ticks = before + gap / 2;
      *ns = now_ns;
    }
  }
}
