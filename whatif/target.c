/* Each way of reading a target is tried in turn, and the first that finds any code decides. */
#include "whatif/target.h"

#include "profile/error.h"

#include <string.h>

#define SERIAL_END "end"
/* A function may call others for this share of its samples, and still go by its plain name. */
#define NEARLY_OWN 0.03

typedef struct {
  const ParspanRun *run;
  ParspanTarget *target;
  GPtrArray *found; /* a spelling for each different thing that the text fits */
} Search;

typedef void Reading(Search *search, const char *text);

static ParspanTarget *parse(const ParspanRun *run, const char *text, bool may_join, GError **error);

static void add_found(Search *search, char *spelling) {
  if (g_ptr_array_find_with_equal_func(search->found, spelling, g_str_equal, NULL))
    g_free(spelling);
  else
    g_ptr_array_add(search->found, spelling);
}

static bool *start(Search *search, ParspanTargetKind kind, uint32_t count) {
  g_free(search->target->covers);
  search->target->kind = kind;
  return search->target->covers = g_new0(bool, count);
}

static bool is_file(const char *path, const char *name) {
  while (g_str_has_prefix(name, "./"))
    name += 2;
  size_t spare = path && g_str_has_suffix(path, name) ? strlen(path) - strlen(name) : SIZE_MAX;
  return spare == 0 || (spare != SIZE_MAX && path[spare - 1] == '/');
}

/* The file of FILE:LINE, or NULL. */
static char *split_place(const char *text, guint64 *line) {
  const char *colon = strrchr(text, ':');
  return colon && g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT32_MAX, line, NULL)
             ? g_strndup(text, (gsize)(colon - text))
             : NULL;
}

uint32_t parspan_region_find(const ParspanPart *part, const char *name) {
  for (uint32_t i = 1; i < part->regions->len; i++)
    if (g_strcmp0(g_array_index(part->regions, char *, i), name) == 0)
      return i;
  return 0;
}

static void read_region(Search *search, const char *text) {
  const ParspanGraph *graph = search->run->graph;
  uint32_t region = parspan_region_find(search->run->part, text);
  if (!region)
    return;
  bool *covers = start(search, PARSPAN_TARGET_REGION, graph->contexts.count);
  for (uint32_t i = 1; i < graph->contexts.count; i++)
    covers[i] = graph->contexts.at[i].region == region || covers[graph->contexts.at[i].outer];
  add_found(search, g_strdup(text));
}

static bool is_at(Search *search, const ParspanSite *site, const char *text) {
  guint64 line;
  g_autofree char *file = split_place(text, &line);
  g_autofree char *where = parspan_site_where(site);
  bool fits =
      file ? site->name.line == line && is_file(site->name.file, file) : strcmp(where, text) == 0;
  if (fits)
    add_found(search,
              file ? g_strdup_printf("%s:%u", site->name.file, site->name.line) : g_strdup(text));
  return fits;
}

static bool has_strands(const ParspanSite *site) {
  return site->kind < PARSPAN_SITE_CRITICAL || site->kind > PARSPAN_SITE_WAIT;
}

static void read_site(Search *search, const char *text) {
  const ParspanSites *sites = search->run->sites;
  bool *covers = start(search, PARSPAN_TARGET_SITE, sites->count);
  for (uint32_t i = PARSPAN_SITE_INDEX_FIRST_RECORDED; i < sites->count / 2; i++)
    covers[i] = has_strands(&sites->at[i]) && is_at(search, &sites->at[i], text);
}

static void read_serial(Search *search, const char *text) {
  const ParspanSites *sites = search->run->sites;
  read_site(search, text);
  bool *covers = search->target->covers;
  if (strcmp(text, SERIAL_END) == 0) {
    covers[PARSPAN_SITE_INDEX_UNKNOWN] = true;
    add_found(search, g_strdup(text));
  }
  memcpy(covers + sites->count / 2, covers, sites->count / 2 * sizeof *covers);
  memset(covers, 0, sites->count / 2 * sizeof *covers);
}

