#include "profile/symbols.h"

#include "profile/debuginfo.h"
#include "profile/demangle.h"
#include "profile/found.h"
#include "profile/pragmas.h"
#include "profile/samples.h"

#include <glib/gstdio.h>
#include <string.h>

#define BODY_STATEMENTS 6
#define LINES_TO_A_LOOP 2

/* The compiler's own ";file;function;line;column;;", which clang fills in under -g.
 * It is split from the right, since a file's name may hold a semicolon. */
static bool parse_location(const char *location, ParspanSourceName *name) {
  g_auto(GStrv) fields = g_strsplit(location ? location : "", ";", -1);
  guint count = g_strv_length(fields);
  guint64 line = 0;
  if (count < 7 || !g_ascii_string_to_unsigned(fields[count - 4], 10, 1, UINT32_MAX, &line, NULL))
    return false;
  name->line = (uint32_t)line;
  name->function =
      strcmp(fields[count - 5], "unknown") ? parspan_symbol_tidy(fields[count - 5]) : NULL;
  char *function = g_steal_pointer(&fields[count - 5]);
  name->file = g_strjoinv(";", fields + 1);
  fields[count - 5] = function;
  return true;
}

typedef struct {
  ParspanPart *part;
  GHashTable *opened;  /* ParspanDebugInfo or NULL, by module */
  GHashTable *sources; /* ParspanSourceText or NULL, by path */
} Modules;

static ParspanDebugInfo *debug_info(Modules *modules, uint32_t index) {
  void *info = NULL;
  if (!index || g_hash_table_lookup_extended(modules->opened, GUINT_TO_POINTER(index), NULL, &info))
    return info;
  const ParspanRecordedModule *module =
      &g_array_index(modules->part->modules, ParspanRecordedModule, index);
  info = parspan_debug_info_open(module, true);
  if (!info)
    g_ptr_array_add(modules->part->stale_modules, g_strdup(module->path));
  g_hash_table_insert(modules->opened, GUINT_TO_POINTER(index), info);
  return info;
}

/* NULL unless the file is there, and no newer than the module that was built from it. */
static const ParspanSourceText *source_lines(Modules *modules, const char *path,
                                             const ParspanRecordedModule *module) {
  void *lines = NULL;
  if (!path || g_hash_table_lookup_extended(modules->sources, path, NULL, &lines))
    return lines;
  GStatBuf status;
  g_autofree char *text = NULL;
  if (g_stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
      (uint64_t)status.st_mtime <= module->modified_s &&
      g_file_get_contents(path, &text, NULL, NULL))
    lines = parspan_source_text_new(text);
  g_hash_table_insert(modules->sources, g_strdup(path), lines);
  return lines;
}

static const ParspanRecordedModule *module_of_call(const Modules *modules,
                                                   const ParspanRecordedSite *site) {
  return &g_array_index(modules->part->modules, ParspanRecordedModule, site->call.module);
}

/* Locks and threads are calls in the source, and have lines of their own. */
static bool is_pragma(ParspanSiteKind kind) {
  return kind >= PARSPAN_SITE_PARALLEL && kind <= PARSPAN_SITE_TEAMS;
}

/* Drops the inner frames that are from system headers, but not the last. */
static void skip_headers(GArray *frames) {
  while (frames->len > 1 &&
         parspan_is_system_header(g_array_index(frames, ParspanSourceName, 0).file))
    g_array_remove_index(frames, 0);
}

static ParspanSourceName take_name(ParspanSourceName *frame) {
  ParspanSourceName name = *frame;
  *frame = (ParspanSourceName){0};
  return name;
}

/* Moves a frame of the call to the directive that its line suggests, if there is one. */
static bool guess_pragma(Modules *modules, const ParspanRecordedSite *site,
                         ParspanSourceName *frame) {
  const ParspanSourceText *lines =
      source_lines(modules, frame->file, module_of_call(modules, site));
  ParspanSiteKind kind = site->kind;
  bool has_no_line =
      kind == PARSPAN_SITE_LOOP || kind == PARSPAN_SITE_SINGLE || kind == PARSPAN_SITE_SECTIONS;
  bool is_alone = true;
  uint32_t line = 0;
  /* Without the wrappers it may be one of clang's, whose line is right. */
  if (lines && !(has_no_line && modules->part->preloaded) &&
      parspan_pragma_is_at(lines, frame->line, kind))
    line = frame->line;
  else if (lines && has_no_line)
    line = parspan_pragma_find_below(lines, frame->line, kind, &is_alone);
  if (line) {
    frame->line = line;
    frame->is_approximate = !is_alone;
  }
  return line;
}

