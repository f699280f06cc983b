/* The registers that unwinding needs, as each processor's perf_event, signals and DWARF name them.
 */
#pragma once

#include <asm/perf_regs.h>
#include <stdint.h>
#include <ucontext.h>

typedef enum {
  PARSPAN_REGISTER_IP,
  PARSPAN_REGISTER_SP,
  PARSPAN_REGISTER_FP,
  PARSPAN_REGISTER_EXTRA, /* x86-64: rbx, the loader's frame pointer. AArch64: the link register. */
  PARSPAN_N_REGISTERS
} ParspanRegister;

typedef struct {
  uint64_t values[PARSPAN_N_REGISTERS];
} ParspanRegisters;

#if defined(__x86_64__)

#define PARSPAN_REGISTERS_IN_PERF PERF_REG_X86_IP, PERF_REG_X86_SP, PERF_REG_X86_BP, PERF_REG_X86_BX
#define PARSPAN_REGISTERS_IN_DWARF 16, 7, 6, 3
#define PARSPAN_CODE_ADDRESS_MASK UINT64_MAX

static inline ParspanRegisters parspan_registers_of(const ucontext_t *context) {
  const greg_t *all = context->uc_mcontext.gregs;
  return (ParspanRegisters){{(uint64_t)all[REG_RIP], (uint64_t)all[REG_RSP], (uint64_t)all[REG_RBP],
                             (uint64_t)all[REG_RBX]}};
}

#elif defined(__aarch64__)

#define PARSPAN_REGISTERS_IN_PERF                                                                  \
  PERF_REG_ARM64_PC, PERF_REG_ARM64_SP, PERF_REG_ARM64_X29, PERF_REG_ARM64_LR
#define PARSPAN_REGISTERS_IN_DWARF 32, 31, 29, 30
/* A return address may be signed in its top bits. */
#define PARSPAN_CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

static inline ParspanRegisters parspan_registers_of(const ucontext_t *context) {
  const mcontext_t *all = &context->uc_mcontext;
  return (ParspanRegisters){{all->pc, all->sp, all->regs[29], all->regs[30]}};
}

#endif
