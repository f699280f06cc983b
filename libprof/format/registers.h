/* The registers of a sample, as each processor's perf_event, signals and DWARF name them. */
#pragma once

#include <asm/perf_regs.h>
#include <stdint.h>
#include <ucontext.h>

/* Those that survive a call come first, and unwinding restores them. */
enum {
  PARSPAN_REGISTER_IP,
  PARSPAN_REGISTER_SP,
  PARSPAN_REGISTER_FP,
#if defined(__x86_64__)
  PARSPAN_N_SAVED_REGISTERS = 8,
  PARSPAN_N_REGISTERS = 17,
#else
  PARSPAN_N_SAVED_REGISTERS = 4,
  PARSPAN_N_REGISTERS = 4,
#endif
};

typedef struct {
  uint64_t values[PARSPAN_N_REGISTERS];
} ParspanRegisters;

/* The recorder keeps this on the stack above a region's body, and then that body's address. A body
 * that ends in a tail call leaves no other trace. */
#define PARSPAN_BODY_MARK UINT64_C(0x79646f626e617073)

#if defined(__x86_64__)

#define PARSPAN_REGISTERS_IN_PERF                                                                  \
  PERF_REG_X86_IP, PERF_REG_X86_SP, PERF_REG_X86_BP, PERF_REG_X86_BX, PERF_REG_X86_R12,            \
      PERF_REG_X86_R13, PERF_REG_X86_R14, PERF_REG_X86_R15, PERF_REG_X86_AX, PERF_REG_X86_CX,      \
      PERF_REG_X86_DX, PERF_REG_X86_SI, PERF_REG_X86_DI, PERF_REG_X86_R8, PERF_REG_X86_R9,         \
      PERF_REG_X86_R10, PERF_REG_X86_R11
#define PARSPAN_REGISTERS_IN_DWARF 16, 7, 6, 3, 12, 13, 14, 15
/* Where each is, in the order of their numbers in an instruction. */
#define PARSPAN_REGISTERS_BY_ENCODING 8, 9, 10, 3, 1, 2, 11, 12, 13, 14, 15, 16, 4, 5, 6, 7
/* libomp calls a region's body through rbx. */
#define PARSPAN_REGISTER_OF_BODY 3
#define PARSPAN_CODE_ADDRESS_MASK UINT64_MAX
/* `syscall` leaves its return address in rcx. */
#define PARSPAN_IS_AFTER_SYSTEM_CALL(values) ((values)[9] == (values)[PARSPAN_REGISTER_IP])

static inline ParspanRegisters parspan_registers_of(const ucontext_t *context) {
  static const uint8_t names[] = {REG_RIP, REG_RSP, REG_RBP, REG_RBX, REG_R12, REG_R13,
                                  REG_R14, REG_R15, REG_RAX, REG_RCX, REG_RDX, REG_RSI,
                                  REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11};
  ParspanRegisters registers;
  for (unsigned i = 0; i < PARSPAN_N_REGISTERS; i++)
    registers.values[i] = (uint64_t)context->uc_mcontext.gregs[names[i]];
  return registers;
}

#elif defined(__aarch64__)

#define PARSPAN_REGISTERS_IN_PERF                                                                  \
  PERF_REG_ARM64_PC, PERF_REG_ARM64_SP, PERF_REG_ARM64_X29, PERF_REG_ARM64_LR
#define PARSPAN_REGISTERS_IN_DWARF 32, 31, 29, 30
#define PARSPAN_REGISTER_OF_BODY 3 /* its code is not understood, so any will do */
/* Nothing shows it, so the C library's frames alone decide. */
#define PARSPAN_IS_AFTER_SYSTEM_CALL(values) false
/* A return address may be signed in its top bits. */
#define PARSPAN_CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

static inline ParspanRegisters parspan_registers_of(const ucontext_t *context) {
  const mcontext_t *all = &context->uc_mcontext;
  return (ParspanRegisters){{all->pc, all->sp, all->regs[29], all->regs[30]}};
}

#endif
