/* Finding loops in machine code, reading them, and rewriting them. */
#include "code.h"

#include "code/variants/rewrite.h"

#include <string.h>

#define NEXT "; add rax, 1; cmp rax, rdx; jne 1b; ret"

/* The first innermost loop. */
static ParspanBody *read_body(const Code *code) {
  ParspanText text = text_of(code);
  g_autoptr(ParspanFlow) flow = parspan_flow_new(&text, BASE);
  const ParspanCycle *cycle = NULL;
  for (uint64_t at = BASE; !cycle && find_start(text.data, at); at++)
    cycle = parspan_flow_find(flow, at, &(bool){false});
  g_assert_nonnull(cycle);
  return parspan_body_new(&text, cycle);
}

/* A variant's instructions without its branches, with the image's cells by number. */
static char *spell(const Code *code, ParspanVariant variant) {
  g_autoptr(ParspanBody) body = read_body(code);
  g_autoptr(GByteArray) bytes = g_byte_array_new();
  g_autoptr(GArray) fixups = g_array_new(FALSE, FALSE, sizeof(ParspanFixup));
  ParspanAssembler assembler = {bytes, fixups};
  parspan_rewrite_head(&assembler, body, variant);
  for (uint32_t i = 0; i < body->count; i++)
    if (body->at[i].op != PARSPAN_OP_BRANCH)
      parspan_rewrite(&assembler, body, variant, &body->at[i]);
  g_assert_false(assembler.has_failed);
  GString *text = g_string_new(NULL);
  ZydisDisassembledInstruction one;
  for (guint at = 0; at < bytes->len; at += one.info.length) {
    g_assert_true(ZYAN_SUCCESS(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64,
                                                     sizeof(ParspanImageData) + at,
                                                     bytes->data + at, bytes->len - at, &one)));
    g_string_append_printf(text, "%s; ", one.text);
  }
  static const char *const shorter[][2] = {{"0x0000000000000000", "load0"},
                                           {"0x0000000000000040", "load1"},
                                           {"0x0000000000000C00", "store0"},
                                           {"add rax, 0x01; cmp rax, rdx; ", "NEXT"},
                                           {"xmmword ptr ", ""},
                                           {"ymmword ptr ", ""},
                                           {"zmmword ptr ", ""},
                                           {"qword ptr ", ""},
                                           {"dword ptr ", ""}};
  for (size_t i = 0; i < G_N_ELEMENTS(shorter); i++)
    g_string_replace(text, shorter[i][0], shorter[i][1], 0);
  return g_string_free(text, FALSE);
}

