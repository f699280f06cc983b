#include "profile/debuginfo.h"

#include "format/arch.h"
#include "profile/demangle.h"
#include "profile/scopes.h"
#include "profile/symtab.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <glib/gstdio.h>
#include <string.h>

struct ParspanDebugInfo {
  Dwfl *session;
  Dwfl_Module *module;
  ParspanSymtab *symtab;
  ParspanScopes *scopes; /* NULL where only symbols are wanted */
  /* What has been worked out from libdw's strings, by their addresses. */
  GHashTable *tidy_names;
  GHashTable *full_paths;
};

void parspan_debug_info_free(ParspanDebugInfo *info) {
  if (!info)
    return;
  g_clear_pointer(&info->symtab, parspan_symtab_free);
  g_clear_pointer(&info->scopes, parspan_scopes_free);
  g_hash_table_unref(info->tidy_names);
  g_hash_table_unref(info->full_paths);
  dwfl_end(info->session);
  g_free(info);
}

static bool is_same_build(Dwfl_Module *module, const ParspanRecordedModule *recorded) {
  const unsigned char *bits;
  GElf_Addr address;
  GStatBuf status;
  int size = dwfl_module_build_id(module, &bits, &address);
  if (g_bytes_get_size(recorded->build_id) == 0)
    return g_stat(recorded->path, &status) == 0 &&
           (uint64_t)status.st_mtime == recorded->modified_s;
  return size > 0 && (size_t)size == g_bytes_get_size(recorded->build_id) &&
         memcmp(bits, g_bytes_get_data(recorded->build_id, NULL), (size_t)size) == 0;
}

/* The standard search ends by loading debuginfod's client, which takes 20 ms even with no server to
 * ask. A distribution files its own debug information by build ID. */
static bool needs_standard_search(const char *path) {
  const char *servers = g_getenv("DEBUGINFOD_URLS");
  return (servers && *servers) ||
         !(g_str_has_prefix(path, "/usr/lib/") || g_str_has_prefix(path, "/usr/lib64/"));
}

static ParspanDebugInfo *open_file(const char *path, const ParspanRecordedModule *recorded,
                                   bool wants_lines) {
  static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                           .find_debuginfo = dwfl_standard_find_debuginfo,
                                           .section_address = dwfl_offline_section_address};
  /* The standard search may ask a debuginfod server for each of the system's libraries. */
  static const Dwfl_Callbacks local = {.find_elf = dwfl_build_id_find_elf,
                                       .find_debuginfo = dwfl_build_id_find_debuginfo,
                                       .section_address = dwfl_offline_section_address};
  if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
    return NULL;
  ParspanDebugInfo *info = g_new0(ParspanDebugInfo, 1);
  info->tidy_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  info->full_paths = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  info->session = dwfl_begin(wants_lines && needs_standard_search(path) ? &callbacks : &local);
  info->module = dwfl_report_elf(info->session, path, path, -1, 0, true);
  dwfl_report_end(info->session, NULL, NULL);
  Dwarf_Addr bias;
  if (info->module && dwfl_module_getelf(info->module, &bias) &&
      is_same_build(info->module, recorded)) {
    info->symtab = parspan_symtab_new(info->module);
    info->scopes = wants_lines ? parspan_scopes_new(info->module) : NULL;
    return info;
  }
  parspan_debug_info_free(info);
  return NULL;
}

ParspanDebugInfo *parspan_debug_info_open(const ParspanRecordedModule *recorded, bool wants_lines) {
  ParspanDebugInfo *info = open_file(recorded->path, recorded, wants_lines);
  size_t size;
  const uint8_t *id = g_bytes_get_data(recorded->build_id, &size);
  if (info || size == 0)
    return info;
  g_autoptr(GString) path = g_string_new("/usr/lib/debug/.build-id/");
  for (size_t i = 0; i < size; i++)
    g_string_append_printf(path, i == 0 ? "%02x/" : "%02x", id[i]);
  return open_file(g_string_append(path, ".debug")->str, recorded, wants_lines);
}

/* `*address` becomes the unit's own. */
static Dwarf_Die *find_unit(const ParspanDebugInfo *info, Dwarf_Addr *address) {
  return info->scopes ? parspan_scopes_find_unit(info->scopes, address) : NULL;
}

