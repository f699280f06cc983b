/* The events that --events counts, as the launcher hands them to the recorder. */
#pragma once

#include "format/records.h"

#include <stdbool.h>
#include <stddef.h>

#define PARSPAN_EVENT_SEPARATORS ", \t\n"
#define PARSPAN_COUNTABLE_NAME_SIZE 128
#define PARSPAN_COUNTABLE_TEXT_SIZE (PARSPAN_COUNTABLE_NAME_SIZE + 128)

/* All but the name and role are perf_event_attr's. */
typedef struct {
  char name[PARSPAN_COUNTABLE_NAME_SIZE];
  ParspanEventRole role;
  uint32_t type;
  uint64_t config[3];
  bool exclude_user;
  bool exclude_kernel;
} ParspanCountable;

/* What one run counts. */
typedef struct {
  size_t count;
  ParspanCountable at[PARSPAN_MAX_EVENTS];
} ParspanCountables;

/* The software events. None needs perf_event. */
#define PARSPAN_N_SOFTWARE_EVENTS 5U
extern const ParspanCountable parspan_software_events[PARSPAN_N_SOFTWARE_EVENTS];

bool parspan_countable_is_software(const ParspanCountable *event);
/* By perf's name for it, in any case. NULL if there is none. */
const ParspanCountable *parspan_software_event_find(const char *name);
/* Adds the event, unless the list counts the same thing already. False if the list is full. */
bool parspan_countables_add(ParspanCountables *list, const ParspanCountable *event);
bool parspan_countable_equals(const ParspanCountable *first, const ParspanCountable *second);

/* A word that parspan_countables_parse() reads back. */
void parspan_countable_encode(const ParspanCountable *event,
                              char text[PARSPAN_COUNTABLE_TEXT_SIZE]);
/* Adds such words and the names of software events, which commas or spaces separate. Returns false
 * if it left anything out. */
bool parspan_countables_parse(ParspanCountables *list, const char *text);
