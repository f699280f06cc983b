/* Unwinds this process's own stack, and writes samples files and reads them back. */
#include "files.h"
#include "script.h"

#include "format/arch.h"
#include "format/ring.h"
#include "format/writer.h"
#include "launcher/sampler/store.h"
#include "profile/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>

#define PID 42 /* as in every script */
#define N_SAMPLES 600
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static uint8_t stack_copy[1 << 16];
static ParspanSnapshot snapshot;
static const uint8_t *stack_top;

__attribute__((noinline, no_sanitize("address"))) static void capture(void) {
  static ucontext_t context;
  getcontext(&context);
  snapshot = (ParspanSnapshot){parspan_registers_of(&context), stack_copy};
  const volatile uint8_t *at = (const uint8_t *)snapshot.registers.values[PARSPAN_REGISTER_SP];
  while (at < stack_top && snapshot.stack_size < sizeof stack_copy)
    stack_copy[snapshot.stack_size++] = *at++;
}

__attribute__((noinline)) static void recurse(int depth) { /* NOLINT(misc-no-recursion) */
  if (depth)
    recurse(depth - 1);
  else
    capture();
  KEEP_FRAME();
}

/* gcc finds such a frame through a pointer that it has saved. */
__attribute__((noinline)) static void realign(size_t size) {
  char aligned[64] __attribute__((aligned(64)));
  char varying[size];
  __asm__ volatile("" : : "r"(aligned), "r"(varying) : "memory");
  capture();
  KEEP_FRAME();
}

static void on_signal(int number) {
  capture(); /* NOLINT(bugprone-signal-handler) */
  KEEP_FRAME();
}

typedef struct {
  ParspanSpaces *spaces;
  ParspanStore *store;
  char *name;
} Run;

static Run run_start(void) {
  Run run = {parspan_spaces_new(), parspan_store_new(".", true, true, false)};
  run.name = g_path_get_basename(parspan_store_path(run.store));
  return run;
}

