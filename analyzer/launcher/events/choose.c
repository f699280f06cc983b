/* Reads the list of --events, and refuses what cannot be counted. */
#include "launcher/events/events.h"

#include "profile/error.h"

void parspan_event_choice_free(ParspanEventChoice *choice) {
  g_clear_pointer(&choice->shares, g_array_unref);
  for (size_t role = 0; role < PARSPAN_N_ROLES; role++)
    g_free(choice->left_out[role]);
  g_free(choice);
}

static void list_if_available(GString *list, const char *name) {
  ParspanCountable event;
  if (parspan_catalog_find(name, &event, NULL) && !parspan_event_check(&event))
    g_string_append_printf(list, "%s%s", list->len ? ", " : "", name);
}

char *parspan_events_available(bool hardware) {
  static const char *const common[] = {
      "cycles",       "instructions",      "branches",      "branch-misses",  "cache-references",
      "cache-misses", "last-level-misses", "remote-memory", "contended-lines"};
  GString *list = g_string_new(NULL);
  for (size_t i = 0; i < (hardware ? G_N_ELEMENTS(common) : PARSPAN_N_SOFTWARE_EVENTS); i++)
    list_if_available(list, hardware ? common[i] : parspan_software_events[i].name);
  return g_string_free(list, FALSE);
}

/* Returns why it cannot be counted, or NULL. */
static const char *add(ParspanEventChoice *choice, GArray *events, ParspanCountable event) {
  bool wants_kernel = !event.exclude_kernel;
  const char *why_not = parspan_event_check(&event);
  if (why_not)
    return why_not;
  choice->is_user_only |= wants_kernel && event.exclude_kernel;
  for (guint i = 0; i < events->len; i++)
    if (parspan_countable_equals(&g_array_index(events, ParspanCountable, i), &event))
      return NULL;
  g_array_append_val(events, event);
  return NULL;
}

static void add_preset(ParspanEventChoice *choice, GArray *events) {
  for (ParspanEventRole role = PARSPAN_ROLE_OTHER + 1; role < PARSPAN_N_ROLES; role++) {
    ParspanCountable event;
    const char *why_not = parspan_catalog_find_role(role, &event)
                              ? add(choice, events, event)
                              : "no such event is known for this processor";
    if (why_not && !choice->left_out[role])
      choice->left_out[role] = g_strdup_printf("%s: %s", parspan_role_name(role), why_not);
  }
}

static gboolean add_word(ParspanEventChoice *choice, GArray *events, const char *word,
                         GError **error) {
  if (g_ascii_strcasecmp(word, PARSPAN_EVENTS_PRESET) == 0) {
    add_preset(choice, events);
    return TRUE;
  }
  ParspanCountable event;
  if (!parspan_catalog_find(word, &event, error))
    return FALSE;
  const char *why_not = add(choice, events, event);
  return !why_not ||
         parspan_fail(error, PARSPAN_ERROR_FAILED, "cannot count %s: %s.", word, why_not);
}

static gboolean add_list(ParspanEventChoice *choice, GArray *events, const char *list,
                         GError **error) {
  g_auto(GStrv) words = g_strsplit_set(list, PARSPAN_EVENT_SEPARATORS, -1);
  bool is_empty = true;
  for (char **word = words; *word; word++) {
    is_empty &= !**word;
    if (**word && !add_word(choice, events, *word, error))
      return FALSE;
  }
  return !is_empty || parspan_fail(error, PARSPAN_ERROR_USAGE,
                                   "--events takes auto or the names of events, not \"%s\".", list);
}

static void add_remedy(const GError *cause, GError **error) {
  g_autofree char *software = parspan_events_available(false);
  g_autofree char *hardware = parspan_events_available(true);
  g_set_error(error, cause->domain, cause->code,
              "%s Software events here: %s. Hardware events: %s%s. See `parspan doctor`.",
              cause->message, *software ? software : "none", hardware,
              *hardware ? ", and libpfm4's for this processor" : "none");
}

ParspanEventChoice *parspan_events_choose(const char *list, bool with_cycles, GError **error) {
  g_autoptr(ParspanEventChoice) choice = g_new0(ParspanEventChoice, 1);
  g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(ParspanCountable));
  g_autoptr(GError) cause = NULL;
  if (!add_list(choice, events, list, &cause)) {
    add_remedy(cause, error);
    return NULL;
  }
  choice->shares = parspan_events_share(events, with_cycles);
  return g_steal_pointer(&choice);
}