/* The code that a single or a loop runs has true lines, just below its directive. Some of its first
 * instructions only fetch variables, and have the line of the region or of a declaration. */
static ParspanSourceName find_pragma_by_body(Modules *modules, ParspanDebugInfo *info,
                                             const ParspanRecordedSite *site,
                                             const ParspanSourceName *earliest) {
  uint64_t offsets[BODY_STATEMENTS];
  size_t count = parspan_debug_info_find_guarded(info, site->call.offset, offsets, BODY_STATEMENTS);
  for (size_t i = 0; i < count; i++) {
    g_autoptr(GArray) frames = parspan_debug_info_name_call(info, offsets[i]);
    for (guint j = 0; j < frames->len; j++) {
      ParspanSourceName *frame = &g_array_index(frames, ParspanSourceName, j);
      const ParspanSourceText *lines =
          source_lines(modules, frame->file, module_of_call(modules, site));
      frame->line = lines ? parspan_pragma_find_above(lines, frame->line, site->kind) : 0;
      if (frame->line &&
          (g_strcmp0(frame->file, earliest->file) != 0 || frame->line >= earliest->line))
        return take_name(frame);
    }
  }
  return (ParspanSourceName){0};
}

static ParspanSourceName name_call(Modules *modules, ParspanDebugInfo *info,
                                   const ParspanRecordedSite *site, bool wants_pragma) {
  g_autoptr(GArray) frames = parspan_debug_info_name_call(info, site->call.offset);
  skip_headers(frames);
  if (!wants_pragma)
    return take_name(&g_array_index(frames, ParspanSourceName, 0));
  /* The call's line may even be from another file than its function's. */
  ParspanSourceName start = parspan_debug_info_name_start(info, site->call.offset);
  g_array_append_val(frames, start);
  ParspanSourceName *first = &g_array_index(frames, ParspanSourceName, 0);
  ParspanSourceName *guess = first;
  first->is_approximate = first->line;
  while (guess < first + frames->len && !guess_pragma(modules, site, guess))
    guess++;
  guess = guess < first + frames->len ? guess : first;
  bool has_body = modules->part->preloaded &&
                  (site->kind == PARSPAN_SITE_LOOP || site->kind == PARSPAN_SITE_SINGLE);
  ParspanSourceName found =
      has_body ? find_pragma_by_body(modules, info, site, guess) : (ParspanSourceName){0};
  if (!found.file && has_body) /* the call's line was from further down */
    found = find_pragma_by_body(modules, info, site, &start);
  return found.file ? found : take_name(guess);
}

static bool is_library_function(const char *name) {
  return g_str_has_prefix(name, "tbb::") || g_str_has_prefix(name, "std::") ||
         g_str_has_prefix(name, "__pstl::") || g_str_has_prefix(name, "oneapi::");
}

/* Where gcc has split one of the library's functions, it may give that a line of the user's. */
static void skip_library(GArray *frames) {
  for (skip_headers(frames); frames->len > 1; skip_headers(frames)) {
    const char *function = g_array_index(frames, ParspanSourceName, 0).function;
    if (!function || !is_library_function(function))
      break;
    g_array_remove_index(frames, 0);
  }
}

/* The first of the callers that is the user's. Only a header calls the library, so a first frame
 * that is the user's made a tail call, and belongs to the function above the one that we want. */
static ParspanSourceName name_callers(Modules *modules, const GArray *callers) {
  for (guint i = 0; i < callers->len; i++) {
    ParspanAddress address = g_array_index(callers, ParspanAddress, i);
    ParspanDebugInfo *info = debug_info(modules, address.module);
    if (!info)
      return (ParspanSourceName){0};
    g_autoptr(GArray) frames = parspan_debug_info_name_call(info, address.offset);
    ParspanSourceName *frame = &g_array_index(frames, ParspanSourceName, 0);
    frame->is_approximate = i == 0 && !parspan_is_system_header(frame->file);
    skip_library(frames);
    if (!frame->file && !frame->function) /* stripped: it may well be the user's */
      return (ParspanSourceName){0};
    if (frame->file ? !parspan_is_system_header(frame->file)
                    : !is_library_function(frame->function))
      return take_name(frame);
  }
  return (ParspanSourceName){.is_internal = callers->len <= PARSPAN_MAX_CALLERS};
}