#define EXPECT(code, variant, wanted)                                                              \
  do {                                                                                             \
    g_autofree char *got = spell(&(code), PARSPAN_VARIANT_##variant);                              \
    g_assert_cmpstr(got, ==, wanted);                                                              \
  } while (0)

CODE(scalar, "1: movsd xmm0, [rsi+rax*8]; divsd xmm0, [rcx+rax*8]; addsd xmm1, xmm0;"
             "movsd [rdi+rax*8], xmm0" NEXT);

static void test_scalar_variants(void) {
  EXPECT(scalar, MEMORY,
         "movsd xmm0, [rsi+rax*8]; movsd xmm0, [rcx+rax*8]; movsd [rdi+rax*8], xmm0; NEXT");
  EXPECT(scalar, ARITHMETIC, "movups xmm0, xmm2; divsd xmm0, xmm2; addsd xmm1, xmm0; NEXT");
  EXPECT(scalar, CACHED,
         "movsd xmm0, [load0]; divsd xmm0, [load1]; addsd xmm1, xmm0; movsd [store0], xmm0; NEXT");
  EXPECT(scalar, NO_DIVISION,
         "movsd xmm0, [rsi+rax*8]; mulsd xmm0, [rcx+rax*8]; addsd xmm1, xmm0; "
         "movsd [rdi+rax*8], xmm0; NEXT");
  EXPECT(scalar, NO_REDUCTION,
         "xorps xmm1, xmm1; movsd xmm0, [rsi+rax*8]; divsd xmm0, [rcx+rax*8]; addsd xmm1, xmm0; "
         "movsd [rdi+rax*8], xmm0; NEXT");
  EXPECT(scalar, CONTROL, "NEXT");
}

CODE(wide, "1: vsqrtpd zmm17, [rsi]; vfmadd231pd zmm20, zmm17, qword ptr [rcx+rax*8]{1to8};"
           "vmovntpd [rdi], zmm17; add rsi, 64; add rdi, 64" NEXT);
#define STEPS "add rsi, 0x40; add rdi, 0x40; NEXT"

static void test_avx512_variants(void) {
  EXPECT(wide, MEMORY,
         "vmovups zmm17, [rsi]; vmovsd xmm20, [rcx+rax*8]; vmovntpd [rdi], zmm17; " STEPS);
  EXPECT(wide, ARITHMETIC, "vsqrtpd zmm17, zmm0; vfmadd231pd zmm20, zmm17, zmm0; " STEPS);
  EXPECT(wide, CACHED,
         "vsqrtpd zmm17, [load0]; vfmadd231pd zmm20, zmm17, [load1] {1to8}; "
         "vmovups [store0], zmm17; " STEPS);
  g_autofree char *unchained = spell(&wide, PARSPAN_VARIANT_NO_REDUCTION);
  g_assert_true(g_str_has_prefix(unchained, "vpxord xmm20, xmm20, xmm20; vsqrtpd"));
  g_autofree char *rootless = spell(&wide, PARSPAN_VARIANT_NO_DIVISION);
  g_assert_true(g_str_has_prefix(rootless, "vmovupd zmm17, [rsi]; vfmadd231pd"));
}

CODE(indexed,
     "1: movsxd rcx, dword ptr [rsi+rax*4]; imul r8, [r9+rax*8]; add [rdi+rcx*8], r8" NEXT);

static void test_addresses_are_kept(void) {
  EXPECT(indexed, CONTROL, "movsxd rcx, [rsi+rax*4]; NEXT");
  EXPECT(indexed, ARITHMETIC, "movsxd rcx, [rsi+rax*4]; imul r8, rsp; NEXT");
  EXPECT(indexed, CACHED,
         "movsxd rcx, [rsi+rax*4]; imul r8, [load1]; cmp [0x0000000000000080], r8; "
         "mov [store0], r8; NEXT");
}

CODE(spilled, "1: mov rcx, [rsp+8]; lea rax, [rcx+1]; mov [rsp+8], rax; mov [rsp+16], r8;"
              "cmp rcx, rdx; jne 1b; ret");

static void test_spilled_counter_is_kept(void) {
  EXPECT(spilled, CONTROL,
         "mov rcx, [rsp+0x08]; lea rax, [rcx+0x01]; mov [rsp+0x08], rax; cmp rcx, rdx; ");
}

static void test_view(void) {
  g_autoptr(ParspanBody) one = read_body(&scalar);
  static const ParspanLoopView counts = {.instructions = 7,
                                         .loads = 2,
                                         .stores = 1,
                                         .arithmetic = 2,
                                         .integer = 2,
                                         .divisions = 1,
                                         .branches = 1};
  size_t size = offsetof(ParspanLoopView, strides);
  g_assert_cmpmem(&one->view, size, &counts, size);
  g_assert_cmpuint(one->view.reductions, ==, 1);
  g_autoptr(ParspanBody) other = read_body(&wide);
  g_assert_cmpuint(other->view.vector_bits, ==, 512);
  g_assert_cmpuint(other->view.packed, ==, 2);
  g_assert_cmpuint(other->view.roots, ==, 1);
}

CODE(strided, "1: movups xmm0, [rsi]; movups xmm1, [rsi+16]; addsd xmm0, [rdi]; addsd xmm0, [r8];"
              "addsd xmm0, [rsp]; mov ecx, [r10+rax*4]; addsd xmm0, [r11+rcx*8];"
              "add rsi, 32; sub rdi, 192; add r8, r9" NEXT);

static void test_strides(void) {
  g_autoptr(ParspanBody) body = read_body(&strided);
  g_assert_cmpmem(((uint32_t[]){1, 3, 2, 1}), sizeof body->view.strides, body->view.strides,
                  sizeof body->view.strides);
  g_assert_cmpuint(body->view.longest_stride, ==, 192);
  g_assert_false(body->view.is_chasing);
}

CODE(list, "1: add rax, [rdi+8]; mov rdi, [rdi]; test rdi, rdi; jne 1b; ret");
CODE(permutation, "1: movsxd rcx, r8d; mov r8d, [rsi+rcx*4]" NEXT);

static void test_chasing(void) {
  const Code *chasers[] = {&list, &permutation};
  for (size_t i = 0; i < G_N_ELEMENTS(chasers); i++) {
    g_autoptr(ParspanBody) body = read_body(chasers[i]);
    g_assert_true(body->view.is_chasing);
    g_assert_null(body->refusal);
  }
}

CODE(nested, "0: xor eax, eax; jmp 2f; nop; 1: add rcx, 1; 2: test rax, 8; je 3f; add rcx, 2;"
             "3: add rax, 1; cmp rax, rdx; jne 1b; sub rsi, 1; jne 0b; ret");

static void test_innermost_with_blocks(void) {
  ParspanText text = text_of(&nested);
  g_autoptr(ParspanFlow) flow = parspan_flow_new(&text, BASE);
  bool is_looping;
  g_assert_null(parspan_flow_find(flow, BASE, &is_looping));
  g_assert_true(is_looping);
  g_autoptr(ParspanBody) body = read_body(&nested);
  g_assert_cmpuint(body->count, ==, 7);
  g_assert_cmpint(body->at[body->head].decoded.mnemonic, ==, ZYDIS_MNEMONIC_TEST);
  g_assert_false(body->view.branches_on_data);
  g_assert_null(body->refusal);
}

CODE(guarded, "1: movsd xmm0, [rsi+rax*8]; ucomisd xmm1, xmm0; ja 3f; sqrtsd xmm0, xmm0;"
              "2: movsd [rdi+rax*8], xmm0" NEXT "; 3:" ROOT "jmp 2b");
CODE(reporting, "1: comisd xmm0, [rsi+rax*8]; jae 3f; 2: add rcx, 1" NEXT
                "; 3: push rax; call rbx; pop rax; jmp 2b");

static void test_detours(void) {
  g_autoptr(ParspanBody) root = read_body(&guarded);
  g_autoptr(ParspanBody) report = read_body(&reporting);
  g_assert_true(!root->refusal && !root->detour && !report->refusal && report->detour);
  g_assert_cmpuint(root->view.calls + report->view.calls, ==, 0);
  g_assert_cmpuint(report->count, ==, 6);
  EXPECT(guarded, CONTROL, "NEXT");
}

CODE(breaking,
     "1: movsd xmm0, [rsi+rax*8]; divsd xmm0, xmm1; comisd xmm0, xmm2; jae 3f" NEXT "; 3: ret");
CODE(converging, "1: mulsd xmm0, xmm1; comisd xmm2, xmm0; ja 1b; ret");
CODE(binning, "1: sqrtsd xmm0, [rsi+rax*8]; cvttsd2si rcx, xmm0; inc qword ptr [rdi+rcx*8]" NEXT);
CODE(selecting, "1: cmp [rsi+rax*8], r8; je 2f; cmovl rdi, r9; mov [rdi], r8; 2: inc r10" NEXT);

static void test_what_is_taped(void) {
  const struct {
    const Code *code;
    uint32_t row_size;
  } cases[] = {{&scalar, 0}, {&breaking, 1}, {&converging, 1}, {&binning, 8}, {&selecting, 0}};
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(ParspanBody) body = read_body(cases[i].code);
    g_assert_null(body->refusal);
    g_assert_cmpuint(body->row_size, ==, cases[i].row_size);
  }
  EXPECT(breaking, CONTROL, "NEXT");
  EXPECT(converging, CONTROL, "");
  EXPECT(binning, CONTROL, "NEXT");
  EXPECT(selecting, CONTROL, "cmp [rsi+rax*8], r8; cmovl rdi, r9; NEXT");
}