static char *tidy(ParspanDebugInfo *info, const char *symbol) {
  void *name = NULL;
  if (symbol && !g_hash_table_lookup_extended(info->tidy_names, symbol, NULL, &name))
    g_hash_table_insert(info->tidy_names, (void *)symbol, name = parspan_symbol_tidy(symbol));
  return g_strdup(name);
}

static const char *mangled_name(Dwarf_Die *function) {
  const char *linkage = parspan_die_string(function, DW_AT_linkage_name);
  return linkage && g_str_has_prefix(linkage, "_Z") ? linkage : NULL;
}

static char *function_name(ParspanDebugInfo *info, Dwarf_Die *function) {
  const char *mangled = mangled_name(function);
  return tidy(info, mangled ? mangled : parspan_die_string(function, DW_AT_name));
}

static char *symbol_name(ParspanDebugInfo *info, Dwarf_Addr address) {
  return tidy(info, parspan_symtab_find(info->symtab, address).name);
}

/* clang spells some headers "/usr/bin/../lib/gcc/.../include/...". */
bool parspan_is_system_header(const char *file) {
  g_autofree char *path = file ? g_canonicalize_filename(file, "/") : NULL;
  return !path || g_str_has_prefix(path, "/usr/include/") || g_str_has_prefix(path, "/usr/lib/") ||
         strstr(path, "/include/c++/") || strstr(path, "/oneapi/tbb/") ||
         strstr(path, "/oneapi/dpl/");
}

static bool has_name(Dwarf_Die *function, void *info) {
  g_autofree char *name = function_name(info, function);
  return name;
}

/* Lambdas and clang's outlined functions have no name of their own: take the last one that starts
 * above. */
static char *enclosing_function(ParspanDebugInfo *info, Dwarf_Die *unit, const char *file,
                                int line) {
  Dwarf_Die *function =
      parspan_scopes_find_above(info->scopes, unit, file, (Dwarf_Word)line, has_name, info);
  return function ? function_name(info, function) : NULL;
}

static char *full_path(Dwarf_Die *unit, const char *file) {
  const char *folder = parspan_die_string(unit, DW_AT_comp_dir);
  g_autofree char *joined =
      g_path_is_absolute(file) || !folder ? g_strdup(file) : g_build_filename(folder, file, NULL);
  return g_path_is_absolute(joined) ? g_canonicalize_filename(joined, NULL) : g_strdup(file);
}

char *parspan_debug_info_find_source(ParspanDebugInfo *info, uint64_t offset, const char *name) {
  Dwarf_Addr address = offset;
  Dwarf_Die *unit = find_unit(info, &address);
  Dwarf_Files *files;
  size_t count = 0;
  if (!unit || dwarf_getsrcfiles(unit, &files, &count) != 0)
    return NULL;
  g_autofree char *wanted = full_path(unit, name);
  char *found = NULL;
  for (size_t i = 0; i < count && g_strcmp0(found, wanted) != 0; i++) {
    const char *file = dwarf_filesrc(files, i, NULL, NULL);
    if (file && strcmp(basename(file), basename(name)) == 0) {
      g_free(found);
      found = full_path(unit, file);
    }
  }
  return found;
}

static char *known_path(ParspanDebugInfo *info, Dwarf_Die *unit, const char *file) {
  char *path = g_hash_table_lookup(info->full_paths, file);
  if (!path)
    g_hash_table_insert(info->full_paths, (void *)file, path = full_path(unit, file));
  return g_strdup(path);
}

static ParspanSourceName make_name(ParspanDebugInfo *info, Dwarf_Die *unit, const char *file,
                                   int line, char *function) {
  if (!file || line <= 0)
    return (ParspanSourceName){.function = function};
  return (ParspanSourceName){.file = known_path(info, unit, file),
                             .line = (uint32_t)line,
                             .function = function || parspan_is_system_header(file)
                                             ? function
                                             : enclosing_function(info, unit, file, line)};
}

/* The function that the call which returns to `address` names, if the compiler has noted it. */
static bool find_callee(Dwarf_Die *function, Dwarf_Addr address, Dwarf_Die *callee) {
  Dwarf_Die die;
  for (bool more = dwarf_child(function, &die) == 0; more;) {
    Dwarf_Attribute attribute;
    Dwarf_Addr end = 0;
    bool is_gnu = dwarf_tag(&die) == DW_TAG_GNU_call_site;
    if (is_gnu || dwarf_tag(&die) == DW_TAG_call_site)
      dwarf_formaddr(dwarf_attr(&die, is_gnu ? DW_AT_low_pc : DW_AT_call_return_pc, &attribute),
                     &end);
    if (end == address)
      return dwarf_formref_die(
          dwarf_attr(&die, is_gnu ? DW_AT_abstract_origin : DW_AT_call_origin, &attribute), callee);
    more = dwarf_haspc(&die, address - 1) > 0 ? dwarf_child(&die, &die) == 0
                                              : dwarf_siblingof(&die, &die) == 0;
  }
  return false;
}

