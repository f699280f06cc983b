/* Small loops, emulated over memory of the test's own. */
#include "code.h"

#include "code/emulator/emulator.h"
#include "code/operation.h"

#define ARRAY UINT64_C(0x7000000000)
#define OTHER_ARRAY UINT64_C(0x7800000000)
#define STACK UINT64_C(0x7ff000000000)
#define NO_HURRY_NS UINT64_C(60000000000)

CODE(triad, "1: movsd xmm0, [rsi + rax * 8]; addsd xmm0, xmm0; movsd [rdi + rax * 8], xmm0;"
            "inc rax; cmp rax, rdx; jne 1b; ret");
CODE(wide_copy, "1: vmovupd zmm0, [rsi + rax * 8]; vmovntpd [rdi + rax * 8], zmm0;"
                "add rax, 8; cmp rax, rdx; jne 1b; ret");
CODE(cached, "1: mov ecx, eax; and ecx, 1023; addsd xmm0, [rsi + rcx * 8];"
             "inc rax; cmp rax, rdx; jne 1b; ret");
CODE(gather, "1: mov rcx, [rsi + rax * 8]; addsd xmm0, [rdi + rcx * 8];"
             "inc rax; cmp rax, rdx; jne 1b; ret");
CODE(on_data, "1: comisd xmm0, [rsi + rax * 8]; ja 2f; inc rax; 2: inc rax; jmp 1b");
CODE(past_its_bound, "mov rax, [rsp + 4096]; 1: movsd [rdi + rax * 8], xmm0; inc rax;"
                     "cmp rax, rdx; jne 1b; ret");
CODE(counter, "1: lock add dword ptr [rdi + 8], 1;" HERE "mov rcx, [rsi]; jmp 1b");

/* The word at index i of either array is a scrambled i. */
static bool read_memory(void *data, uint64_t address, void *bytes, size_t size) {
  const Code *code = data;
  memset(bytes, 0xcc, size);
  for (size_t at = 0; address >= ARRAY && at + sizeof(uint64_t) <= size; at += sizeof(uint64_t))
    memcpy((char *)bytes + at, &(uint64_t){(address + at) / 8 * 2654435761U % (1U << 28)}, 8);
  for (size_t at = 0; at < size; at++)
    if (address + at - BASE < (uint64_t)(code->end - code->start))
      ((uint8_t *)bytes)[at] = code->start[address + at - BASE];
  return true;
}

static ParspanCodeUse use_of(void *data, uint64_t address) {
  return find_start(data, address) ? PARSPAN_CODE_FOLLOWED : PARSPAN_CODE_ENDS;
}

typedef struct {
  ParspanRegisters registers;
  uint64_t stack[4];
  ParspanThreadState state;
} Sample;

/* rax counts up to rdx, and rsi and rdi point to the arrays. */
static const ParspanThreadState *sample_at(Sample *sample, uint64_t address, uint64_t index,
                                           uint64_t count) {
  static const uint8_t places[] = {PARSPAN_REGISTERS_BY_ENCODING};
  *sample = (Sample){.state.frame = {.registers = &sample->registers,
                                     .stack = (const uint8_t *)sample->stack,
                                     .stack_address = STACK,
                                     .stack_size = sizeof sample->stack}};
  uint64_t *values = sample->registers.values;
  values[PARSPAN_REGISTER_IP] = address;
  values[PARSPAN_REGISTER_SP] = STACK;
  values[places[PARSPAN_RAX]] = index;
  values[places[PARSPAN_RDX]] = count;
  values[places[PARSPAN_RSI]] = ARRAY;
  values[places[PARSPAN_RDI]] = OTHER_ARRAY;
  return &sample->state;
}

static ParspanEmulator *emulator_of(const Code *code) {
  return parspan_emulator_new((ParspanProcessView){read_memory, use_of, (void *)code});
}

/* The next sample is at `next_index`, or there is none if that is 0. */
static ParspanWindow watch(const Code *code, uint64_t next_index, uint64_t count) {
  g_autoptr(ParspanEmulator) emulator = emulator_of(code);
  Sample from;
  Sample to;
  return parspan_emulator_watch(emulator, sample_at(&from, BASE, 0, count),
                                next_index ? sample_at(&to, BASE, next_index, count) : NULL,
                                NO_HURRY_NS);
}

/* One line in 16 is followed, so a count is right to a few percent. */
static void assert_window(ParspanWindow window, ParspanWindowEnd end, double lines) {
  g_assert_cmpint(window.end, ==, end);
  g_assert_cmpfloat_with_epsilon(window.lines, lines, 0.05 * lines + 1);
}

static void test_window_ends_at_the_next_sample(void) {
  ParspanWindow window = watch(&triad, 100000, 1U << 30);
  assert_window(window, PARSPAN_WINDOW_MATCHED, 3 * 100000 / 8.0);
  g_assert_cmpuint(window.instructions, ==, 600000);
}

static void test_steady_loop_is_not_run_to_the_end(void) {
  ParspanWindow window = watch(&triad, 8000000, 1U << 30);
  assert_window(window, PARSPAN_WINDOW_MATCHED, 3 * 8000000 / 8.0);
  g_assert_cmpfloat_with_epsilon(window.instructions, 6 * 8000000, 100);
}

static void test_streaming_store_fills_no_line(void) {
  assert_window(watch(&wide_copy, 0, 800000), PARSPAN_WINDOW_ENDED, 2 * 100000);
}

static void test_cached_data_has_no_traffic(void) {
  assert_window(watch(&cached, 0, 200000), PARSPAN_WINDOW_ENDED, 0);
}

static void test_gather_follows_its_indices(void) {
  assert_window(watch(&gather, 0, 100000), PARSPAN_WINDOW_ENDED, 100000 * 9 / 8.0);
}

static void test_unknown_paths_give_nothing(void) {
  g_assert_cmpint(watch(&on_data, 0, 0).end, ==, PARSPAN_WINDOW_LOST);
  g_assert_cmpint(watch(&past_its_bound, 0, 1).end, ==, PARSPAN_WINDOW_LOST);
}

static void test_glance(void) {
  g_autoptr(ParspanEmulator) emulator = emulator_of(&counter);
  Sample sample;
  ParspanGlance glance;
  parspan_emulator_glance(emulator, sample_at(&sample, marked_address(&counter), 0, 0), BASE,
                          &glance);
  g_assert_true(glance.stalled.is_atomic);
  g_assert_cmpuint(glance.stalled.line, ==, OTHER_ARRAY / PARSPAN_LINE_BYTES);
  g_assert_cmphex(glance.stalled.written, ==, 0xf00);
  g_assert_cmpuint(glance.n_touches, ==, 2);
  g_assert_cmphex(glance.touches[1].read, ==, 0xff);
  g_assert_cmphex(glance.touches[1].written, ==, 0);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/emulator/next-sample", test_window_ends_at_the_next_sample);
  g_test_add_func("/emulator/steady", test_steady_loop_is_not_run_to_the_end);
  g_test_add_func("/emulator/streaming-store", test_streaming_store_fills_no_line);
  g_test_add_func("/emulator/cached", test_cached_data_has_no_traffic);
  g_test_add_func("/emulator/gather", test_gather_follows_its_indices);
  g_test_add_func("/emulator/unknown-paths", test_unknown_paths_give_nothing);
  g_test_add_func("/emulator/glance", test_glance);
  return g_test_run();
}
