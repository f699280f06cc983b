/* What the advice for serial code names: its functions, its loop and what stands in the way. */
#include "files.h"
#include "script.h"

#include "findings/advice.h"
#include "findings/remedy.h"
#include "profile/pragmas.h"
#include "profiles/document.h"
#include "profiles/source.h"
#include "render/document.h"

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

static void test_the_other_loops_of_a_gain_are_named(void) {
  put_file("a.c", "for (;;)\n  f();\nfor (;;)\n  g();\nh();\n");
  put_file("b.h", "for (;;)\n  x++;\n");
  static const char *const cases[][4] = {
      {"fill@a.c:2", "fill@a.c:4", "its loop at a.c:1", "gain, the loop at a.c:3 (36%) must run"},
      {"fill@a.c:2", "fill@a.c:5", "its loop at a.c:1", "gain, the rest of `fill` (36%) must run"},
      {"fill@a.c:5 + clear@b.h:2", "fill@a.c:4", "at b.h:1", "gain, the loop at a.c:3 (36%) must"},
      {"top@a.c:2 > get@a.c:5", "top@a.c:4 > get@a.c:5", "at a.c:1", "the loop at a.c:3 (36%)"},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(ParspanReport) report =
        serial_report((Stretch[]){{600, cases[i][0]}, {400, cases[i][1]}, {0}});
    g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
    const ParspanProblem *first = diagnosis->by_gain->pdata[0];
    assert_contains(first->advice, cases[i][2]);
    assert_contains(first->advice, cases[i][3]);
  }
}

static void test_a_macro_may_be_a_directive(void) {
  static const struct {
    const char *line;
    bool is_static_loop;
  } cases[] = {{"  OMP_FOR()", true},
               {"OMP_FOR_SIMD // rows", true},
               {"MY_OMP(for nowait)", true},
               {"PRAGMA(omp for)", true},
               {"OMP_FOR(schedule(dynamic))", false},
               {"OMP_TASK(shared(for_all))", false},
               {"COMP_FOR(x)", false},
               {"OMP_FOR(x);", false}};
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autofree char *text = g_strconcat(cases[i].line, "\nfor (;;) {\n  f();\n}\n", NULL);
    ParspanSourceText *source = parspan_source_text_new(text);
    g_assert_cmpuint(parspan_pragma_find_silent(source, 3, PARSPAN_SITE_LOOP, 1), ==,
                     cases[i].is_static_loop);
    parspan_source_text_free(source);
  }
}

static void test_a_loop_with_a_macros_construct_is_not_offered(void) {
  put_file("a.c", "for (;;) {\n  for (;;)\n    f();\n  OMP_TASKWAIT\n}\n");
  g_autoptr(ParspanReport) report = serial_report((Stretch[]){{900, "fill@a.c:3"}, {0}});
  g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
  assert_contains(((ParspanProblem *)diagnosis->by_gain->pdata[0])->advice, "its loop at a.c:2");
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
      {"for (;;) {\n  f();\n  std::sort(std::execution::par, a, z);\n}", 0},
      {"for (;;) {\n  f();\n  std::sort(std::execution::seq, a, z);\n}", 1},
      {"for (;;) {\n  f();\n  graph.wait_for_all();\n}", 0},
      {"#pragma omp taskloop\nfor (;;)\n  f();", 0},
      {"#pragma omp task\nfor (;;)\n  f();", 2},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_auto(GStrv) lines = g_strsplit(cases[i].text, "\n", -1);
    g_assert_cmpuint(parspan_source_find_loop(lines, NULL, 2, false), ==, cases[i].loop);
  }
}

static void test_a_lambda_is_not_left(void) {
  static const struct {
    const char *text;
    uint32_t line;
    bool is_of_task;
    uint32_t loop;
  } cases[] = {
      {"for (;;)\n  add([=](int i) {\n    f();\n  });", 3, false, 0},
      {"for (;;) {\n  auto job = [&]\n  {\n    f();\n  };\n}", 4, true, 0},
      {"for (;;)\n  add([=] {\n    for (;;)\n      f();\n  });", 4, true, 3},
      {"for (;;)\n  add([=] { f(); });", 2, true, 0},
      {"for (;;)\n  apply([=] { f(); });", 2, false, 1},
      {"for (;;)\n  std::for_each(a, z, [](int i) {\n    f();\n  });", 2, true, 1},
      {"for (;;)\n  if (calls[i](x)) [[likely]] {\n    f();\n  }", 3, true, 1},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_auto(GStrv) lines = g_strsplit(cases[i].text, "\n", -1);
    g_assert_cmpuint(parspan_source_find_loop(lines, NULL, cases[i].line, cases[i].is_of_task), ==,
                     cases[i].loop);
  }
}