/* A function from oneTBB's headers leaves no frame if it ends in a call, but is one all the same.
 */
static void add_header_callee(ParspanDebugInfo *info, GArray *frames, Dwarf_Die *unit,
                              Dwarf_Die *function, Dwarf_Addr address) {
  Dwarf_Die callee;
  const char *file = find_callee(function, address, &callee)
                         ? parspan_die_file(unit, &callee, DW_AT_decl_file)
                         : NULL;
  if (file && strstr(file, "/oneapi/tbb/")) {
    ParspanSourceName frame =
        make_name(info, unit, file, (int)parspan_die_number(&callee, DW_AT_decl_line), NULL);
    g_array_append_val(frames, frame);
  }
}

/* gcc gives no mangled name to what is local to a unit, such as a template that takes a lambda. */
static char *qualified_name(ParspanDebugInfo *info, Dwarf_Die *unit, Dwarf_Die *function) {
  g_autofree char *name = function_name(info, function);
  const char *scope = name && !mangled_name(function)
                          ? parspan_scopes_name_parent(info->scopes, unit, function)
                          : NULL;
  return scope ? g_strconcat(scope, "::", name, NULL) : g_steal_pointer(&name);
}

/* An instruction that the compiler gave no line is still in its function's file. */
static void add_code_frame(ParspanDebugInfo *info, GArray *frames, Dwarf_Die *unit, Dwarf_Die *die,
                           const char *file, int line, char *function) {
  ParspanSourceName frame = make_name(info, unit, file, line, function);
  if (!frame.file && die) {
    frame = make_name(info, unit, parspan_die_file(unit, die, DW_AT_decl_file),
                      (int)parspan_die_number(die, DW_AT_decl_line), frame.function);
    frame.line = 0;
  }
  g_array_append_val(frames, frame);
}

static GArray *name_address(ParspanDebugInfo *info, uint64_t offset, bool is_site) {
  GArray *frames = parspan_source_names_new();
  Dwarf_Addr address = offset;
  Dwarf_Die *unit = find_unit(info, &address);
  Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address) : NULL;
  const char *file = dwarf_linesrc(row, NULL, NULL);
  int line = 0;
  dwarf_lineno(row, &line);
  Dwarf_Die functions[PARSPAN_MAX_INLINED];
  size_t count = row ? parspan_scopes_find_functions(info->scopes, unit, address, functions) : 0;
  if (count > 0 && is_site)
    add_header_callee(info, frames, unit, &functions[0], address + 1);
  for (; count > 1; count--) {
    Dwarf_Die *inlined = &functions[count - 1];
    add_code_frame(info, frames, unit, is_site ? NULL : inlined, file, line,
                   is_site ? function_name(info, inlined) : qualified_name(info, unit, inlined));
    file = parspan_die_file(unit, inlined, DW_AT_call_file);
    line = (int)parspan_die_number(inlined, DW_AT_call_line);
  }
  add_code_frame(info, frames, unit, count && !is_site ? &functions[0] : NULL, file, line,
                 symbol_name(info, offset));
  return frames;
}

GArray *parspan_debug_info_name_call(ParspanDebugInfo *info, uint64_t offset) {
  return name_address(info, offset - 1, true);
}

GArray *parspan_debug_info_name_code(ParspanDebugInfo *info, uint64_t offset) {
  return name_address(info, offset, false);
}

ParspanGuard parspan_debug_info_find_guard(ParspanDebugInfo *info, uint64_t offset,
                                           const GArray *frames) {
  Dwarf_Addr address = offset;
  Dwarf_Die *unit = find_unit(info, &address);
  ParspanGuard guards[PARSPAN_MAX_INLINED];
  size_t count = unit ? parspan_scopes_find_guards(info->scopes, unit, address, guards) : 0;
  for (size_t i = 0; i < count; i++) {
    const ParspanSourceName *frame = parspan_guard_frame(guards[i], frames);
    if (frame && frame->line > guards[i].line && !parspan_is_system_header(frame->file))
      return guards[i];
  }
  return (ParspanGuard){0};
}