static void run_clear(Run *run) {
  g_clear_pointer(&run->store, parspan_store_free);
  parspan_spaces_free(run->spaces);
  g_free(run->name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static void add_sample(const Run *run, uint32_t pid, uint32_t tid, uint64_t time_ns) {
  ParspanTrace trace;
  static ParspanWalk walk;
  ParspanSpace *space = parspan_spaces_get(run->spaces, (uint32_t)getpid());
  parspan_unwind(space, &snapshot, &walk);
  parspan_walk_shorten(&walk, &trace);
  ParspanReading reading = parspan_activity_read(space, &snapshot, &walk);
  ParspanMoment moment = {pid, tid, SCRIPT_BIRTH_TICKS + time_ns, PARSPAN_SAMPLE_PERIOD_NS};
  ParspanSample sample = parspan_store_describe(run->store, &trace, PARSPAN_MODE_USER, &reading);
  if (sample.stack)
    parspan_store_sample(run->store, moment, &sample);
}

static void replace_file(const char *path, const char *data, size_t size) {
  unlink(path);
  g_assert_true(g_file_set_contents_full(path, data, (gssize)size, 0, 0600, NULL));
}

/* Stream 1 is thread PID. Streams 2 and 3 are both thread PID + 1, from 1 and from 5 ms. */
static void write_part(const char *samples_name, uint64_t deadline_ns) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script->exits = !deadline_ns;
  EMIT(script_add_thread(script, 1 * MS), 0, TICK);
  EMIT(script_add_thread(script, 5 * MS), 0, TICK);
  EMIT(script->main, 10 * MS, TICK);
  for (uint32_t stream = 1; stream <= 3; stream++)
    FACT(script, PARSPAN_RECORD_THREAD, PARSPAN_NUMBER(stream), PARSPAN_NUMBER(PID + (stream > 1)));
  FACT(script, PARSPAN_RECORD_SAMPLED, parspan_field_text(samples_name));
  FACT(script, PARSPAN_RECORD_DEADLINE, PARSPAN_NUMBER(deadline_ns));
  g_autoptr(GBytes) bytes = script_bytes(script);
  replace_file("1.part", g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static ParspanPart *open_part(void) {
  ParspanPart *part = parspan_part_open("1.part", NULL);
  g_assert_nonnull(part);
  g_assert_false(part->damaged);
  return part;
}

static guint count_of(const ParspanPart *part, uint32_t stream) {
  const GArray *samples = g_hash_table_lookup(part->samples->by_stream, GUINT_TO_POINTER(stream));
  return samples ? samples->len : 0;
}

/* The functions of the first sample, without the C library's. */
static char *describe(const ParspanSamples *samples) {
  const GArray *list = g_hash_table_lookup(samples->by_stream, GUINT_TO_POINTER(1));
  GString *text = g_string_new(NULL);
  for (uint32_t at = g_array_index(list, ParspanSample, 0).stack; at;) {
    ParspanStack stack = g_array_index(samples->stacks, ParspanStack, at);
    const ParspanCode *code = &g_array_index(samples->codes, ParspanCode, stack.code);
    if (!code->is_library)
      g_string_append_printf(
          text, "%s ",
          g_array_index(code->names, ParspanSourceName, code->names->len - 1).function);
    at = stack.caller;
  }
  return g_string_free(text, FALSE);
}

static void assert_unwinds_to(const char *functions) {
  g_auto(Run) run = run_start();
  add_sample(&run, PID, PID, 0);
  write_part(run.name, 0);
  g_autoptr(ParspanPart) part = open_part();
  parspan_part_name_sites(part);
  g_autofree char *found = describe(part->samples);
  g_assert_cmpstr(g_str_has_prefix(found, functions) ? functions : found, ==, functions);
}

static void test_recursion(void) {
  recurse(40);
  assert_unwinds_to("capture recurse recurse test_recursion run_in_own_folder main ");
}

static void test_realigned_frame(void) {
  realign((size_t)g_test_rand_int_range(1, 100));
  assert_unwinds_to("capture realign test_realigned_frame ");
}

static void test_signal_frame(void) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
  raise(SIGUSR1);
  assert_unwinds_to("capture on_signal test_signal_frame ");
}

static void test_bad_stacks(void) {
  g_auto(Run) run = run_start();
  recurse(3);
  for (; snapshot.stack_size > 0; snapshot.stack_size /= 2) {
    g_autofree uint8_t *exact = g_memdup2(stack_copy, snapshot.stack_size);
    snapshot.stack = exact;
    add_sample(&run, PID, PID, 0);
    for (size_t i = 0; i < snapshot.stack_size; i += 7)
      exact[i] = (uint8_t)g_test_rand_int();
    add_sample(&run, PID, PID, 0);
  }
  snapshot = (ParspanSnapshot){0};
  assert_unwinds_to("[unknown] ");
}

static void test_mappings(void) {
  g_autoptr(ParspanSpaces) spaces = parspan_spaces_new();
  ParspanSpace *space = parspan_spaces_get(spaces, 0);
  parspan_space_parse(space, "1000-9000 r-xp 00000000 08:01 7   /no/old file.so\n"
                             "3000-4000 r-xp 00000000 08:01 8   /no/new.so\n"
                             "9000-a000 rw-p 00000000 08:01 7   /no/data\n"
                             "b000-c000 rwxp 00000000 00:00 0\n5\n5-\n");
  parspan_spaces_fork(spaces, 0, UINT32_MAX);
  space = parspan_spaces_get(spaces, UINT32_MAX);
  g_assert_cmpstr(parspan_space_find(space, 0x2fff)->binary->module.path, ==, "/no/old file.so");
  g_assert_cmpstr(parspan_space_find(space, 0x3000)->binary->module.path, ==, "/no/new.so");
  g_assert_cmpstr(parspan_space_find(space, 0x4000)->binary->module.path, ==, "/no/old file.so");
  g_assert_null(parspan_space_find(space, 0x9000));
  g_assert_true(parspan_space_find(space, 0xb000) == parspan_space_unknown(space));
}

static void test_roles(void) {
  g_assert_cmpint(parspan_module_role("/opt/libomp-1a2b.so"), ==, PARSPAN_ROLE_RUNTIME);
  g_assert_cmpint(parspan_module_role("/opt/libparspan-tbb.so"), ==, PARSPAN_ROLE_RUNTIME);
  g_assert_cmpint(parspan_module_role("/opt/libgcc_s.so.1"), ==, PARSPAN_ROLE_LANGUAGE);
  g_assert_cmpint(parspan_module_role("/usr/lib/libopenblas.so"), ==, PARSPAN_ROLE_SYSTEM);
  g_assert_cmpint(parspan_module_role("/home/lib/libcrunch.so"), ==, PARSPAN_ROLE_USER);
  g_assert_cmpint(parspan_module_role("/home/ld-solver"), ==, PARSPAN_ROLE_USER);
}

static void test_owners(void) {
  g_auto(Run) run = run_start();
  capture();
  add_sample(&run, PID, PID, -MS); /* an earlier program's */
  add_sample(&run, PID, PID, 3 * MS);
  add_sample(&run, PID, PID, 2 * MS);
  add_sample(&run, PID + 9, PID, 2 * MS);
  add_sample(&run, PID, PID + 2, 2 * MS);
  for (uint64_t ms = 4; ms < 7; ms++)
    add_sample(&run, PID, PID + 1, ms * MS);
  parspan_store_lost(run.store, 7);
  parspan_store_image(run.store, PID, SCRIPT_BIRTH_TICKS + 11 * MS);
  parspan_store_gave_way(run.store, PID, SCRIPT_BIRTH_TICKS + 12 * MS);
  add_sample(&run, PID, PID, 12 * MS);
  write_part(run.name, 0);

  g_autoptr(ParspanPart) part = open_part();
  const ParspanSamples *samples = part->samples;
  g_assert_true(samples->by_timer && !samples->damaged && !samples->gave_way);
  g_assert_cmpuint(samples->lost, ==, 7);
  g_assert_cmpuint(count_of(part, 1), ==, 2);
  g_assert_cmpuint(count_of(part, 2), ==, 1);
  g_assert_cmpuint(count_of(part, 3), ==, 2);
  const GArray *list = g_hash_table_lookup(samples->by_stream, GUINT_TO_POINTER(1));
  g_assert_cmpuint(g_array_index(list, ParspanSample, 0).time_ns, ==, 2 * MS);
  g_assert_cmpuint(g_array_index(list, ParspanSample, 0).weight_ns, ==, PARSPAN_SAMPLE_PERIOD_NS);
}

/* Two chunks or more, with names. */
static void write_profile(Run *run) {
  recurse(1);
  for (uint64_t i = 0; i < N_SAMPLES; i++)
    add_sample(run, PID, PID, i * US);
  write_part(run->name, 0);
  g_autoptr(ParspanPart) part = open_part();
  parspan_part_name_sites(part);
  parspan_store_names(run->store, part->samples);
  g_clear_pointer(&run->store, parspan_store_free);
}

static void test_stored_names(void) {
  g_auto(Run) run = run_start();
  write_profile(&run);
  g_autoptr(ParspanPart) part = open_part();
  g_assert_cmpuint(count_of(part, 1), ==, N_SAMPLES);
  g_autofree char *found = describe(part->samples);
  assert_contains(found, "capture recurse recurse ");
  const GArray *names =
      g_array_index(part->samples->codes, ParspanCode, part->samples->codes->len - 1).names;
  assert_contains(g_array_index(names, ParspanSourceName, names->len - 1).file, "test-samples.c");
}

static bool reads_as_damaged(const Run *run, const char *data, size_t size) {
  replace_file(run->name, data, size);
  g_autoptr(ParspanPart) part = open_part();
  const ParspanSamples *samples = part->samples;
  for (guint i = 1; i < samples->stacks->len; i++) {
    g_assert_cmpuint(g_array_index(samples->stacks, ParspanStack, i).caller, <, i);
    g_assert_cmpuint(g_array_index(samples->stacks, ParspanStack, i).code, <, samples->codes->len);
  }
  return samples->damaged;
}

static void test_damage(void) {
  g_auto(Run) run = run_start();
  write_profile(&run);
  g_autofree char *data = NULL;
  size_t size;
  g_assert_true(g_file_get_contents(run.name, &data, &size, NULL));
  for (size_t cut = 0; cut < size; cut += 1024)
    g_assert_true(reads_as_damaged(&run, data, cut));
  for (int i = 0; i < 1000; i++) { /* with a checksum that hides it, every other time */
    g_autofree char *copy = g_memdup2(data, size);
    ParspanChunkHeader *chunk = (void *)(copy + (size_t)PARSPAN_BLOCK_SIZE * (1 + i / 2 % 2));
    parspan_chunk_records(chunk)[g_test_rand_int_range(0, (int)chunk->length)] ^=
        (uint8_t)g_test_rand_int_range(1, 256);
    if (i % 2)
      chunk->checksum = parspan_chunk_checksum(chunk);
    g_assert_true(reads_as_damaged(&run, copy, size) || i % 2);
  }
}

static void test_name_is_no_path(void) {
  g_auto(Run) run = run_start();
  write_profile(&run);
  g_autofree char *path = g_strconcat("./", run.name, NULL);
  const char *const names[] = {path, "missing.samples", "1.part"};
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
    write_part(names[i], 0);
    g_autoptr(ParspanPart) part = open_part();
    g_assert_true(part->samples->damaged && count_of(part, 1) == 0);
  }
}

static void test_live_part(void) {
  for (int has_run_out = 0; has_run_out < 2; has_run_out++) {
    write_part(NULL, has_run_out ? parspan_clock_ns(CLOCK_MONOTONIC_RAW) : UINT64_MAX);
    ParspanWriter writer, second;
    g_assert_cmpint(parspan_writer_reopen(&writer, "1.part"), ==, 0);
    g_assert_cmpint(parspan_writer_reopen(&second, "1.part"), ==, EWOULDBLOCK);
    writer.header->size += PARSPAN_BLOCK_SIZE; /* handed out, and not yet written */
    g_autoptr(ParspanPart) live = open_part();
    g_assert_true(live->is_live && !live->samples);
    g_assert_cmpint(live->duration_ns > 0, ==, has_run_out);
    parspan_writer_close(&writer);
    g_autoptr(ParspanPart) dead = parspan_part_open("1.part", NULL);
    g_assert_true(dead->damaged && !dead->is_live && !dead->duration_ns);
  }
}

static void *release_soon(void *fd) {
  g_usleep(20000);
  close(GPOINTER_TO_INT(fd));
  return NULL;
}

static void test_reader_does_not_lock_out_a_writer(void) {
  write_part(NULL, 0);
  int fd = open("1.part", O_RDONLY);
  g_assert_no_errno(flock(fd, LOCK_SH));
  GThread *reader = g_thread_new("reader", release_soon, GINT_TO_POINTER(fd));
  ParspanWriter writer;
  g_assert_cmpint(parspan_writer_reopen(&writer, "1.part"), ==, 0);
  parspan_writer_close(&writer);
  g_thread_join(reader);
}

int main(int argc, char **argv) {
  stack_top = (const uint8_t *)argv;
  g_test_init(&argc, &argv, NULL);
  add_test_with_folder("/unwind/recursion", test_recursion);
  add_test_with_folder("/unwind/realigned-frame", test_realigned_frame);
  add_test_with_folder("/unwind/signal-frame", test_signal_frame);
  add_test_with_folder("/unwind/bad-stacks", test_bad_stacks);
  g_test_add_func("/unwind/mappings", test_mappings);
  g_test_add_func("/unwind/roles", test_roles);
  add_test_with_folder("/samples/owners", test_owners);
  add_test_with_folder("/samples/stored-names", test_stored_names);
  add_test_with_folder("/samples/damage", test_damage);
  add_test_with_folder("/samples/name-is-no-path", test_name_is_no_path);
  add_test_with_folder("/live/part", test_live_part);
  add_test_with_folder("/live/lock", test_reader_does_not_lock_out_a_writer);
  int status = g_test_run();
  KEEP_FRAME();
  return status;
}
