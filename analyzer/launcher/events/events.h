/* Turns --events into what each run counts. */
#pragma once

#include "format/countable.h"

#include <glib.h>

#define PARSPAN_EVENTS_PRESET "auto"

typedef struct {
  GArray *shares; /* ParspanCountables: one for each run that it takes to count them all */
  char *left_out[PARSPAN_N_ROLES]; /* what `auto` could not count, and why; or NULL */
  bool is_user_only;               /* the kernel's share of some hardware event is forbidden */
} ParspanEventChoice;

/* Fails if an event that `list` names cannot be counted here. `with_cycles` keeps a counter free
 * for the clock. */
ParspanEventChoice *parspan_events_choose(const char *list, bool with_cycles, GError **error);
void parspan_event_choice_free(ParspanEventChoice *choice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanEventChoice, parspan_event_choice_free)

/* The names of the software events, or of the common hardware ones, that can be counted here, with
 * commas between them. */
char *parspan_events_available(bool hardware);

/* catalog.c: finds an event by libpfm4's name, perf's, or its role's. */
gboolean parspan_catalog_find(const char *name, ParspanCountable *event, GError **error);
/* The name that asks for this processor's event with a role. */
const char *parspan_role_name(ParspanEventRole role);
/* This processor's event for a role; false if it has none. */
bool parspan_catalog_find_role(ParspanEventRole role, ParspanCountable *event);

/* tables.c, or tables-generic.c without libpfm4. Returns why there is no such event, or NULL. */
const char *parspan_tables_encode(const char *name, ParspanCountable *event);
/* Adds a copy of each name that this processor has. */
void parspan_tables_list(GPtrArray *names);

/* near.c: the known names that are most like one that is not, in words. */
char *parspan_catalog_suggest(const char *name);

/* fit.c: why the event cannot be counted here, or NULL. It leaves the kernel out if it must. */
const char *parspan_event_check(ParspanCountable *event);
/* Divides ParspanCountable events into shares that fit the counters. Each has all software ones. */
GArray *parspan_events_share(const GArray *events, bool with_cycles);