uint64_t parspan_debug_info_find_start(ParspanDebugInfo *info, uint64_t offset) {
  return parspan_symtab_find(info->symtab, offset).start;
}

char *parspan_debug_info_name_nearest(ParspanDebugInfo *info, uint64_t offset) {
  g_autofree char *name = tidy(info, parspan_symtab_find_nearest(info->symtab, offset));
  return name ? g_strconcat("near ", name, NULL) : NULL;
}

typedef struct {
  Dwarf_Lines *all;
  size_t next, count;
} Rows;

/* A unit's rows at `address` and after it. libdw has sorted them. `unit` may be NULL. */
static Rows rows_from(Dwarf_Die *unit, Dwarf_Addr address) {
  Rows rows = {0};
  if (!unit || dwarf_getsrclines(unit, &rows.all, &rows.count) != 0)
    return (Rows){0};
  for (size_t high = rows.count; rows.next < high;) {
    size_t middle = rows.next + (high - rows.next) / 2;
    Dwarf_Addr start = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows.all, middle), &start);
    if (start < address)
      rows.next = middle + 1;
    else
      high = middle;
  }
  return rows;
}

static Dwarf_Line *next_row(Rows *rows, Dwarf_Addr *address) {
  Dwarf_Line *row = rows->next < rows->count ? dwarf_onesrcline(rows->all, rows->next++) : NULL;
  return dwarf_lineaddr(row, address) == 0 ? row : NULL;
}

/* Several rows may share the function's first address. The pragma's is the first statement: a row
 * before that is left over from the previous function. */
static Dwarf_Line *first_row_at(Dwarf_Die *unit, Dwarf_Addr address) {
  Rows rows = rows_from(unit, address);
  Dwarf_Line *first = NULL;
  Dwarf_Addr start;
  for (Dwarf_Line *row; (row = next_row(&rows, &start)) && start == address;) {
    bool ends;
    bool is_statement = false;
    if (dwarf_lineendsequence(row, &ends) != 0 || ends)
      continue;
    if (dwarf_linebeginstatement(row, &is_statement) == 0 && is_statement)
      return row;
    first = first ? first : row;
  }
  return first;
}

ParspanSourceName parspan_debug_info_name_body(ParspanDebugInfo *info, uint64_t offset) {
  Dwarf_Addr address = offset;
  Dwarf_Die *unit = find_unit(info, &address);
  Dwarf_Line *row = first_row_at(unit, address);
  int line = 0;
  dwarf_lineno(row, &line);
  return make_name(info, unit, dwarf_linesrc(row, NULL, NULL), line, symbol_name(info, offset));
}

ParspanSourceName parspan_debug_info_name_start(ParspanDebugInfo *info, uint64_t offset) {
  ParspanSymbol symbol = parspan_symtab_find(info->symtab, offset - 1);
  return symbol.name ? parspan_debug_info_name_body(info, symbol.start) : (ParspanSourceName){0};
}

/* The functor's own line, and not that of something which it calls. */
static ParspanSourceName name_outermost(ParspanDebugInfo *info, uint64_t offset) {
  g_autoptr(GArray) frames = parspan_debug_info_name_call(info, offset + 1);
  for (guint i = frames->len; i-- > 0;) {
    const ParspanSourceName *frame = &g_array_index(frames, ParspanSourceName, i);
    if (!parspan_is_system_header(frame->file))
      return (ParspanSourceName){.file = g_strdup(frame->file),
                                 .line = frame->line,
                                 .function = g_strdup(frame->function)};
  }
  return (ParspanSourceName){0};
}

static Dwarf_Addr find_end(Dwarf_Die *function) {
  Dwarf_Addr base, start, end, last = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(function, next, &base, &start, &end)) > 0;)
    last = MAX(last, end);
  return last;
}

