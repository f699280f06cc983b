/* Machine code from assembly text, as a module that has one function. */
#pragma once

#include "code/text.h"

#include <string.h>

/* Defines NAME's code as data. */
#define CODE(name, text)                                                                           \
  __asm__(".pushsection .rodata\n.intel_syntax noprefix\n" #name "_start: 99: " text "\n" #name    \
          "_end:\n.att_syntax\n.popsection");                                                      \
  extern const uint8_t name##_start[], name##_end[];                                               \
  static const Code name = {name##_start, name##_end}
#define BASE 0x1000U

/* The addresses of its imports lie just below the code. */
#define TEAM_SIZE "call qword ptr [rip + 99b - 8];"
#define THREAD_NUMBER "call qword ptr [rip + 99b - 16];"
#define BARRIER "call qword ptr [rip + 99b - 24];"
#define MEMSET "call qword ptr [rip + 99b - 32];"
#define COSINE "call qword ptr [rip + 99b - 40];"
#define ROOT "call qword ptr [rip + 99b - 48];"
/* It marks the instruction after it, and is the only one of its kind. */
#define HERE "nop dword ptr [rax + 0x77];"

typedef struct {
  const uint8_t *start, *end;
} Code;

static inline uint64_t find_start(void *data, uint64_t address) {
  const Code *code = data;
  return address - BASE < (uint64_t)(code->end - code->start) ? BASE : 0;
}

static inline const uint8_t *read_code(void *data, uint64_t address, size_t *size) {
  const Code *code = data;
  *size = (size_t)(code->end - code->start) - (address - BASE);
  return find_start(data, address) ? code->start + (address - BASE) : NULL;
}

static inline const char *find_import(void *data, uint64_t address) {
  static const char *const names[] = {
      "omp_get_num_threads", "omp_get_thread_num", "GOMP_barrier", "memset", "cos", "sqrt"};
  uint64_t index = (BASE - address) / sizeof address - 1;
  return index < G_N_ELEMENTS(names) ? names[index] : NULL;
}

static inline ParspanText text_of(const Code *code) {
  return (ParspanText){read_code, find_start, (void *)code, find_import};
}

static inline uint64_t marked_address(const Code *code) {
  static const uint8_t mark[] = {0x0f, 0x1f, 0x40, 0x77};
  const uint8_t *at = memmem(code->start, (size_t)(code->end - code->start), mark, sizeof mark);
  g_assert_nonnull(at);
  return BASE + (uint64_t)(at - code->start) + sizeof mark;
}
