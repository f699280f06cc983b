#include "command/cli.h"

#include "command/stack.h"
#include "config.h"

#include <locale.h>
#include <string.h>

/* The manual page and the completion are made from what --help prints. */
static const struct {
  const char *name;
  int (*run)(char **argv);
  const char *summary;
} verbs[] = {
    {"run", parspan_cmd_run, "record a program, then report"},
    {"record", parspan_cmd_record, "run a program and store its profile"},
    {"report", parspan_cmd_report, "show how a program will scale, and what stops it"},
    {"whatif", parspan_cmd_whatif, "show what a fix would gain, before you write it"},
    {"advise", parspan_cmd_advise, "list fixes in order, each on top of the last"},
    {"predict", parspan_cmd_predict, "predict the time on any number of cores"},
    {"diff", parspan_cmd_diff, "show what got slower between two runs, where and why"},
    {"diagnose", parspan_cmd_diagnose, "list what lost the threads' time, worst first"},
    {"variance", parspan_cmd_variance, "show when, where and why a run was slowed"},
    {"loops", parspan_cmd_loops, "show what holds each hot loop back, and what is to be gained"},
    {"model", parspan_cmd_model, "predict work and span at sizes too large to run"},
    {"export", parspan_cmd_export,
     "write a timeline, flame graph stacks or a graph for other tools"},
    {"machine", parspan_cmd_machine, "measure this machine, so that forecasts can be for it"},
    {"doctor", parspan_cmd_doctor, "show what this machine can measure, and how to get more"},
};

static void print_usage(FILE *out) {
  fputs("Usage: parspan VERB [OPTIONS]\n\nA work-span profiler for OpenMP and oneTBB programs.\n\n",
        out);
  for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
    fprintf(out, "  %-8s %s\n", verbs[i].name, verbs[i].summary);
  fputs("\nStart with: parspan run -- PROGRAM ARGS...\nEach verb takes --help. `parspan --version` "
        "prints the version.\n",
        out);
}

static int run_verb(char **argv) {
  for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
    if (strcmp(argv[0], verbs[i].name) == 0)
      return parspan_stack_run(verbs[i].run, argv);
  parspan_say("there is no verb \"%s\". `parspan --help` lists them.", argv[0]);
  return PARSPAN_EXIT_USAGE;
}

int main(int argc, char **argv) {
  setlocale(LC_CTYPE, ""); /* numbers keep their point, whatever the language */
  if (argc < 2) {
    print_usage(stderr);
    return PARSPAN_EXIT_USAGE;
  }
  if (strcmp(argv[1], "help") == 0 && argc > 2)
    return run_verb((char *[]){argv[2], "--help", NULL});
  if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
      strcmp(argv[1], "help") == 0) {
    print_usage(stdout);
    return EXIT_SUCCESS;
  }
  if (strcmp(argv[1], "--version") == 0) {
    puts("parspan " PARSPAN_VERSION);
    return EXIT_SUCCESS;
  }
  return run_verb(argv + 1);
}
