/* What the advice for serial code names: its functions, its loop and what stands in the way. */
#include "files.h"
#include "script.h"

#include "profiles/source.h"

#include <string.h>

typedef struct {
  uint64_t ms;
  const char *stack;
} Stretch;

/* The stretches come before 64 tasks of 100 ms, which are written in main. */
static ParspanReport *serial_report(const Stretch *stretches) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (; stretches->ms; stretches++)
    thread_run(script->main, stretches->ms * MS, stretches->stack);
  Thread *thread;
  script_fork(script, 0, &thread, 1);
  for (int i = 0; i < 64; i++)
    thread_run_task(thread, 100 * MS, "main@a.c:30");
  script_join(&thread, 1);
  return script_report(script);
}

static void test_spread_code_names_its_functions(void) {
  g_autoptr(ParspanReport) report = serial_report((Stretch[]){{400, "main > pack@a.c:1"},
                                                              {300, "main > send@a.c:2"},
                                                              {200, "main > unpack@a.c:3"},
                                                              {100, "main > note@a.c:4"},
                                                              {0}});
  g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
  const ParspanProblem *first = diagnosis->by_gain->pdata[0];
  assert_contains(first->advice, "36% of the critical path is in `pack`");
  assert_contains(first->advice, "`send` (27%, a.c:2) and `unpack` (18%, a.c:3) must run");
  assert_contains(first->command, "--parallelize unpack=");
  g_assert_cmpfloat_with_epsilon(first->many_cores_gain, 1100 / (200 + 900 / 64.0), 0.1);
}

static void test_a_leading_function_stands_alone(void) {
  g_autoptr(ParspanReport) report =
      serial_report((Stretch[]){{600, "main > pack"}, {400, "main > send"}, {0}});
  g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
  const ParspanProblem *first = diagnosis->by_gain->pdata[0];
  assert_contains(first->advice, "`pack`");
  g_assert_null(strstr(first->advice, "send"));
  g_assert_null(strstr(first->advice, "stream"));
}

/* The name also stands for the tasks, and the site also for `send`. */
static void test_a_function_with_a_construct_gains_only_its_serial_part(void) {
  g_autoptr(ParspanReport) report =
      serial_report((Stretch[]){{600, "main@a.c:10"}, {400, "other > send"}, {0}});
  g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
  const ParspanProblem *first = diagnosis->by_gain->pdata[0];
  assert_contains(first->command, "main@serial:program.c:");
  g_assert_cmpfloat_with_epsilon(first->many_cores_gain, 1100 / (500 + 600 / 64.0), 0.02);
}

static void test_a_callee_goes_with_its_caller(void) {
  g_autoptr(ParspanReport) report =
      serial_report((Stretch[]){{600, "top@a.c:1"}, {400, "top@a.c:2 > leaf@a.c:9"}, {0}});
  g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
  const ParspanProblem *first = diagnosis->by_gain->pdata[0];
  assert_contains(first->advice, "`leaf` (36%, a.c:9) must run");
  g_assert_cmpfloat_with_epsilon(first->many_cores_gain, 1100 / (100 + 1000 / 64.0), 0.2);
}

static void test_a_locked_function_is_not_counted_on(void) {
  g_autoptr(ParspanReport) report =
      serial_report((Stretch[]){{400, "pack"}, {300, "fill > rand@"}, {300, "send"}, {0}});
  g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
  const ParspanProblem *first = diagnosis->by_gain->pdata[0];
  assert_contains(first->command, "send=");
  g_assert_null(strstr(first->command, "fill"));
}

static void test_a_loop_that_is_part_of_its_function_says_so(void) {
  put_file("a.c", "for (;;)\n  f();\nfor (;;)\n  g();\n");
  g_autoptr(ParspanReport) report =
      serial_report((Stretch[]){{600, "fill@a.c:2"}, {400, "fill@a.c:4"}, {0}});
  g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
  assert_contains(((ParspanProblem *)diagnosis->by_gain->pdata[0])->advice,
                  "That loop is 60% of the function");
}

static void test_fortran_io_is_known_by_its_line(void) {
  g_assert_true(parspan_source_is_fortran_io("a.f90", "write(10,*) i"));
  g_assert_true(parspan_source_is_fortran_io("a.F", "10 IF (N > 0) READ (5, 20) X"));
  g_assert_true(parspan_source_is_fortran_io("a.f90", "print *, x"));
  g_assert_false(parspan_source_is_fortran_io("a.f90", "ready(i) = 1"));
  g_assert_false(parspan_source_is_fortran_io("a.c", "write(1, text, size);"));
}

static void test_a_stream_is_cautioned_against(void) {
  g_autoptr(ParspanReport) report = serial_report(
      (Stretch[]){{900, "save > std::ostream::_M_insert@libstdc++.so.6 > __printf_fp_l@"}, {0}});
  g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
  assert_contains(((ParspanProblem *)diagnosis->by_gain->pdata[0])->advice, "writes a stream");
}

static void test_a_program_without_constructs_has_no_end(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  thread_run(script->main, 100 * MS, "main > step");
  thread_meet(script->main, MS, 1, 1);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_contains(report->verdict, "is the program's serial code.");
}

/* Each asks for the loop around its second line. */
static void test_a_loop_with_a_construct_is_not_offered(void) {
  static const struct {
    const char *text;
    uint32_t loop;
  } cases[] = {
      {"for (;;) {\n  f();\n}\n#pragma omp parallel\ng();", 1},
      {"for (;;)\n  f();\n#pragma omp parallel\ng();", 1},
      {"  for (;;)\n    f();\n#pragma omp taskwait\n}", 1},
      {"for (;;) {\n  f();\n#pragma omp parallel\n  g();\n}", 0},
      {"for (;;) {\n  f();\n#pragma omp taskwait\n}", 0},
      {"do i = 1, n\n  call f\n!$omp barrier\nend do", 0},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_auto(GStrv) lines = g_strsplit(cases[i].text, "\n", -1);
    g_assert_cmpuint(parspan_source_find_loop(lines, 2), ==, cases[i].loop);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/remedy/spread", test_spread_code_names_its_functions);
  g_test_add_func("/remedy/leading", test_a_leading_function_stands_alone);
  g_test_add_func("/remedy/part", test_a_function_with_a_construct_gains_only_its_serial_part);
  g_test_add_func("/remedy/callee", test_a_callee_goes_with_its_caller);
  g_test_add_func("/remedy/locked", test_a_locked_function_is_not_counted_on);
  add_test_with_folder("/remedy/share", test_a_loop_that_is_part_of_its_function_says_so);
  g_test_add_func("/remedy/fortran", test_fortran_io_is_known_by_its_line);
  g_test_add_func("/remedy/stream", test_a_stream_is_cautioned_against);
  g_test_add_func("/remedy/whole", test_a_program_without_constructs_has_no_end);
  g_test_add_func("/remedy/loop", test_a_loop_with_a_construct_is_not_offered);
  return g_test_run();
}