/* Returns the spelling of a name that fits, or NULL. */
typedef char *NameTest(const ParspanCode *code, const ParspanSourceName *name, const char *text);

/* Own code ends at the next function of the user's that was really called. */
static void read_stacks(Search *search, ParspanTargetKind kind, NameTest *test, const char *text) {
  const ParspanSamples *samples = search->run->part->samples;
  const ParspanOrigins *origins = search->run->origins;
  bool *covers = start(search, kind, origins->n_stacks);
  g_autofree bool *fits = samples ? g_new0(bool, samples->codes->len) : NULL;
  for (guint i = 0; samples && i < samples->codes->len; i++) {
    const ParspanCode *code = &g_array_index(samples->codes, ParspanCode, i);
    for (guint j = 0; code->names && j < code->names->len; j++) {
      char *spelling = test(code, &g_array_index(code->names, ParspanSourceName, j), text);
      fits[i] |= spelling != NULL;
      if (spelling)
        add_found(search, spelling);
    }
  }
  for (uint32_t i = 1; fits && i < origins->n_stacks; i++) {
    const ParspanStack *stack = &g_array_index(samples->stacks, ParspanStack, i);
    bool is_same_owner = origins->by_stack[i].owner == origins->by_stack[stack->caller].owner;
    covers[i] =
        fits[stack->code] || (covers[stack->caller] && (!search->target->is_own || is_same_owner));
  }
}

/* FILE:LINE, or FILE:FIRST-LAST. */
static char *test_line(const ParspanCode *code, const ParspanSourceName *name, const char *text) {
  const char *colon = strrchr(text, ':');
  const char *dash = colon ? strchr(colon, '-') : NULL;
  g_autofree char *start = dash ? g_strndup(text, (gsize)(dash - text)) : NULL;
  guint64 first = 0;
  g_autofree char *file = split_place(start ?: text, &first);
  guint64 last = first;
  if (!file || (dash && !g_ascii_string_to_unsigned(dash + 1, 10, 1, UINT32_MAX, &last, NULL)))
    return NULL;
  return name->line >= first && name->line <= last && is_file(name->file, file)
             ? g_strconcat(name->file, colon, NULL)
             : NULL;
}

static const char *home_of(const ParspanCode *code, const ParspanSourceName *name) {
  return name->file ? name->file : code->module ? code->module : "";
}

/* NAME, or FILE:NAME. */
static char *test_function(const ParspanCode *code, const ParspanSourceName *name,
                           const char *text) {
  if (!name->function || !g_str_has_suffix(text, name->function))
    return NULL;
  size_t spare = strlen(text) - strlen(name->function);
  g_autofree char *file = spare > 1 && text[spare - 1] == ':' ? g_strndup(text, spare - 1) : NULL;
  return spare == 0 || (file && is_file(home_of(code, name), file))
             ? g_strconcat(home_of(code, name), ":", name->function, NULL)
             : NULL;
}

/* As a function is written in its own source: without its scopes, and for Fortran in any case. */
static char *test_short_name(const ParspanCode *code, const ParspanSourceName *name,
                             const char *text) {
  g_autofree char *wanted =
      g_ascii_strdown(text, g_str_has_suffix(text, "()") ? (gssize)strlen(text) - 2 : -1);
  g_autofree char *own = g_ascii_strdown(name->function ? name->function : "", -1);
  if (g_str_has_suffix(own, "_") && !g_str_has_suffix(wanted, "_"))
    own[strlen(own) - 1] = '\0';
  size_t spare = *wanted && g_str_has_suffix(own, wanted) ? strlen(own) - strlen(wanted) : SIZE_MAX;
  return spare == 0 || (spare != SIZE_MAX && own[spare - 1] == ':')
             ? g_strconcat(home_of(code, name), ":", name->function, NULL)
             : NULL;
}

static void read_line(Search *search, const char *text) {
  read_stacks(search, PARSPAN_TARGET_LINE, test_line, text);
}

