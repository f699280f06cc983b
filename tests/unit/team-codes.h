/* Bodies of regions. The tests read them, and the fuzzer starts from them. */
#pragma once

#include "code.h"

/* ebp gets the team's size, ebx the thread's number and r12d the loop's count. */
#define ASK "mov r12d, [rdi];" TEAM_SIZE "mov ebp, eax;" THREAD_NUMBER "mov ebx, eax;"
/* As gcc does it: the share runs from ebx up to r13d. */
#define DIVIDE                                                                                     \
  ASK "mov eax, r12d; cdq; idiv ebp; cmp ebx, edx; jge 2f; add eax, 1; xor edx, edx;"              \
      "2: imul ebx, eax; add ebx, edx; lea r13d, [rbx + rax]; cmp ebx, r13d; jge 9f;"
#define BODY HERE "addsd xmm0, xmm1;"

CODE(counted, DIVIDE "1:" BODY "add ebx, 1; cmp ebx, r13d; jne 1b; 9: ret");
CODE(by_pointer,
     DIVIDE "movsxd rbx, ebx; movsxd r13, r13d; lea rsi, [r14 + rbx * 8];"
            "lea rdi, [r14 + r13 * 8]; 1:" BODY "add rsi, 8; cmp rsi, rdi; jne 1b; 9: ret");
CODE(nested,
     DIVIDE "1: mov ecx, 100; 3:" BODY "dec ecx; jnz 3b; add ebx, 1; cmp ebx, r13d; jl 1b; 9: ret");
CODE(cyclic, ASK "shl ebx, 2; shl ebp, 2; 1:" BODY "add ebx, ebp; cmp ebx, r12d; jl 1b; ret");
CODE(filled, DIVIDE "mov edx, eax; xor esi, esi;" HERE MEMSET "9: ret");
CODE(master, ASK "test ebx, ebx; jne 9f; 1:" BODY "dec r12d; jnz 1b; 9: ret");
CODE(after_master,
     ASK "test ebx, ebx; jne 9f; mov [rdi], r12d; 9:" BARRIER "1:" BODY "dec r12d; jnz 1b; ret");
CODE(repeated, "mov ecx, [rdi]; 1:" BODY "dec ecx; jnz 1b; ret");
CODE(from_table, ASK "mov ecx, [r14 + rbx * 4]; 1:" BODY "dec ecx; jnz 1b; ret");
CODE(from_queue, "1: mov eax, 1; lock xadd [rdi], eax;" BODY "cmp eax, 100; jl 1b; ret");
CODE(by_remainder, ASK "xor ecx, ecx; 1: mov eax, ecx; cdq; idiv ebp; cmp edx, ebx; jne 2f;" BODY
                       "2: add ecx, 1; cmp ecx, r12d; jl 1b; ret");
CODE(by_flag, DIVIDE "9: 1: cmp ebx, r13d; setge al; test al, al; jne 8f;" BODY
                     "add ebx, 1; jmp 1b; 8: ret");
CODE(flag_wait, "1:" HERE "mov eax, [rdi]; cmp eax, esi; jne 1b; ret");
CODE(paused_wait, "1: pause; add ecx, 1;" HERE "cmp [rdi], esi; jne 1b; ret");
CODE(shared_head, "1: cmp byte ptr [rsi], 0; je 2f;" HERE "mov eax, [rdi]; cmp eax, edx; jne 1b;"
                  "2: inc edx; mov [rcx], edx; jmp 1b");
CODE(list_walk, "1:" HERE "mov rdi, [rdi]; test rdi, rdi; jne 1b; ret");
CODE(search, "1: add rdi, 4;" HERE "cmp [rdi], esi; jne 1b; ret");

static const Code *const all_team_codes[] __attribute__((unused)) = {
    &counted,      &by_pointer,  &nested,      &cyclic,     &filled,       &master,
    &after_master, &repeated,    &from_table,  &from_queue, &by_remainder, &by_flag,
    &flag_wait,    &paused_wait, &shared_head, &list_walk,  &search};
