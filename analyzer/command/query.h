/* What the verbs that read profiles share: the options for a phase, reading, and printing. */
#pragma once

#include "command/cli.h"
#include "findings/findings.h"
#include "profiles/reader.h"

#define PARSPAN_USUAL_CORES G_STRINGIFY(PARSPAN_MANY_CORES)

/* The options as they were typed. */
typedef struct {
  ParspanOutput output;
  char *region;
  char *since;
  char *until;
  char *rank;
  char *cores;
  char *machine_name;
  ParspanMachine machine; /* the one that it names, once it is found */
  GStrv profiles;
  ParspanRequest request; /* what the verb asks for besides them */
} ParspanQuery;

void parspan_query_clear(ParspanQuery *query);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParspanQuery, parspan_query_clear)

/* A verb's options for output and for a phase. `cores_help` describes --cores, if it has that. */
GOptionContext *parspan_query_add_options(ParspanQuery *query, const char *usage,
                                          const char *summary, unsigned offers,
                                          const char *cores_help);
gboolean parspan_query_find_machine(ParspanQuery *query, GError **error);
/* Fills in `profiles`, with the usual one if none is named. Frees the context. */
gboolean parspan_query_parse(ParspanQuery *query, GOptionContext *context, char **argv,
                             bool takes_several, GError **error);
/* Fails if the output would replace a program, or a file of these or other profiles. */
gboolean parspan_query_check_output(const ParspanQuery *query, char *const *profiles,
                                    GError **error);
gboolean parspan_query_choose(const ParspanQuery *query, ParspanRequest *request, GError **error);
/* A list of uint32_t, from --cores or else from `usual`. */
GArray *parspan_query_cores(const ParspanQuery *query, const char *usual, GError **error);
/* The same for a verb that takes one number, with PARSPAN_USUAL_CORES. 0 on failure. */
uint32_t parspan_query_count_cores(const ParspanQuery *query, GError **error);
ParspanReader *parspan_query_open(const ParspanQuery *query, const char *profile, GError **error);
/* `reader` is NULL if it failed to open. This also fails if the output would replace one of the
 * sources, which only the profile names. */
ParspanReport *parspan_query_finish(const ParspanQuery *query, ParspanReader *reader,
                                    GError **error);
/* Both at once. */
ParspanReport *parspan_query_read(const ParspanQuery *query, const char *profile, GError **error);
/* The arguments that would make another verb read the same. */
GStrv parspan_query_source(const ParspanQuery *query, const char *profile);
/* On a terminal, for steps that are still running after this long. */
void parspan_query_show_progress(gint64 after_us);