/* The code that was sampled under the lock which is taken at that line. */
static void read_lock(Search *search, const char *text) {
  const ParspanGraph *graph = search->run->graph;
  const ParspanSites *sites = search->run->sites;
  g_autofree bool *is_named = g_new0(bool, sites->count);
  for (uint32_t i = PARSPAN_SITE_INDEX_FIRST_RECORDED; i < sites->count / 2; i++)
    is_named[i] = !has_strands(&sites->at[i]) && graph->facts[i].held_ns &&
                  is_at(search, &sites->at[i], text);
  bool *covers = start(search, PARSPAN_TARGET_LINE, search->run->origins->n_stacks);
  for (uint32_t i = 0; search->found->len && i < graph->hits.count; i++) {
    const ParspanHit *hit = &graph->hits.at[i];
    uint32_t hold = PARSPAN_VECTOR_SEEK(graph->holds, hit->strand);
    covers[hit->stack] |= hit->is_locked && hold < graph->holds.count &&
                          graph->holds.at[hold].strand == hit->strand &&
                          is_named[graph->holds.at[hold].site];
  }
}

static bool is_spot(const ParspanSpot *spot, const char *file, guint64 line) {
  return spot->line == line && is_file(spot->file, file);
}

/* Likewise for a oneTBB mutex, with the code that takes it. */
static void read_guard(Search *search, const char *text) {
  const ParspanOrigins *origins = search->run->origins;
  guint64 line;
  g_autofree char *file = split_place(text, &line);
  bool *covers = start(search, PARSPAN_TARGET_LINE, origins->n_stacks);
  for (uint32_t i = 1; file && i < origins->n_stacks; i++) {
    const ParspanSpot *guard = &origins->spots.at[origins->by_stack[i].guard];
    if (is_spot(guard, file, line))
      add_found(search, g_strdup_printf("%s:%u", guard->file, guard->line));
    covers[i] = is_spot(guard, file, line) ||
                is_spot(&origins->spots.at[origins->by_stack[i].line], file, line);
  }
}

static void read_function(Search *search, const char *text) {
  read_stacks(search, PARSPAN_TARGET_FUNCTION, test_function, text);
  if (!search->found->len)
    read_stacks(search, PARSPAN_TARGET_FUNCTION, test_short_name, text);
}

/* CODE@SITE. A function's serial code and its parallel bodies have one name, but no stack in
 * common.
 */
static void read_within(Search *search, const char *text) {
  const ParspanRun *run = search->run;
  for (const char *at = strchr(text, '@'); at && !search->found->len; at = strchr(at + 1, '@')) {
    g_autofree char *name = g_strndup(text, (gsize)(at - text));
    g_autoptr(ParspanTarget) code = parse(run, name, false, NULL);
    g_autoptr(ParspanTarget) site = code ? parse(run, at + 1, false, NULL) : NULL;
    if (!site || site->kind != PARSPAN_TARGET_SITE || code->kind != PARSPAN_TARGET_FUNCTION)
      continue;
    bool *covers = start(search, code->kind, run->origins->n_stacks);
    search->target->is_own = code->is_own;
    for (uint32_t i = 0; i < run->graph->hits.count; i++) {
      const ParspanHit *hit = &run->graph->hits.at[i];
      covers[hit->stack] |=
          code->covers[hit->stack] && site->covers[parspan_graph_site_of(run->graph, hit->strand)];
    }
    add_found(search, g_strdup(text));
  }
}

static void read_all(Search *search, const char *text) {
  if (strcmp(text, PARSPAN_ALL_SITES) != 0)
    return;
  uint32_t count = search->run->sites->count;
  memset(start(search, PARSPAN_TARGET_SITE, count), true, count * sizeof(bool));
  add_found(search, g_strdup(text));
}

static const struct {
  const char *prefix;
  Reading *read;
  bool is_own;
} readings[] = {
    {"", read_region},
    {"function:", read_function},
    {"line:", read_line},
    {"serial:", read_serial},
    {"self:", read_site, true},
    {"self:", read_function, true},
    {"", read_site},
    {"", read_lock},
    {"", read_guard},
    {"", read_line},
    {"", read_function},
    {"", read_all, true},
    {"", read_within},
};

