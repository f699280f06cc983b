/* Between a loop's code, where every register is live, and C. */

#define VECTOR_STATE 0xe7 /* x87, SSE, AVX and AVX-512 */
#define XSAVE_SIZE 2688
#define XSAVE_HEADER 512
/* The registers, the flags, the return address, the word and the red zone. */
#define FRAME_SIZE (19 * 8 + 128)

.macro function name
  .globl \name
  .hidden \name
  .type \name, @function
\name:
.endm

/* Leaves a ParspanRegisters at %rbx and %rdi. */
.macro save
  pushfq
  .irp r, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rax, rbx, rdx, rcx, rax
  push %\r
  .endr
  lea FRAME_SIZE(%rsp), %rax
  mov %rax, 4 * 8(%rsp)
  mov %rsp, %rbx
  mov %rsp, %rdi
  and $-64, %rsp
  cld
.endm

/* The stack pointer's slot goes to %rbp, and is overwritten. */
.macro restore
  mov %rbx, %rsp
  .irp r, rax, rcx, rdx, rbx, rbp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
  pop %\r
  .endr
  popfq
.endm

.macro vectors instruction, where
  mov $VECTOR_STATE, %eax
  xor %edx, %edx
  \instruction (\where)
.endm

.macro read_counter
  lfence
  rdtsc
  shl $32, %rdx
  or %rdx, %rax
.endm

  .text
function parspan_agent_hook
  save
  sub $XSAVE_SIZE, %rsp
  .irp i, 0, 1, 2, 3, 4, 5, 6, 7
  movq $0, XSAVE_HEADER + 8 * \i(%rsp)
  .endr
  vectors xsave64, %rsp
  mov %rsp, %rsi
  call parspan_agent_on_hook
  vectors xrstor64, %rsp
  restore
  ret

function parspan_agent_note
  save
  call parspan_agent_on_note
  restore
  ret

function parspan_agent_run
  .irp r, rbx, rbp, r12, r13, r14, r15
  push %\r
  .endr
  mov %rsp, own_stack(%rip)
  mov %rdx, target(%rip)
  vectors xrstor64, %rsi
  mfence
  read_counter
  mov %rax, start(%rip)
  lfence
  btq $0, 16 * 8(%rdi) /* only the carry can be live at a loop's head */
  .set slot, 0
  .irp r, rax, rcx, rdx, rbx, rsp, rbp, rsi, rax, r8, r9, r10, r11, r12, r13, r14, r15
  mov slot(%rdi), %\r
  .set slot, slot + 8
  .endr
  mov (%rdi), %rax
  mov 7 * 8(%rdi), %rdi
  jmp *target(%rip)

function parspan_agent_done
  read_counter
  sub start(%rip), %rax
  mov own_stack(%rip), %rsp
  .irp r, r15, r14, r13, r12, rbp, rbx
  pop %\r
  .endr
  ret

  .lcomm own_stack, 8
  .lcomm target, 8
  .lcomm start, 8

  .section .note.GNU-stack, "", @progbits