ParspanSourceName parspan_debug_info_name_inlined(ParspanDebugInfo *info, uint64_t offset) {
  Dwarf_Addr start = offset;
  Dwarf_Die *unit = find_unit(info, &start);
  Dwarf_Die functions[PARSPAN_MAX_INLINED];
  if (!unit || parspan_scopes_find_functions(info->scopes, unit, start, functions) == 0)
    return (ParspanSourceName){0};
  Rows rows = rows_from(unit, start);
  Dwarf_Addr end = find_end(&functions[0]);
  Dwarf_Addr address;
  for (Dwarf_Line *row; (row = next_row(&rows, &address)) && address < end;) {
    int line = 0;
    bool ends = true;
    dwarf_lineno(row, &line);
    dwarf_lineendsequence(row, &ends);
    if (line <= 0 || ends || dwarf_haspc(&functions[0], address) <= 0 ||
        parspan_is_system_header(dwarf_linesrc(row, NULL, NULL)))
      continue;
    /* A later row at the same address may be the header's again. */
    ParspanSourceName name = name_outermost(info, offset + (address - start));
    if (name.file)
      return name;
  }
  return (ParspanSourceName){0};
}

static bool follow(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), die);
}

/* Moves from a member function to the last type among its class's template arguments. */
static bool find_last_argument(Dwarf_Die *die) {
  Dwarf_Die child;
  bool is_found = false;
  if (!follow(die, DW_AT_object_pointer) || !follow(die, DW_AT_type) ||
      dwarf_peel_type(die, die) != 0 || !follow(die, DW_AT_type))
    return false;
  for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child)) {
    if (dwarf_tag(&child) == DW_TAG_template_type_parameter) {
      *die = child;
      is_found = true;
    }
  }
  return is_found && follow(die, DW_AT_type) && dwarf_peel_type(die, die) == 0;
}

ParspanSourceName parspan_debug_info_name_functor(ParspanDebugInfo *info, uint64_t offset) {
  Dwarf_Addr start = offset;
  Dwarf_Die *unit = find_unit(info, &start);
  Dwarf_Die functions[PARSPAN_MAX_INLINED];
  if (!unit || !parspan_scopes_find_functions(info->scopes, unit, start, functions) ||
      !find_last_argument(functions))
    return (ParspanSourceName){0};
  const char *file = parspan_die_file(unit, functions, DW_AT_decl_file);
  int line = (int)parspan_die_number(functions, DW_AT_decl_line);
  if (line <= 0 || parspan_is_system_header(file))
    return (ParspanSourceName){0};
  return make_name(info, unit, file, line, g_strdup(dwarf_diename(functions)));
}

const uint8_t *parspan_debug_info_read_code(ParspanDebugInfo *info, uint64_t offset, size_t *size) {
  Dwarf_Addr inside = offset;
  Dwarf_Addr bias;
  Elf_Scn *section = dwfl_module_address_section(info->module, &inside, &bias);
  const Elf_Data *code = section ? elf_rawdata(section, NULL) : NULL;
  if (!code || !code->d_buf || inside >= code->d_size)
    return NULL;
  *size = code->d_size - inside;
  return (const uint8_t *)code->d_buf + inside;
}

bool parspan_debug_info_is_stub(ParspanDebugInfo *info, uint64_t offset) {
  Dwarf_Addr bias;
  GElf_Shdr header;
  size_t names = 0;
  Elf *elf = dwfl_module_getelf(info->module, &bias);
  Elf_Scn *section = dwfl_module_address_section(info->module, &offset, &bias);
  const char *name =
      section && gelf_getshdr(section, &header) && elf_getshdrstrndx(elf, &names) == 0
          ? elf_strptr(elf, names, header.sh_name)
          : NULL;
  return name && g_str_has_prefix(name, ".plt");
}

size_t parspan_debug_info_find_statements(ParspanDebugInfo *info, uint64_t target,
                                          uint64_t *offsets, size_t most) {
  Dwarf_Addr start = target;
  Dwarf_Die *unit = find_unit(info, &start);
  Rows rows = rows_from(unit, start);
  size_t count = 0;
  Dwarf_Addr address;
  for (Dwarf_Line *row; count < most && (row = next_row(&rows, &address));) {
    bool is_statement = false; /* the other rows may belong to any code nearby */
    dwarf_linebeginstatement(row, &is_statement);
    if (is_statement && (count == 0 || offsets[count - 1] != target + (address - start) + 1))
      offsets[count++] = target + (address - start) + 1;
  }
  return count;
}

size_t parspan_debug_info_find_guarded(ParspanDebugInfo *info, uint64_t offset, uint64_t *offsets,
                                       size_t most) {
  size_t size;
  const uint8_t *code = parspan_debug_info_read_code(info, offset, &size);
  int64_t distance;
  return code && parspan_arch_follow_true(code, size, &distance)
             ? parspan_debug_info_find_statements(info, offset + (uint64_t)distance, offsets, most)
             : 0;
}