/* Tasks of `ns` that run one after another. The first ten take `first_ns`. */
static ParspanReport *chain_report(int count, uint64_t ns, uint64_t first_ns, const char *stack) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread;
  script_fork(script, 0, &thread, 1);
  for (int i = 0; i < count; i++) {
    thread_run_task(thread, i < 10 ? first_ns : ns, stack);
    EMIT(thread, 0, WAIT);
    EMIT(thread, 0, JOIN_CHILDREN);
  }
  script_join(&thread, 1);
  return script_report(script);
}

static const ParspanProblem *problem_named(const ParspanDiagnosis *diagnosis, const char *name) {
  for (guint i = 0; i < diagnosis->by_gain->len; i++)
    if (strcmp(((ParspanProblem *)diagnosis->by_gain->pdata[i])->kind->name, name) == 0)
      return diagnosis->by_gain->pdata[i];
  g_assert_not_reached();
}

static void test_a_task_is_not_blamed_on_the_loop_that_makes_it(void) {
  put_file("a.c", "for (;;)\n  add([=] {\n    sweep();\n  });\n");
  put_file("b.h", "for (;;)\n  x++;\n");
  g_autoptr(ParspanReport) report = chain_report(100, MS, MS, "main@a.c:3 + sweep@b.h:2");
  g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
  assert_contains(problem_named(diagnosis, "too-few-tasks")->advice,
                  "in a lambda in `main`, on one thread. Make the loop in `sweep` at b.h:1");
}

/* Every script has constructs in `main`, from line 2 to line 22 of program.c. */
static void test_the_profile_shows_a_loops_constructs(void) {
  g_autofree char *gap = g_strnfill(30, '\n');
  g_autofree char *text = g_strconcat("for (;;) {", gap, "  for (;;)\n    f();\n}\n", NULL);
  put_file("program.c", text);
  put_file("a.c", "for (;;) {\n  main();\n  for (;;)\n    f();\n}\n");
  static const char *const places[][2] = {{"fill@program.c:32", "its loop at program.c:31"},
                                          {"fill@a.c:4", "its loop at a.c:3"}};
  for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
    g_autoptr(ParspanReport) report = serial_report((Stretch[]){{900, places[i][0]}, {0}});
    g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
    assert_contains(problem_named(diagnosis, "serial-stretch")->advice, places[i][1]);
  }
}

static void test_one_loop_is_one_fix(void) {
  put_file("a.c", "for (;;) {\n  pick();\n  x++;\n}\nrest();\n");
  g_autoptr(ParspanReport) report =
      serial_report((Stretch[]){{500, "fill@a.c:2 > pick@b.c:1"},
                                {50, "fill@a.c:2 > pick@b.c:2 > rand@"},
                                {350, "fill@a.c:3"},
                                {100, "fill@a.c:5"},
                                {0}});
  g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
  const ParspanProblem *first = diagnosis->by_gain->pdata[0];
  assert_contains(first->advice, "82% of the critical path is in the loop at a.c:1");
  assert_contains(first->advice, "rand()");
  assert_contains(first->command, "a.c:1-3=");
  g_assert_cmpfloat_with_epsilon(first->many_cores_gain, 1100 / (200 + 900 / 64.0), 0.1);
  g_autoptr(ParspanAdvice) advice = parspan_advice_new(report, 64, (char *[]){"p", NULL});
  g_assert_cmpuint(advice->steps->len, >=, 2);
  g_assert_cmpuint(g_array_index(advice->steps, ParspanAdviceStep, 0).line, ==, 1);
  g_assert_cmpuint(g_array_index(advice->steps, ParspanAdviceStep, 1).line, ==, 5);
}

static void test_short_code_is_not_divided(void) {
  static const struct {
    uint64_t ns, first_ns;
    bool divides;
  } cases[] = {{5 * US, 5 * US, false}, {5 * US, 10 * MS, true}, {50 * US, 50 * US, true}};
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(ParspanReport) report = chain_report(4000, cases[i].ns, cases[i].first_ns, "step");
    g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
    const ParspanProblem *problem = problem_named(diagnosis, "too-few-tasks");
    g_assert_true(parspan_problem_is_notable(problem));
    g_assert_cmpint(problem->command != NULL, ==, cases[i].divides);
    assert_contains(problem->advice, cases[i].divides ? "Make it parallel" : "too short to pay");
  }
}

