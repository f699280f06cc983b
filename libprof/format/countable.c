#include "format/countable.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

const ParspanCountable parspan_software_events[] = {
    {"page-faults", PARSPAN_ROLE_PAGE_FAULTS, PERF_TYPE_SOFTWARE, {PERF_COUNT_SW_PAGE_FAULTS}},
    {"context-switches",
     PARSPAN_ROLE_CONTEXT_SWITCHES,
     PERF_TYPE_SOFTWARE,
     {PERF_COUNT_SW_CONTEXT_SWITCHES}},
    {"cpu-migrations", PARSPAN_ROLE_MIGRATIONS, PERF_TYPE_SOFTWARE, {PERF_COUNT_SW_CPU_MIGRATIONS}},
    {"minor-faults", PARSPAN_ROLE_OTHER, PERF_TYPE_SOFTWARE, {PERF_COUNT_SW_PAGE_FAULTS_MIN}},
    {"major-faults", PARSPAN_ROLE_OTHER, PERF_TYPE_SOFTWARE, {PERF_COUNT_SW_PAGE_FAULTS_MAJ}},
};

bool parspan_countable_is_software(const ParspanCountable *event) {
  return event->type == PERF_TYPE_SOFTWARE;
}

const ParspanCountable *parspan_software_event_find(const char *name) {
  static const char *const short_names[PARSPAN_N_SOFTWARE_EVENTS] = {"faults", "cs", "migrations"};
  for (size_t i = 0; i < PARSPAN_N_SOFTWARE_EVENTS; i++)
    if (strcasecmp(name, parspan_software_events[i].name) == 0 ||
        (short_names[i] && strcasecmp(name, short_names[i]) == 0))
      return &parspan_software_events[i];
  return NULL;
}

bool parspan_countable_equals(const ParspanCountable *first, const ParspanCountable *second) {
  return first->type == second->type &&
         memcmp(first->config, second->config, sizeof first->config) == 0 &&
         first->exclude_user == second->exclude_user &&
         first->exclude_kernel == second->exclude_kernel;
}

bool parspan_countables_add(ParspanCountables *list, const ParspanCountable *event) {
  for (size_t i = 0; i < list->count; i++)
    if (parspan_countable_equals(&list->at[i], event))
      return true;
  if (list->count == PARSPAN_MAX_EVENTS)
    return false;
  list->at[list->count++] = *event;
  return true;
}

void parspan_countable_encode(const ParspanCountable *event,
                              char text[PARSPAN_COUNTABLE_TEXT_SIZE]) {
  snprintf(text, PARSPAN_COUNTABLE_TEXT_SIZE,
           "%x/%" PRIx32 "/%" PRIx64 "/%" PRIx64 "/%" PRIx64 "/%x/%x/%s", (unsigned)event->role,
           event->type, event->config[0], event->config[1], event->config[2], event->exclude_user,
           event->exclude_kernel, event->name);
}

static bool decode(const char *word, ParspanCountable *event) {
  unsigned role, exclude_user, exclude_kernel;
  int name_at = 0;
  if (sscanf(word, "%x/%" SCNx32 "/%" SCNx64 "/%" SCNx64 "/%" SCNx64 "/%x/%x/%n", &role,
             &event->type, &event->config[0], &event->config[1], &event->config[2], &exclude_user,
             &exclude_kernel, &name_at) < 0 ||
      !name_at)
    return false;
  event->role = (ParspanEventRole)role;
  event->exclude_user = exclude_user;
  event->exclude_kernel = exclude_kernel;
  return snprintf(event->name, sizeof event->name, "%s", word + name_at) > 0;
}

static bool add_word(ParspanCountables *list, const char *word) {
  const ParspanCountable *named = parspan_software_event_find(word);
  ParspanCountable decoded;
  return (named || decode(word, &decoded)) &&
         parspan_countables_add(list, named ? named : &decoded);
}

bool parspan_countables_parse(ParspanCountables *list, const char *text) {
  bool has_all = true;
  while (*(text += strspn(text, PARSPAN_EVENT_SEPARATORS))) {
    char word[PARSPAN_COUNTABLE_TEXT_SIZE];
    size_t length = strcspn(text, PARSPAN_EVENT_SEPARATORS);
    snprintf(word, sizeof word, "%.*s", (int)length, text);
    has_all &= add_word(list, word);
    text += length;
  }
  return has_all;
}