#define LOAD "1: movsd xmm0, [r12+rbx*8];"
#define STORE "movsd [r13+rbx*8], xmm0; inc rbx; cmp rbx, rbp; jne 1b; ret;"
CODE(waving, LOAD COSINE STORE);
CODE(helped, LOAD "lea rdi, [r12+8]; mov esi, 1; call 4f;" STORE
                  "4: push rbx; addsd xmm0, [rdi]; pop rbx; ret");
CODE(nested_call, LOAD "call 4f;" STORE "4: push rax;" COSINE "pop rax; ret");
CODE(printing, LOAD "call 4f;" STORE "4: test edi, edi; je 5f; syscall; 5: ret");
CODE(waiting, LOAD "call 4f;" STORE "4: push rax;" BARRIER "pop rax; ret");
CODE(dispatching, LOAD "call 4f;" STORE "4: jmp rdi");

static void test_calls(void) {
  const Code *safe[] = {&waving, &helped, &nested_call};
  for (size_t i = 0; i < G_N_ELEMENTS(safe); i++) {
    g_autoptr(ParspanBody) body = read_body(safe[i]);
    g_assert_null(body->refusal);
    g_assert_true(parspan_variant_applies(body, PARSPAN_VARIANT_NO_CALLS));
  }
  EXPECT(waving, NO_CALLS,
         "movsd xmm0, [r12+rbx*8]; movsd [r13+rbx*8], xmm0; inc rbx; cmp rbx, rbp; ");
  EXPECT(helped, CONTROL, "lea rdi, [r12+0x08]; inc rbx; cmp rbx, rbp; ");
}