/* Beside many tasks of 5 us, the path is ten that interrupts have stretched. */
static void test_stretched_tasks_are_still_short(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread;
  script_fork(script, 0, &thread, 1);
  for (int round = 0; round < 10; round++) {
    for (int i = 0; i < 4000; i++)
      thread_run_task(thread, i ? 5 * US : MS, "step");
    EMIT(thread, 0, WAIT);
    EMIT(thread, 0, JOIN_CHILDREN);
  }
  script_join(&thread, 1);
  g_autoptr(ParspanReport) report = script_report(script);
  g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
  assert_contains(problem_named(diagnosis, "too-few-tasks")->advice, "too short to pay");
}

static void test_short_chunks_are_not_divided(void) {
  for (uint64_t each_ns = 3 * US; each_ns < MS; each_ns *= 100) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    Thread *thread;
    script_fork(script, 0, &thread, 1);
    EMIT(thread, 0, CONSTRUCT, SITE(LOOP));
    for (int i = 0; i < 8; i++)
      EMIT(thread, i ? each_ns : 0, PIECE, 1);
    EMIT(thread, each_ns, END_CONSTRUCT);
    script_join(&thread, 1);
    g_autoptr(ParspanReport) report = script_report(script);
    ParspanWaste loss = {.report = report,
                         .source = PARSPAN_WASTE_IDLE,
                         .row = report_row(report, SITE(LOOP)),
                         .cores = 64};
    g_auto(ParspanRemedy) remedy = parspan_remedy_find(&loss, 64, false);
    g_assert_cmpuint(remedy.changes->len, ==, each_ns > 3 * US);
    assert_contains(remedy.advice, remedy.changes->len ? "Give it more" : "only 3.00 us each");
  }
}

static void test_equal_chunks_get_a_smaller_grain(void) {
  for (uint64_t first_ns = MS; first_ns <= 10 * MS; first_ns *= 10) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    Thread *thread;
    script_fork(script, 0, &thread, 1);
    uint64_t tasks[20];
    EMIT(thread, 0, BATCH, SITE(TASKLOOP), 2);
    for (int i = 0; i < 20; i++)
      tasks[i] = EMIT(thread, 0, SPAWN, 0);
    EMIT(thread, 0, END_BATCH);
    EMIT(thread, 0, WAIT);
    for (int i = 0; i < 20; i++) {
      EMIT(thread, 0, BEGIN, tasks[i]);
      EMIT(thread, i ? MS : first_ns, END);
    }
    EMIT(thread, 0, JOIN_CHILDREN);
    script_join(&thread, 1);
    g_autoptr(ParspanReport) report = script_report(script);
    g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
    assert_contains(problem_named(diagnosis, "imbalance-in-loop")->advice,
                    first_ns == MS ? "20 chunks of about 1.00 ms each, for 64 cores"
                                   : "longest iteration or chunk takes 10.0 ms");
  }
}

/* A region of two threads with this many steps of 10 us, and a barrier between each two. */
static void run_region(Thread **team, uint32_t site, int steps) {
  uint64_t id = EMIT(team[0], 0, FORK, site, PARSPAN_TEAM_DEFAULT);
  for (uint32_t i = 0; i < 2; i++) {
    if (i)
      EMIT(team[i], 0, RANK, i);
    EMIT(team[i], 0, ENTER_TEAM, id, 2);
    for (int step = 1; step < steps; step++) {
      EMIT(team[i], 10 * US, BARRIER);
      EMIT(team[i], 0, JOIN_BARRIER);
    }
    EMIT(team[i], 10 * US, BARRIER);
    EMIT(team[i], 0, LEAVE_TEAM);
  }
  EMIT(team[0], 0, JOIN_TEAM);
}