/* Where the callers do not show a task's line, its functor does, if that was inlined. */
static ParspanSourceName name_through_headers(Modules *modules, const ParspanRecordedSite *site) {
  ParspanSourceName name = name_callers(modules, site->callers);
  bool is_found = (name.file || name.function) && !name.is_approximate;
  bool is_nested_algorithm = name.is_internal && site->kind != PARSPAN_SITE_TASK;
  bool is_functor =
      site->kind == PARSPAN_SITE_STAGE || (site->kind == PARSPAN_SITE_NODE && site->body.module);
  name.is_internal &= site->kind != PARSPAN_SITE_NODE; /* a node is a site even without a line */
  if ((is_found || is_nested_algorithm) && !is_functor)
    return name;
  ParspanDebugInfo *body = debug_info(modules, site->body.module);
  ParspanSourceName functor = body && site->kind == PARSPAN_SITE_NODE
                                  ? parspan_debug_info_name_functor(body, site->body.offset)
                                  : (ParspanSourceName){0};
  if (body && !functor.file)
    functor = parspan_debug_info_name_inlined(body, site->body.offset);
  if (body && !functor.file && site->kind == PARSPAN_SITE_STAGE)
    functor = parspan_debug_info_name_functor(body, site->body.offset);
  if (!functor.file)
    return name;
  parspan_source_name_clear(&name);
  return functor;
}

static ParspanSourceName look_up(Modules *modules, const ParspanRecordedSite *site,
                                 bool wants_pragma) {
  if (site->callers)
    return name_through_headers(modules, site);
  ParspanDebugInfo *body = debug_info(modules, site->body.module);
  ParspanDebugInfo *call = debug_info(modules, site->call.module);
  ParspanSourceName name =
      body ? parspan_debug_info_name_body(body, site->body.offset) : (ParspanSourceName){0};
  /* Without DWARF, clang's outlined functions have no name, but their callers do. */
  if (call && !name.file && !name.function)
    name = name_call(modules, call, site, wants_pragma);
  if (call && !name.file && !name.function)
    name.function = parspan_debug_info_name_nearest(call, site->call.offset);
  return name;
}

/* The location has the pragma's own line, but the file only as the compiler's command named it. */
static void name_site(Modules *modules, ParspanRecordedSite *site) {
  if (!parse_location(site->location, &site->name)) {
    site->name = look_up(modules, site, is_pragma(site->kind));
    return;
  }
  ParspanAddress address = site->body.module ? site->body : site->call;
  ParspanDebugInfo *info = debug_info(modules, address.module);
  char *path = info ? parspan_debug_info_find_source(info, address.offset, site->name.file) : NULL;
  if (path) {
    g_free(site->name.file);
    site->name.file = path;
  }
  if (!site->name.function) {
    ParspanSourceName found = look_up(modules, site, false);
    site->name.function = g_steal_pointer(&found.function);
    parspan_source_name_clear(&found);
  }
}

static bool is_same_module(const ParspanRecordedModule *a, const ParspanRecordedModule *b) {
  return g_strcmp0(a->path, b->path) == 0 && a->modified_s == b->modified_s &&
         g_bytes_equal(a->build_id, b->build_id);
}

/* A module that has sites is not read twice. The others are keyed after those. */
static ParspanDebugInfo *sampled_debug_info(Modules *modules, const ParspanCode *code) {
  const ParspanPart *part = modules->part;
  const ParspanRecordedModule *module =
      &g_array_index(part->samples->modules, ParspanRecordedModule, code->module_index);
  if (!code->module || strcmp(code->module, PARSPAN_VDSO) == 0)
    return NULL;
  for (guint i = 1; !code->is_library && i < part->modules->len; i++)
    if (is_same_module(module, &g_array_index(part->modules, ParspanRecordedModule, i)))
      return debug_info(modules, i);
  void *key = GUINT_TO_POINTER(PARSPAN_MAX_MODULES + code->module_index);
  void *info = NULL;
  if (g_hash_table_lookup_extended(modules->opened, key, NULL, &info))
    return info;
  info = parspan_debug_info_open(module, !code->is_library);
  if (!info && !code->is_library && module->modified_s)
    g_ptr_array_add(part->stale_modules, g_strdup(module->path));
  g_hash_table_insert(modules->opened, key, info);
  return info;
}

static char *name_without_symbol(ParspanDebugInfo *info, const ParspanCode *code) {
  const char *name = code->module ? basename(code->module) : "unknown";
  if (info && parspan_debug_info_is_stub(info, code->offset))
    return g_strdup(PARSPAN_STUBS);
  uint64_t start = info ? parspan_debug_info_find_start(info, code->offset) : 0;
  if (start)
    return g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", name, start);
  return *name == '[' ? g_strdup(name) : g_strdup_printf("[%s]", name);
}

static void name_code(Modules *modules, ParspanCode *code) {
  ParspanDebugInfo *info = sampled_debug_info(modules, code);
  code->was_looked_up = info;
  code->names = info ? parspan_debug_info_name_code(info, code->offset)
                     : g_array_set_size(parspan_source_names_new(), 1);
  if (info)
    code->guard = parspan_debug_info_find_guard(info, code->offset, code->names);
  ParspanSourceName *last = &g_array_index(code->names, ParspanSourceName, code->names->len - 1);
  if (!last->function)
    last->function = name_without_symbol(info, code);
}