CODE(gathering, "1: vmovdqu xmm1, [rsi+rax*4]; vmovapd ymm2, ymm3;"
                "vgatherdpd ymm0, [rdi+xmm1*8], ymm2; vaddpd ymm4, ymm4, ymm0" NEXT);
CODE(scattering, "1: vmovdqu64 zmm1, [rsi+rax*8]; kxnorw k1, k0, k0;"
                 "vscatterqps [rdi+zmm1*4]{k1}, ymm0" NEXT);

/* Whether the traced copy pushes a word with these lanes, width and scale. */
static bool notes(const Code *code, uint32_t word) {
  g_autoptr(ParspanBody) body = read_body(code);
  g_autoptr(GByteArray) bytes = g_byte_array_new();
  g_autoptr(GArray) fixups = g_array_new(FALSE, FALSE, sizeof(ParspanFixup));
  ParspanRoutines routines;
  parspan_image_write(&(ParspanAssembler){bytes, fixups}, body, 0, &routines);
  return routines.counted[PARSPAN_ROUTINE_TRACE] &&
         memmem(bytes->data, bytes->len, &word, sizeof word);
}

#define WORD(lanes, cell, scale, rest)                                                             \
  ((lanes) << PARSPAN_NOTE_LANES_SHIFT | (cell) << PARSPAN_NOTE_CELL_SHIFT |                       \
   (scale) << PARSPAN_NOTE_SCALE_SHIFT | (rest))

static void test_gathers(void) {
  EXPECT(gathering, CONTROL, "vmovdqu xmm1, [rsi+rax*4]; vmovapd ymm2, ymm3; NEXT");
  EXPECT(gathering, CACHED,
         "vmovdqu xmm1, [rsi+rax*4]; vmovapd ymm2, ymm3; "
         "vmovups ymm0, [load1]; vaddpd ymm4, ymm4, ymm0; NEXT");
  EXPECT(scattering, CACHED,
         "vmovdqu64 zmm1, [rsi+rax*8]; kxnorw k1, k0, k0; vmovups [store0], ymm0; NEXT");
  g_assert_true(notes(&gathering, WORD(4, 1, 8, 8)));
  g_assert_true(
      notes(&scattering, WORD(8, PARSPAN_N_CELLS, 4, PARSPAN_NOTE_WIDE | PARSPAN_NOTE_STORE | 4)));
}

CODE(dividing,
     "1: movsd xmm1, [rsi+rax*8]; divsd xmm2, xmm1; divsd xmm3, xmm1; divsd xmm4, xmm0;"
     "movsd xmm1, [rsp]; divsd xmm5, xmm1; divsd xmm6, [rdi+rax*8]; divsd xmm7, xmm6" NEXT);

