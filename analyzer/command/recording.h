/* What the verbs that run a program share: the options of a recording, and making one. */
#pragma once

#include "command/cli.h"
#include "launcher/launch.h"

#define PARSPAN_MAX_THREADS 32768

/* The options as they were typed, and what they ask for. */
typedef struct {
  char *repeat;
  char *events;
  char *clock;
  char *sampler;
  char *duration;
  char *max_size;
  gboolean no_sample;
  ParspanLaunch launch;
} ParspanRecording;

void parspan_recording_clear(ParspanRecording *recording);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParspanRecording, parspan_recording_clear)

/* All but -o and --threads, which differ from verb to verb. */
void parspan_recording_add_options(ParspanRecording *recording, GOptionContext *context);
bool parspan_recording_has_options(const ParspanRecording *recording);
/* Completes `launch`, which has its command, from the options and their variables. */
gboolean parspan_recording_choose(ParspanRecording *recording, GError **error);
/* All of that for one profile, with whatever options the context already has. Frees the context. */
gboolean parspan_recording_parse(ParspanRecording *recording, GOptionContext *context, char **argv,
                                 GError **error);

/* The program's exit status, as a shell would give it. */
int parspan_outcome_status(const ParspanLaunchResult *outcome);
/* Returns the exit status, after saying whatever went wrong. Of a job's ranks, only the last to end
 * has `recorded` set. */
int parspan_record(const ParspanLaunch *launch, bool *recorded);
