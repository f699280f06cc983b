#include "profile/debuginfo.h"

#include "format/arch.h"
#include "profile/demangle.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <glib/gstdio.h>
#include <string.h>

#define MAX_SCOPES 128

struct ParspanDebugInfo {
  Dwfl *session;
  Dwfl_Module *module;
  GHashTable *functions; /* arrays of Dwarf_Die, by unit */
};

void parspan_debug_info_free(ParspanDebugInfo *info) {
  if (!info)
    return;
  g_hash_table_unref(info->functions);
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

static ParspanDebugInfo *open_file(const char *path, const ParspanRecordedModule *recorded) {
  static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                           .find_debuginfo = dwfl_standard_find_debuginfo,
                                           .section_address = dwfl_offline_section_address};
  if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
    return NULL;
  ParspanDebugInfo *info = g_new0(ParspanDebugInfo, 1);
  info->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
  info->session = dwfl_begin(&callbacks);
  info->module = dwfl_report_elf(info->session, path, path, -1, 0, true);
  dwfl_report_end(info->session, NULL, NULL);
  Dwarf_Addr bias;
  if (info->module && dwfl_module_getelf(info->module, &bias) &&
      is_same_build(info->module, recorded))
    return info;
  parspan_debug_info_free(info);
  return NULL;
}

ParspanDebugInfo *parspan_debug_info_open(const ParspanRecordedModule *recorded) {
  ParspanDebugInfo *info = open_file(recorded->path, recorded);
  size_t size;
  const uint8_t *id = g_bytes_get_data(recorded->build_id, &size);
  if (info || size == 0)
    return info;
  g_autoptr(GString) path = g_string_new("/usr/lib/debug/.build-id/");
  for (size_t i = 0; i < size; i++)
    g_string_append_printf(path, i == 0 ? "%02x/" : "%02x", id[i]);
  return open_file(g_string_append(path, ".debug")->str, recorded);
}

/* clang writes no address index, so the units are searched. `*address` becomes the unit's own. */
static Dwarf_Die *find_unit(const ParspanDebugInfo *info, Dwarf_Addr *address) {
  Dwarf_Addr bias;
  for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(info->module, unit, &bias));) {
    if (dwarf_haspc(unit, *address - bias) > 0) {
      *address -= bias;
      return unit;
    }
  }
  return NULL;
}

static const char *string_of(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number);
  return number;
}

/* dwarf_decl_file() takes file 0, which DWARF 5 uses, to mean none. */
static const char *file_of(Dwarf_Die *unit, Dwarf_Die *die, unsigned name) {
  Dwarf_Files *files;
  return dwarf_getsrcfiles(unit, &files, NULL) == 0
             ? dwarf_filesrc(files, number_of(die, name), NULL, NULL)
             : NULL;
}

static char *function_name(Dwarf_Die *function) {
  const char *linkage = string_of(function, DW_AT_linkage_name);
  bool is_cxx = linkage && g_str_has_prefix(linkage, "_Z");
  return parspan_symbol_tidy(is_cxx ? linkage : string_of(function, DW_AT_name));
}

static char *symbol_name(const ParspanDebugInfo *info, Dwarf_Addr address) {
  GElf_Off offset;
  GElf_Sym symbol;
  const char *name =
      dwfl_module_addrinfo(info->module, address, &offset, &symbol, NULL, NULL, NULL);
  return name && offset < symbol.st_size ? parspan_symbol_tidy(name) : NULL;
}

/* clang spells some headers "/usr/bin/../lib/gcc/.../include/...". */
bool parspan_is_system_header(const char *file) {
  g_autofree char *path = file ? g_canonicalize_filename(file, "/") : NULL;
  return !path || g_str_has_prefix(path, "/usr/include/") || g_str_has_prefix(path, "/usr/lib/") ||
         strstr(path, "/include/c++/") || strstr(path, "/oneapi/tbb/") ||
         strstr(path, "/oneapi/dpl/");
}

static int list_function(Dwarf_Die *function, void *list) {
  g_array_append_vals(list, function, 1);
  return DWARF_CB_OK;
}

/* Kept, since a walk through a C++ unit takes milliseconds. */
static const GArray *functions_of(ParspanDebugInfo *info, Dwarf_Die *unit) {
  GArray *functions = g_hash_table_lookup(info->functions, unit->addr);
  if (!functions) {
    functions = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    dwarf_getfuncs(unit, list_function, functions, 0);
    g_hash_table_insert(info->functions, unit->addr, functions);
  }
  return functions;
}

