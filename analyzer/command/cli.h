/* What the verbs share: options, messages, exit statuses and output. */
#pragma once

#include "profile/error.h"
#include "render/document.h"

#include <stdio.h>
#include <stdlib.h>

enum {
  PARSPAN_EXIT_USAGE = 2,
  PARSPAN_EXIT_OVER_LIMIT = 3,
  PARSPAN_EXIT_NOT_EXECUTABLE = 126,
  PARSPAN_EXIT_NOT_FOUND = 127,
  PARSPAN_EXIT_SIGNAL = 128, /* plus its number */
};

/* `argv` starts with the verb. Each returns the exit status. */
int parspan_cmd_run(char **argv);
int parspan_cmd_record(char **argv);
int parspan_cmd_report(char **argv);
int parspan_cmd_whatif(char **argv);
int parspan_cmd_advise(char **argv);
int parspan_cmd_predict(char **argv);
int parspan_cmd_diff(char **argv);
int parspan_cmd_diagnose(char **argv);
int parspan_cmd_variance(char **argv);
int parspan_cmd_loops(char **argv);
int parspan_cmd_model(char **argv);
int parspan_cmd_export(char **argv);
int parspan_cmd_machine(char **argv);
int parspan_cmd_doctor(char **argv);

/* Prints a message on standard error. */
void parspan_say(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Prints the error, and returns the exit status that goes with it. */
int parspan_complain(const GError *error);

/* Parses a verb's options and returns its other arguments, or NULL. If `takes_command`, options
 * end at the first of those. Frees the context. */
GStrv parspan_cli_parse(GOptionContext *context, char **argv, bool takes_command, GError **error);

/* The profile that is meant where none is named. */
const char *parspan_usual_profile(void);

/* Whether all of `text` is a finite number, with a point whatever the language. */
bool parspan_number_parse(const char *text, double *number);

/* The uint32_t in a list such as "1,2, 4", or NULL unless each is from 1 to `most`. */
GArray *parspan_counts_parse(const char *text, uint32_t most);

typedef struct {
  ParspanFormat format;
  char *path; /* NULL: standard output */
  gboolean all_rows;
} ParspanOutput;

void parspan_output_clear(ParspanOutput *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParspanOutput, parspan_output_clear)

enum {
  PARSPAN_OFFER_PATH = 1,
  PARSPAN_OFFER_ALL_ROWS = 2,
  PARSPAN_OFFER_NO_FORMAT = 4,
};

/* Adds --format, and the offered options. */
void parspan_output_add_options(ParspanOutput *output, GOptionContext *context, unsigned offers);
gboolean parspan_output_write(const ParspanOutput *output, const char *text, GError **error);
/* Takes `document`. A table has no place for warnings, so with CSV they go to standard error. */
gboolean parspan_output_print(const ParspanOutput *output, ParspanDocument *document,
                              GError **error);