/* Moves the first frame that is within a directive's code, `ahead` lines on, to that directive. */
static ParspanSourceName *find_silent_pragma(Modules *modules, const ParspanFoundSite *found,
                                             GArray *frames, uint32_t first_line, uint32_t ahead) {
  for (guint i = ahead ? frames->len - 1 : 0; i < frames->len; i++) {
    ParspanSourceName *frame = &g_array_index(frames, ParspanSourceName, i);
    const ParspanSourceText *lines = source_lines(modules, frame->file, &found->module);
    uint32_t line = lines ? parspan_pragma_find_silent(lines, frame->line + ahead,
                                                       parspan_found_site_kind(found), first_line)
                          : 0;
    if (line) {
      frame->line = line;
      return frame;
    }
  }
  return NULL;
}

/* gcc gives a loop's test no line, so it has that of whatever code lies before it. If the test is
 * at the top, the next statement is in the body, below the directive and the loop's own line. */
static ParspanSourceName name_by_next_statement(Modules *modules, ParspanDebugInfo *info,
                                                const ParspanFoundSite *found,
                                                uint32_t first_line) {
  uint64_t offset;
  if (found->kind != PARSPAN_FOUND_LOOP ||
      !parspan_debug_info_find_statements(info, found->offset, &offset, 1))
    return (ParspanSourceName){0};
  g_autoptr(GArray) frames = parspan_debug_info_name_call(info, offset);
  g_array_remove_range(frames, 0, frames->len - 1);
  uint32_t line = g_array_index(frames, ParspanSourceName, 0).line;
  ParspanSourceName *named = find_silent_pragma(modules, found, frames, first_line, 0);
  return named && line > named->line + 1 ? take_name(named) : (ParspanSourceName){0};
}

/* A partition by hand has no directive, and keeps the line of its loop. A loop's test may also have
 * the line of a constructor that was inlined just above its directive. */
static void name_found(Modules *modules, ParspanFoundSite *found) {
  const GArray *recorded = modules->part->modules;
  guint index = recorded->len - 1;
  while (index > 0 &&
         !is_same_module(&found->module, &g_array_index(recorded, ParspanRecordedModule, index)))
    index--;
  ParspanDebugInfo *own = index ? NULL : parspan_debug_info_open(&found->module, true);
  ParspanDebugInfo *info = index ? debug_info(modules, index) : own;
  g_autoptr(GArray) frames = info ? parspan_debug_info_name_call(info, found->offset + 1) : NULL;
  ParspanSourceName start =
      info ? parspan_debug_info_name_start(info, found->offset + 1) : (ParspanSourceName){0};
  uint32_t first_line = start.line ? start.line : UINT32_MAX;
  parspan_source_name_clear(&start);
  if (frames) {
    skip_headers(frames);
    ParspanSourceName *named = find_silent_pragma(modules, found, frames, first_line, 0);
    if (!named && frames->len > 1)
      named = find_silent_pragma(modules, found, frames, first_line, LINES_TO_A_LOOP);
    found->name =
        named ? take_name(named) : name_by_next_statement(modules, info, found, first_line);
    if (!found->name.file)
      found->name = take_name(&g_array_index(frames, ParspanSourceName, 0));
    if (!found->name.file && !found->name.function)
      found->name.function = parspan_debug_info_name_nearest(info, found->offset);
  }
  parspan_debug_info_free(own);
}

void parspan_part_name_sites(ParspanPart *part) {
  g_autoptr(GHashTable) opened =
      g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)parspan_debug_info_free);
  g_autoptr(GHashTable) sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                        (GDestroyNotify)parspan_source_text_free);
  Modules modules = {.part = part, .opened = opened, .sources = sources};
  for (guint i = 1; i < part->sites->len; i++) {
    ParspanRecordedSite *site = &g_array_index(part->sites, ParspanRecordedSite, i);
    if (!site->named)
      name_site(&modules, site);
    site->named = true;
  }
  for (guint i = 0; i < part->found->len; i++) {
    ParspanFoundSite *found = &g_array_index(part->found, ParspanFoundSite, i);
    if (!found->named && !(found->flags & PARSPAN_FOUND_BY_RUNTIME))
      name_found(&modules, found);
    found->named = true;
  }
  for (guint i = 0; part->samples && i < part->samples->codes->len; i++)
    if (!g_array_index(part->samples->codes, ParspanCode, i).names)
      name_code(&modules, &g_array_index(part->samples->codes, ParspanCode, i));
}
