/* What makes two profiles unfit to be set side by side. */
#include "profiles/report.h"

#include "format/names.h"
#include "profile/error.h"

#include <string.h>

#define WARN(...) g_ptr_array_add(warnings, g_strdup_printf(__VA_ARGS__))

const char *parspan_report_program(const ParspanReport *report) {
  return report->part->command[0] ? basename(report->part->command[0]) : "";
}

static void compare_commands(const ParspanNamedReport *first, const ParspanNamedReport *second,
                             GPtrArray *warnings) {
  char **commands[] = {first->report->part->command, second->report->part->command};
  if (strcmp(parspan_report_program(first->report), parspan_report_program(second->report)) != 0) {
    WARN("These may be different programs: %s is a profile of %s, and %s of %s.", first->name,
         parspan_report_program(first->report), second->name,
         parspan_report_program(second->report));
  } else if (commands[0][0] && commands[1][0] &&
             !g_strv_equal((const char *const *)commands[0] + 1,
                           (const char *const *)commands[1] + 1)) {
    g_autofree char *one = parspan_text_command(commands[0]);
    g_autofree char *other = parspan_text_command(commands[1]);
    WARN("They were recorded with other arguments, which may change the input: %s is of `%s`, and "
         "%s of `%s`.",
         first->name, one, second->name, other);
  }
}

static void compare_recordings(const ParspanNamedReport *first, const ParspanNamedReport *second,
                               GPtrArray *warnings) {
  const ParspanPart *parts[] = {first->report->part, second->report->part};
  if (parts[0]->grant.hardware_threads != parts[1]->grant.hardware_threads)
    WARN("They come from different machines, whose times do not compare: %s had %u hardware "
         "threads, and %s had %u.",
         first->name, parts[0]->grant.hardware_threads, second->name,
         parts[1]->grant.hardware_threads);
  if (parts[0]->launch_status != parts[1]->launch_status)
    WARN("The program failed in %s, so it may have stopped early.",
         (parts[1]->launch_status ? second : first)->name);
  if (!parts[0]->samples != !parts[1]->samples)
    WARN("Only %s has samples, so in the other, waiting for the C library's locks counts as work.",
         (parts[0]->samples ? first : second)->name);
  if (parts[0]->clock != parts[1]->clock)
    WARN("Only %s counts cycles, so a change of the processor's frequency would not be seen.",
         (parts[0]->clock == PARSPAN_CLOCK_CYCLES ? first : second)->name);
  if (!parts[0]->events->len != !parts[1]->events->len)
    WARN("Only %s counts events, which slows short strands and the whole run.",
         (parts[0]->events->len ? first : second)->name);
}

gboolean parspan_report_check_comparable(const ParspanNamedReport *first,
                                         const ParspanNamedReport *second, GPtrArray *warnings,
                                         GError **error) {
  ParspanClock clocks[] = {first->report->part->clock, second->report->part->clock};
  if ((clocks[0] == PARSPAN_CLOCK_WALL) != (clocks[1] == PARSPAN_CLOCK_WALL))
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "%s has the %s clock, and %s has %s. Record them with the same --clock.",
                        first->name, parspan_clock_name(clocks[0]), second->name,
                        parspan_clock_name(clocks[1]));
  compare_commands(first, second, warnings);
  compare_recordings(first, second, warnings);
  const ParspanNamedReport *both[] = {first, second};
  for (size_t i = 0; i < G_N_ELEMENTS(both); i++)
    if (!both[i]->report->complete)
      WARN("%s is incomplete, so it may seem to have less work than the program did. `parspan "
           "report` says why.",
           both[i]->name);
  return TRUE;
}