/* Lambdas and clang's outlined functions have no name of their own: take the last one that starts
 * above. */
static char *enclosing_function(ParspanDebugInfo *info, Dwarf_Die *unit, const char *file,
                                int line) {
  const GArray *functions = functions_of(info, unit);
  char *best = NULL;
  Dwarf_Word best_line = 0;
  for (guint i = 0; i < functions->len; i++) {
    Dwarf_Die *function = &g_array_index(functions, Dwarf_Die, i);
    Dwarf_Word start = number_of(function, DW_AT_decl_line);
    const char *its_file = start > best_line && start <= (Dwarf_Word)line
                               ? file_of(unit, function, DW_AT_decl_file)
                               : NULL;
    char *name = its_file && strcmp(basename(its_file), basename(file)) == 0
                     ? function_name(function)
                     : NULL;
    if (name) {
      g_free(best);
      best = name;
      best_line = start;
    }
  }
  return best;
}

static char *full_path(Dwarf_Die *unit, const char *file) {
  const char *folder = string_of(unit, DW_AT_comp_dir);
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

static ParspanSourceName make_name(ParspanDebugInfo *info, Dwarf_Die *unit, const char *file,
                                   int line, char *function) {
  if (!file || line <= 0)
    return (ParspanSourceName){.function = function};
  return (ParspanSourceName){full_path(unit, file), (uint32_t)line,
                             function || parspan_is_system_header(file)
                                 ? function
                                 : enclosing_function(info, unit, file, line)};
}

static bool holds_code_of_others(int tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
         tag == DW_TAG_lexical_block || tag == DW_TAG_class_type || tag == DW_TAG_structure_type;
}

/* The functions whose code holds `address`, outermost first. dwarf_getscopes() misses gcc's
 * outlined functions, which are nested in a function whose own code lies elsewhere. */
static size_t find_functions(Dwarf_Die *unit, Dwarf_Addr address, Dwarf_Die *functions) {
  Dwarf_Die path[MAX_SCOPES];
  size_t count = 0;
  int floor = 0;
  int depth = dwarf_child(unit, &path[0]) == 0 ? 0 : -1;
  while (depth >= floor) {
    Dwarf_Die *die = &path[depth];
    int tag = dwarf_tag(die);
    bool holds = dwarf_haspc(die, address) > 0;
    if (holds && (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine))
      functions[count++] = *die;
    floor = holds ? depth + 1 : floor;
    if ((holds || holds_code_of_others(tag)) && depth + 1 < MAX_SCOPES &&
        dwarf_child(die, &path[depth + 1]) == 0) {
      depth++;
      continue;
    }
    while (depth >= floor && dwarf_siblingof(&path[depth], &path[depth]) != 0)
      depth--;
  }
  return count;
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
  const char *file =
      find_callee(function, address, &callee) ? file_of(unit, &callee, DW_AT_decl_file) : NULL;
  if (file && strstr(file, "/oneapi/tbb/")) {
    ParspanSourceName frame =
        make_name(info, unit, file, (int)number_of(&callee, DW_AT_decl_line), NULL);
    g_array_append_val(frames, frame);
  }
}

GArray *parspan_debug_info_name_call(ParspanDebugInfo *info, uint64_t offset) {
  GArray *frames = g_array_new(FALSE, FALSE, sizeof(ParspanSourceName));
  g_array_set_clear_func(frames, (GDestroyNotify)parspan_source_name_clear);
  Dwarf_Addr address = offset - 1;
  Dwarf_Die *unit = find_unit(info, &address);
  Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address) : NULL;
  const char *file = dwarf_linesrc(row, NULL, NULL);
  int line = 0;
  dwarf_lineno(row, &line);
  Dwarf_Die functions[MAX_SCOPES];
  size_t count = row ? find_functions(unit, address, functions) : 0;
  if (count > 0)
    add_header_callee(info, frames, unit, &functions[0], address + 1);
  for (; count > 1; count--) {
    Dwarf_Die *inlined = &functions[count - 1];
    ParspanSourceName frame = make_name(info, unit, file, line, function_name(inlined));
    g_array_append_val(frames, frame);
    file = file_of(unit, inlined, DW_AT_call_file);
    line = (int)number_of(inlined, DW_AT_call_line);
  }
  ParspanSourceName outermost = make_name(info, unit, file, line, symbol_name(info, offset - 1));
  return g_array_append_val(frames, outermost);
}