static GPtrArray *all_names(const ParspanRun *run) {
  GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 1; i < run->part->regions->len; i++)
    g_ptr_array_add(names, g_strdup(g_array_index(run->part->regions, char *, i)));
  for (uint32_t i = PARSPAN_SITE_INDEX_FIRST_RECORDED; i < run->sites->count / 2; i++)
    if (has_strands(&run->sites->at[i]))
      g_ptr_array_add(names, parspan_site_where(&run->sites->at[i]));
  for (uint32_t i = 1; i < run->origins->spots.count; i++) {
    const ParspanSpot *spot = &run->origins->spots.at[i];
    g_ptr_array_add(names, spot->line ? g_strdup_printf("%s:%u", basename(spot->file), spot->line)
                                      : g_strdup(spot->function));
  }
  return names;
}

static void fail_unknown(const ParspanRun *run, const char *text, const char *bare,
                         GError **error) {
  g_autoptr(GPtrArray) names = error ? all_names(run) : g_ptr_array_new();
  g_autofree char *nearest = parspan_names_nearest(names, bare);
  g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE,
              "the profile has no region, site%s \"%s\".%s%s%s%s",
              run->part->samples ? ", or sampled function or line" : ", and no samples, to match",
              text, nearest ? " The nearest names are " : "", nearest ? nearest : "",
              nearest ? "." : "",
              run->graph->totals.blocked_ns ? " Samples miss code that only sleeps or waits for "
                                              "I/O: mark that with PARSPAN_BEGIN and PARSPAN_END."
                                            : "");
}

/* A reduction's lock has the line of its region. A flow graph's node is its own lock. */
static bool *find_locks(const ParspanRun *run, const char *text) {
  g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
  bool *locks = g_new0(bool, run->sites->count);
  for (uint32_t i = PARSPAN_SITE_INDEX_FIRST_RECORDED; i < run->sites->count / 2; i++)
    locks[i] = (!has_strands(&run->sites->at[i]) || run->sites->at[i].kind == PARSPAN_SITE_NODE) &&
               is_at(&(Search){.found = found}, &run->sites->at[i], text);
  return locks;
}

static ParspanTarget *parse(const ParspanRun *run, const char *text, bool may_join,
                            GError **error) {
  g_autoptr(ParspanTarget) target = g_new0(ParspanTarget, 1);
  g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
  const char *bare = text;
  for (size_t i = 0; i < G_N_ELEMENTS(readings) && !found->len; i++) {
    if (!g_str_has_prefix(text, readings[i].prefix) ||
        (readings[i].read == read_within && !may_join))
      continue;
    target->is_own = readings[i].is_own;
    readings[i].read(&(Search){.run = run, .target = target, .found = found},
                     text + strlen(readings[i].prefix));
    bare = MAX(bare, text + strlen(readings[i].prefix));
  }
  if (found->len == 1) {
    target->text = g_strdup(text);
    target->locks = find_locks(run, text);
    for (uint32_t i = 0; i < run->sites->count; i++)
      target->is_node |= target->locks[i] && run->sites->at[i].kind == PARSPAN_SITE_NODE;
    return g_steal_pointer(&target);
  }
  g_autofree char *candidates = parspan_names_list(found);
  if (candidates)
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE, "\"%s\" is ambiguous. Name %s.", bare,
                candidates);
  else
    fail_unknown(run, text, bare, error);
  return NULL;
}

ParspanTarget *parspan_target_parse(const ParspanRun *run, const char *text, GError **error) {
  return parse(run, text, true, error);
}

ParspanTarget *parspan_target_new_absent(const ParspanRun *run, const ParspanTarget *other) {
  ParspanTarget *target = g_new0(ParspanTarget, 1);
  target->text = g_strdup(other->text);
  start(&(Search){.target = target}, other->kind,
        MAX(MAX(run->graph->contexts.count, run->sites->count), run->origins->n_stacks));
  return target;
}