static void test_few_barriers_of_one_region_are_merged(void) {
  for (int steps = 1; steps <= 2000; steps *= 2000) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    Thread *team[] = {script->main, script_add_thread(script, 0)};
    for (int i = 0; i < 2000 / steps; i++)
      run_region(team, SITE(PARALLEL), steps);
    g_autoptr(ParspanReport) report = script_report(script);
    ParspanWaste loss = {.report = report,
                         .source = PARSPAN_WASTE_OVERHEAD,
                         .row = report_row(report, SITE(PARALLEL)),
                         .cores = 64};
    g_auto(ParspanRemedy) remedy = parspan_remedy_find(&loss, 64, false);
    assert_contains(remedy.advice,
                    steps > 1 ? "for 4 times fewer barriers" : "for 512 times fewer regions");
  }
}

/* The first site has most of the regions until they are merged. */
static void test_merging_all_regions_includes_an_earlier_step(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (uint32_t i = 100; i < 104; i++)
    script_add_site(script, i, PARSPAN_SITE_PARALLEL, "a.c", i);
  Thread *team[] = {script->main, script_add_thread(script, 0)};
  for (int i = 0; i < 4000; i++)
    run_region(team, 100 + MAX(i % 10 - 6, 0), 1);
  g_autoptr(ParspanReport) report = script_report(script);
  g_autoptr(ParspanAdvice) advice = parspan_advice_new(report, 64, (char *[]){"p", NULL});
  g_assert_cmpuint(advice->steps->len, >=, 2);
  g_assert_cmpuint(g_array_index(advice->steps, ParspanAdviceStep, 0).line, ==, 100);
  assert_contains(g_array_index(advice->steps, ParspanAdviceStep, 1).text, "in 3 more like it");
  assert_contains(advice->command, "whatif --coarsen all=4 ");
}

/* The calls of fwrite may be for different streams. */
static void test_a_row_of_several_locks_is_explained(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread;
  script_fork(script, 0, &thread, 1);
  EMIT(thread, 0, LOCK, SITE(CRITICAL), 0x10);
  EMIT(thread, MS, UNLOCK, 0x10);
  thread_run_task(thread, 100 * MS, "save > fwrite@");
  script_join(&thread, 1);
  g_autoptr(ParspanReport) report = script_report(script);
  g_autoptr(ParspanDocument) document = parspan_document_new("s", "record");
  parspan_report_put_sites(document, report, true);
  g_autofree char *text = parspan_document_to_text(document, false, true);
  assert_contains(text, "The most that is known to be under any one is 1.00 ms.");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/remedy/spread", test_spread_code_names_its_functions);
  g_test_add_func("/remedy/leading", test_a_leading_function_stands_alone);
  g_test_add_func("/remedy/part", test_a_function_with_a_construct_gains_only_its_serial_part);
  g_test_add_func("/remedy/callee", test_a_callee_goes_with_its_caller);
  g_test_add_func("/remedy/locked", test_a_locked_function_is_not_counted_on);
  add_test_with_folder("/remedy/share", test_the_other_loops_of_a_gain_are_named);
  g_test_add_func("/remedy/macro", test_a_macro_may_be_a_directive);
  add_test_with_folder("/remedy/macro-loop", test_a_loop_with_a_macros_construct_is_not_offered);
  g_test_add_func("/remedy/fortran", test_fortran_io_is_known_by_its_line);
  g_test_add_func("/remedy/stream", test_a_stream_is_cautioned_against);
  g_test_add_func("/remedy/whole", test_a_program_without_constructs_has_no_end);
  g_test_add_func("/remedy/loop", test_a_loop_with_a_construct_is_not_offered);
  g_test_add_func("/remedy/lambda", test_a_lambda_is_not_left);
  add_test_with_folder("/remedy/task", test_a_task_is_not_blamed_on_the_loop_that_makes_it);
  add_test_with_folder("/remedy/constructs", test_the_profile_shows_a_loops_constructs);
  add_test_with_folder("/remedy/one-loop", test_one_loop_is_one_fix);
  g_test_add_func("/remedy/short", test_short_code_is_not_divided);
  g_test_add_func("/remedy/stretched", test_stretched_tasks_are_still_short);
  g_test_add_func("/remedy/chunks", test_short_chunks_are_not_divided);
  g_test_add_func("/remedy/equal-chunks", test_equal_chunks_get_a_smaller_grain);
  g_test_add_func("/remedy/barriers", test_few_barriers_of_one_region_are_merged);
  g_test_add_func("/remedy/all-regions", test_merging_all_regions_includes_an_earlier_step);
  g_test_add_func("/remedy/locks", test_a_row_of_several_locks_is_explained);
  return g_test_run();
}