/* Several rows may share the function's first address, and only the first is the pragma's. */
static Dwarf_Line *first_row_at(Dwarf_Die *unit, Dwarf_Addr address) {
  Dwarf_Lines *rows;
  size_t count = 0;
  dwarf_getsrclines(unit, &rows, &count);
  for (size_t i = 0; i < count; i++) {
    Dwarf_Line *row = dwarf_onesrcline(rows, i);
    Dwarf_Addr start;
    bool ends;
    if (dwarf_lineaddr(row, &start) == 0 && start == address &&
        dwarf_lineendsequence(row, &ends) == 0 && !ends)
      return row;
  }
  return NULL;
}

ParspanSourceName parspan_debug_info_name_body(ParspanDebugInfo *info, uint64_t offset) {
  Dwarf_Addr address = offset;
  Dwarf_Die *unit = find_unit(info, &address);
  Dwarf_Line *row = unit ? first_row_at(unit, address) : NULL;
  int line = 0;
  dwarf_lineno(row, &line);
  return make_name(info, unit, dwarf_linesrc(row, NULL, NULL), line, symbol_name(info, offset));
}

ParspanSourceName parspan_debug_info_name_start(ParspanDebugInfo *info, uint64_t offset) {
  GElf_Off inside;
  GElf_Sym symbol;
  return dwfl_module_addrinfo(info->module, offset - 1, &inside, &symbol, NULL, NULL, NULL)
             ? parspan_debug_info_name_body(info, offset - 1 - inside)
             : (ParspanSourceName){0};
}

/* The functor's own line, and not that of something which it calls. */
static ParspanSourceName name_outermost(ParspanDebugInfo *info, uint64_t offset) {
  g_autoptr(GArray) frames = parspan_debug_info_name_call(info, offset + 1);
  for (guint i = frames->len; i-- > 0;) {
    const ParspanSourceName *frame = &g_array_index(frames, ParspanSourceName, i);
    if (!parspan_is_system_header(frame->file))
      return (ParspanSourceName){g_strdup(frame->file), frame->line, g_strdup(frame->function)};
  }
  return (ParspanSourceName){0};
}

ParspanSourceName parspan_debug_info_name_inlined(ParspanDebugInfo *info, uint64_t offset) {
  Dwarf_Addr start = offset;
  Dwarf_Die *unit = find_unit(info, &start);
  Dwarf_Die functions[MAX_SCOPES];
  Dwarf_Lines *rows;
  size_t count = 0;
  if (unit && find_functions(unit, start, functions) > 0)
    dwarf_getsrclines(unit, &rows, &count);
  for (size_t i = 0; i < count; i++) {
    Dwarf_Line *row = dwarf_onesrcline(rows, i);
    Dwarf_Addr address;
    int line = 0;
    bool ends = true;
    dwarf_lineno(row, &line);
    dwarf_lineendsequence(row, &ends);
    if (line > 0 && !ends && dwarf_lineaddr(row, &address) == 0 && address >= start &&
        dwarf_haspc(&functions[0], address) > 0 &&
        !parspan_is_system_header(dwarf_linesrc(row, NULL, NULL)))
      return name_outermost(info, offset + (address - start));
  }
  return (ParspanSourceName){0};
}

size_t parspan_debug_info_find_guarded(ParspanDebugInfo *info, uint64_t offset, uint64_t *offsets,
                                       size_t most) {
  Dwarf_Addr inside = offset;
  Dwarf_Addr bias;
  Elf_Scn *section = dwfl_module_address_section(info->module, &inside, &bias);
  const Elf_Data *code = section ? elf_rawdata(section, NULL) : NULL;
  int64_t distance;
  if (!code || !code->d_buf || inside >= code->d_size ||
      !parspan_arch_follow_true((const uint8_t *)code->d_buf + inside, code->d_size - inside,
                                &distance))
    return 0;
  uint64_t target = offset + (uint64_t)distance;
  Dwarf_Addr start = target;
  Dwarf_Die *unit = find_unit(info, &start);
  Dwarf_Lines *rows;
  size_t n_rows = 0;
  size_t count = 0;
  if (unit)
    dwarf_getsrclines(unit, &rows, &n_rows);
  for (size_t i = 0; i < n_rows && count < most; i++) {
    Dwarf_Addr address;
    bool is_statement = false; /* the other rows may belong to any code nearby */
    dwarf_linebeginstatement(dwarf_onesrcline(rows, i), &is_statement);
    if (is_statement && dwarf_lineaddr(dwarf_onesrcline(rows, i), &address) == 0 &&
        address >= start && (count == 0 || offsets[count - 1] != target + (address - start) + 1))
      offsets[count++] = target + (address - start) + 1;
  }
  return count;
}
