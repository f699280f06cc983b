/* `wrap NAME, HOOK` defines a variadic entry point, whose arguments C cannot pass on. It calls the
 * hook with its first three arguments and its return address, then jumps to the address that the
 * hook returns. All its arguments must be integers or pointers. */

#if defined(__x86_64__)
.macro wrap_body hook
  push %rdi; .cfi_adjust_cfa_offset 8
  push %rsi; .cfi_adjust_cfa_offset 8
  push %rdx; .cfi_adjust_cfa_offset 8
  push %rcx; .cfi_adjust_cfa_offset 8
  push %r8;  .cfi_adjust_cfa_offset 8
  push %r9;  .cfi_adjust_cfa_offset 8
  push %rax; .cfi_adjust_cfa_offset 8
  mov 56(%rsp), %rcx
  call \hook
  mov %rax, %r11
  pop %rax; .cfi_adjust_cfa_offset -8
  pop %r9;  .cfi_adjust_cfa_offset -8
  pop %r8;  .cfi_adjust_cfa_offset -8
  pop %rcx; .cfi_adjust_cfa_offset -8
  pop %rdx; .cfi_adjust_cfa_offset -8
  pop %rsi; .cfi_adjust_cfa_offset -8
  pop %rdi; .cfi_adjust_cfa_offset -8
  jmp *%r11
.endm
#elif defined(__aarch64__)
.macro wrap_body hook
  stp x29, x30, [sp, #-80]!
  .cfi_adjust_cfa_offset 80
  .cfi_rel_offset x30, 8
  stp x0, x1, [sp, #16]
  stp x2, x3, [sp, #32]
  stp x4, x5, [sp, #48]
  stp x6, x7, [sp, #64]
  mov x3, x30
  bl \hook
  mov x16, x0
  ldp x0, x1, [sp, #16]
  ldp x2, x3, [sp, #32]
  ldp x4, x5, [sp, #48]
  ldp x6, x7, [sp, #64]
  ldp x29, x30, [sp], #80
  .cfi_adjust_cfa_offset -80
  .cfi_restore x30
  br x16
.endm
#endif

.macro wrap name, hook
  .globl \name
  .type \name, %function
  .p2align 4
\name:
  .cfi_startproc
  wrap_body \hook
  .cfi_endproc
  .size \name, . - \name
.endm

.section .note.GNU-stack, "", %progbits
.text
