/* Gives a script's threads samples, from stacks that are written as text. */
#include "script.h"

#include "profile/samples.h"

#include <stdlib.h>
#include <string.h>

/* "name" is in program.c, "name@file:line" is elsewhere, "name@" is in the C library, and
 * "name@libother.so" is in that library. "name@file:line!taken" holds a oneTBB mutex. */
static void add_name(ParspanCode *code, const char *text) {
  g_auto(GStrv) fields = g_strsplit(text, "@", 2);
  char *colon = fields[1] ? strchr(fields[1], ':') : NULL;
  code->is_library = fields[1] && (!*fields[1] || strstr(fields[1], ".so"));
  code->module = !code->is_library ? "program"
                 : *fields[1]      ? g_intern_string(fields[1])
                                   : "/lib/libc.so.6";
  ParspanSourceName name = {.function = g_strdup(fields[0])};
  if (!code->is_library) {
    name.file = colon ? g_strndup(fields[1], (gsize)(colon - fields[1])) : g_strdup("program.c");
    name.line = colon ? (uint32_t)strtoul(colon + 1, NULL, 10) : 100 + g_str_hash(text) % 900;
  }
  if (strchr(text, '!'))
    code->guard =
        (ParspanGuard){code->names->len, (uint32_t)strtoul(strchr(text, '!') + 1, NULL, 10)};
  g_array_prepend_val(code->names, name);
}

static uint32_t add_stack(ParspanSamples *samples, const char *text) {
  g_auto(GStrv) calls = g_strsplit(text, " > ", -1);
  uint32_t stack = 0;
  for (char **call = calls; *call; call++) {
    ParspanCode code = {.names = g_array_new(FALSE, FALSE, sizeof(ParspanSourceName))};
    g_array_set_clear_func(code.names, (GDestroyNotify)parspan_source_name_clear);
    g_auto(GStrv) names = g_strsplit(*call, " + ", -1);
    for (char **name = names; *name; name++)
      add_name(&code, *name);
    g_array_append_vals(samples->stacks, &(ParspanStack){stack, samples->codes->len}, 1);
    g_array_append_val(samples->codes, code);
    stack = samples->stacks->len - 1;
  }
  return stack;
}

void thread_run(Thread *thread, uint64_t ns, const char *stack) {
  Script *script = thread->script;
  if (!script->samples) {
    script->samples = parspan_samples_new();
    script->samples->sees_kernel = true;
  }
  GArray *own = g_hash_table_lookup(script->samples->by_stream, GUINT_TO_POINTER(thread->stream));
  if (!own) {
    own = g_array_new(FALSE, FALSE, sizeof(ParspanSample));
    g_hash_table_insert(script->samples->by_stream, GUINT_TO_POINTER(thread->stream), own);
  }
  ParspanSample sample = {(thread->now_ns + MS / 2) / MS * MS + MS / 2, 0, MS, {thread->activity}};
  script->samples->shows_teams |= thread->activity.doing >= PARSPAN_DOING_REPEATED;
  for (; sample.time_ns <= thread->now_ns + ns; sample.time_ns += MS) {
    sample.stack = sample.stack ? sample.stack : add_stack(script->samples, stack);
    g_array_append_val(own, sample);
  }
  thread->now_ns += ns;
}

void script_add_region(Script *script, uint32_t number, const char *name) {
  FACT(script, PARSPAN_RECORD_REGION, PARSPAN_NUMBER(number), parspan_field_text(name));
}

void thread_run_task(Thread *thread, uint64_t ns, const char *stack) {
  EMIT(thread, 0, SPAWN, SITE(TASK));
  EMIT(thread, 0, BEGIN_LAST);
  if (stack)
    thread_run(thread, ns, stack);
  EMIT(thread, stack ? 0 : ns, END);
}

GArray *changes_parse(const ParspanReport *report, const char *text) {
  GArray *changes = parspan_changes_new();
  g_auto(GStrv) words = g_strsplit(text, " ", -1);
  for (char **word = words; word[0] && word[1]; word += 2) {
    g_autoptr(GError) error = NULL;
    ParspanChangeKind kind = **word == '/'   ? PARSPAN_CHANGE_PARALLELIZE
                             : **word == '*' ? PARSPAN_CHANGE_SPEEDUP
                             : **word == '!' ? PARSPAN_CHANGE_UNSHARE
                             : **word == '+' ? PARSPAN_CHANGE_COARSEN
                                             : PARSPAN_CHANGE_SCHEDULE;
    ParspanChange change = {kind, parspan_target_parse(report->run, word[1], &error),
                            g_ascii_strtod(*word + 1, NULL)};
    g_assert_no_error(error);
    g_array_append_val(changes, change);
  }
  return changes;
}