void parspan_target_free(ParspanTarget *target) {
  g_free(target->text);
  g_free(target->covers);
  g_free(target->locks);
  g_free(target);
}

const char *parspan_target_kind_name(ParspanTargetKind kind) {
  static const char *const names[] = {"region", "function", "line", "site"};
  return names[kind];
}

static ParspanTarget *parse_joined(const ParspanRun *run, const char *prefix, const char *name,
                                   ParspanTargetKind kind) {
  g_autofree char *text = g_strconcat(prefix, name, NULL);
  g_autoptr(ParspanTarget) target = parspan_target_parse(run, text, NULL);
  return target && target->kind == kind ? g_steal_pointer(&target) : NULL;
}

uint64_t parspan_target_count_hits(const ParspanRun *run, const ParspanTarget *target) {
  uint64_t count = 0;
  for (uint32_t i = 0; i < run->graph->hits.count; i++)
    count += target->covers[run->graph->hits.at[i].stack] ? run->graph->hits.at[i].samples : 0;
  return count;
}

ParspanTarget *parspan_target_of_function(const ParspanRun *run, const ParspanSpot *function) {
  const char *home = function->file ? function->file : function->module ? function->module : "";
  g_autofree char *in_full = g_strconcat(home, ":", function->function, NULL);
  const char *names[] = {function->function, in_full + (basename(home) - home), in_full};
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
    g_autoptr(ParspanTarget) own = parse_joined(run, "self:", names[i], PARSPAN_TARGET_FUNCTION);
    g_autoptr(ParspanTarget) whole = parse_joined(run, "", names[i], PARSPAN_TARGET_FUNCTION);
    whole = whole ? whole : parse_joined(run, "function:", names[i], PARSPAN_TARGET_FUNCTION);
    if (own && whole &&
        (double)parspan_target_count_hits(run, own) >=
            (1 - NEARLY_OWN) * (double)parspan_target_count_hits(run, whole))
      return g_steal_pointer(&whole);
    if (own)
      return g_steal_pointer(&own);
  }
  return NULL;
}

ParspanTarget *parspan_target_of_place(const ParspanRun *run, const ParspanSite *place) {
  g_autofree char *where = parspan_site_where(place);
  g_autofree char *in_full =
      place->name.line ? g_strdup_printf("%s:%u", place->name.file, place->name.line) : NULL;
  const char *names[] = {place->name.line || place->offset ? where : place->name.function, in_full};
  ParspanTarget *target = NULL;
  for (size_t i = 0; i < G_N_ELEMENTS(names) && !target; i++)
    target = names[i] ? parspan_target_parse(run, names[i], NULL) : NULL;
  return target;
}

ParspanTarget *parspan_target_of_site(const ParspanRun *run, uint32_t site, bool is_own) {
  const ParspanSite *own = &run->sites->at[site];
  bool is_serial = own->kind == PARSPAN_SITE_SERIAL;
  const ParspanSite *place = is_serial ? &run->sites->at[own->before] : own;
  const char *prefix = is_serial ? "serial:" : is_own ? "self:" : "";
  g_autofree char *where =
      is_serial && !own->before ? g_strdup(SERIAL_END) : parspan_site_where(place);
  g_autofree char *in_full =
      place->name.file ? g_strdup_printf("%s:%u", place->name.file, place->name.line) : NULL;
  ParspanTarget *target = parse_joined(run, prefix, where, PARSPAN_TARGET_SITE);
  return target || !in_full ? target : parse_joined(run, prefix, in_full, PARSPAN_TARGET_SITE);
}

ParspanTarget *parspan_target_of_function_in(const ParspanRun *run, const ParspanSpot *function,
                                             uint32_t site) {
  g_autoptr(ParspanTarget) code = parspan_target_of_function(run, function);
  g_autoptr(ParspanTarget) place = parspan_target_of_site(run, site, false);
  g_autofree char *text = code && place ? g_strconcat(code->text, "@", place->text, NULL) : NULL;
  return text ? parspan_target_parse(run, text, NULL) : NULL;
}
