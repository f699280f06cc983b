/* Writes the first inputs of fuzz-code into a folder. */
#include "unit/team-codes.h"

CODE(varied, "1: movsd xmm0, [r12+rbx*8];" COSINE "call 4f; divsd xmm0, [rsp]; comisd xmm0, xmm1;"
             "ja 3f; 2: cvttsd2si rax, xmm0; inc dword ptr [r13+rax*4];"
             "vgatherdpd ymm0, [r13+xmm1*8], ymm2; inc rbx; cmp rbx, rbp; jne 1b; ret;"
             "3: call r14; jmp 2b; 4: addsd xmm0, [rdi]; ret");

static void write_seed(const char *folder, size_t number, const Code *code) {
  g_autofree char *path = g_strdup_printf("%s/seed-%zu", folder, number);
  g_assert_true(
      g_file_set_contents(path, (const char *)code->start, code->end - code->start, NULL));
}

int main(int argc, char **argv) {
  for (size_t i = 0; i < G_N_ELEMENTS(all_team_codes); i++)
    write_seed(argv[1], i, all_team_codes[i]);
  write_seed(argv[1], G_N_ELEMENTS(all_team_codes), &varied);
  return 0;
}