static void test_reciprocals(void) {
  EXPECT(dividing, RECIPROCAL,
         "movsd xmm1, [rsi+rax*8]; divsd xmm2, xmm1; mulsd xmm3, xmm1; mulsd xmm4, xmm0; "
         "movsd xmm1, [rsp]; mulsd xmm5, xmm1; divsd xmm6, [rdi+rax*8]; divsd xmm7, xmm6; NEXT");
  g_autoptr(ParspanBody) body = read_body(&scalar);
  g_assert_false(parspan_variant_applies(body, PARSPAN_VARIANT_RECIPROCAL));
}

CODE(crossing, "1: .rept 6; add rcx, 1; .endr" NEXT);

static void test_no_branch_reaches_a_windows_end(void) {
  g_autoptr(ParspanBody) body = read_body(&crossing);
  g_autoptr(GByteArray) bytes = g_byte_array_new();
  g_autoptr(GArray) fixups = g_array_new(FALSE, FALSE, sizeof(ParspanFixup));
  ParspanRoutines routines;
  parspan_image_write(&(ParspanAssembler){bytes, fixups}, body, 0, &routines);
  size_t start = routines.bare[PARSPAN_VARIANT_REFERENCE] - sizeof(ParspanImageData);
  const uint8_t *test = memmem(bytes->data + start, bytes->len - start, "\x48\x39\xd0\x0f\x85", 5);
  g_assert_nonnull(test);
  g_assert_cmpint((test - bytes->data) % 32 + 9, <, 32);
}

CODE(calling, "1: add rcx, 1; call rbx" NEXT);
CODE(asking, "1: add rcx, 1; syscall" NEXT);
CODE(locking, "1: lock add [rdi], rax" NEXT);
CODE(spinning, "1: add rcx, 1; mov eax, [rdi]; test eax, eax; je 1b; ret");
CODE(flagged, "test rcx, rcx; 1: cmove r8, r9" NEXT);
CODE(entered, "test rcx, rcx; je 2f; 1: inc ecx; 2: inc r8" NEXT);
CODE(rejoined,
     "test r8, r8; jne 3f; 1: test ecx, ecx; je 3f; 2: inc r8" NEXT "; 3: dec r9; jmp 2b");

static void test_refusals(void) {
  const struct {
    const Code *code;
    const char *words;
  } cases[] = {{&calling, "a call"},          {&asking, "system call"},
               {&locking, "atomic"},          {&flagged, "flags"},
               {&spinning, "another thread"}, {&entered, "may jump into"},
               {&rejoined, "may jump into"},  {&printing, "a call"},
               {&waiting, "a call"},          {&dispatching, "a call"}};
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(ParspanBody) body = read_body(cases[i].code);
    g_assert_nonnull(body->refusal);
    g_assert_nonnull(strstr(body->refusal, cases[i].words));
    g_assert_cmpuint(body->view.instructions, >=, 3);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/loop-code/scalar-variants", test_scalar_variants);
  g_test_add_func("/loop-code/avx512-variants", test_avx512_variants);
  g_test_add_func("/loop-code/addresses-are-kept", test_addresses_are_kept);
  g_test_add_func("/loop-code/spilled-counter-is-kept", test_spilled_counter_is_kept);
  g_test_add_func("/loop-code/view", test_view);
  g_test_add_func("/loop-code/strides", test_strides);
  g_test_add_func("/loop-code/chasing", test_chasing);
  g_test_add_func("/loop-code/innermost-with-blocks", test_innermost_with_blocks);
  g_test_add_func("/loop-code/detours", test_detours);
  g_test_add_func("/loop-code/what-is-taped", test_what_is_taped);
  g_test_add_func("/loop-code/calls", test_calls);
  g_test_add_func("/loop-code/gathers", test_gathers);
  g_test_add_func("/loop-code/reciprocals", test_reciprocals);
  g_test_add_func("/loop-code/no-branch-reaches-a-windows-end",
                  test_no_branch_reaches_a_windows_end);
  g_test_add_func("/loop-code/refusals", test_refusals);
  return g_test_run();
}
