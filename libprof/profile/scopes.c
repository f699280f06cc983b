#include "profile/scopes.h"

#include "profile/extents.h"

#include <dwarf.h>
#include <stdbool.h>
#include <string.h>

#define MAX_ORIGINS 16

/* A namespace or a class. */
typedef struct Parent {
  Dwarf_Die die;
  struct Parent *outer;
  char *name; /* qualified; NULL until it is asked for */
} Parent;

/* A range of a function's code that came from inlining another. */
typedef struct {
  Dwarf_Addr start, end;
  Dwarf_Die die;
} Inlined;

/* A range of the scope of a variable that holds one of oneTBB's mutexes. */
typedef struct {
  Dwarf_Addr start, end;
  ParspanGuard guard;
} Guarded;

typedef struct {
  Dwarf_Die die;
  GArray *inlined; /* Inlined, outer before inner; NULL until it is needed */
  GArray *guarded; /* likewise */
} Function;

typedef struct {
  Dwarf_Die die;
  const char *file_name; /* without its folder */
  Dwarf_Word line;
  guint n_unwanted; /* that are known to end here, counting back from this one */
} Declared;

typedef struct {
  GPtrArray *functions; /* Function, for each definition */
  GArray *code;         /* ParspanExtent of those */
  GArray *declared;     /* Declared, by file and line; NULL until it is needed */
  GPtrArray *parents;
  GArray *members; /* ParspanExtent from a function's offset in the DWARF to its Parent */
} Unit;

struct ParspanScopes {
  Dwfl_Module *module;
  Dwarf_Addr bias;
  GArray *code;      /* ParspanExtent of units' entries; NULL until it is needed */
  GHashTable *units; /* Unit, by its entry's address */
};

const char *parspan_die_string(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

Dwarf_Word parspan_die_number(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number);
  return number;
}

/* dwarf_decl_file() takes file 0, which DWARF 5 uses, to mean none. */
const char *parspan_die_file(Dwarf_Die *unit, Dwarf_Die *die, unsigned name) {
  Dwarf_Files *files;
  return dwarf_getsrcfiles(unit, &files, NULL) == 0
             ? dwarf_filesrc(files, parspan_die_number(die, name), NULL, NULL)
             : NULL;
}

static void free_function(void *function) {
  g_clear_pointer(&((Function *)function)->inlined, g_array_unref);
  g_clear_pointer(&((Function *)function)->guarded, g_array_unref);
  g_free(function);
}

static void free_parent(void *parent) {
  g_free(((Parent *)parent)->name);
  g_free(parent);
}

static void free_unit(void *data) {
  Unit *unit = data;
  g_ptr_array_unref(unit->functions);
  g_array_unref(unit->code);
  g_clear_pointer(&unit->declared, g_array_unref);
  g_ptr_array_unref(unit->parents);
  g_array_unref(unit->members);
  g_free(unit);
}

ParspanScopes *parspan_scopes_new(Dwfl_Module *module) {
  ParspanScopes *scopes = g_new0(ParspanScopes, 1);
  scopes->module = module;
  scopes->units = g_hash_table_new_full(NULL, NULL, NULL, free_unit);
  return scopes;
}

void parspan_scopes_free(ParspanScopes *scopes) {
  g_clear_pointer(&scopes->code, g_array_unref);
  g_hash_table_unref(scopes->units);
  g_free(scopes);
}

/* The linker leaves the code that it dropped at address 0. */
static void add_code(GArray *code, Dwarf_Die *die, const void *what) {
  Dwarf_Addr base, start, end;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
    if (start && start < end)
      parspan_extents_add(code, start, end, what);
}

/* clang writes no address index. Of the units that share an inline function, the first is taken. */
Dwarf_Die *parspan_scopes_find_unit(ParspanScopes *scopes, Dwarf_Addr *address) {
  if (!scopes->code) {
    scopes->code = parspan_extents_new();
    for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(scopes->module, unit, &scopes->bias));)
      add_code(scopes->code, unit, unit);
    parspan_extents_sort(scopes->code);
  }
  const ParspanExtent *extent = parspan_extents_find(scopes->code, *address - scopes->bias);
  if (!extent)
    return NULL;
  while (extent > &g_array_index(scopes->code, ParspanExtent, 0) &&
         extent[-1].end > *address - scopes->bias)
    extent--;
  *address -= scopes->bias;
  return (Dwarf_Die *)extent->what;
}

/* Visits entries in order, and enters those for which `visit` is true. Depth 0 is a child. */
static void walk(Dwarf_Die *root, bool (*visit)(Dwarf_Die *, int depth, void *), void *data) {
  Dwarf_Die path[PARSPAN_MAX_INLINED];
  int depth = dwarf_child(root, &path[0]) == 0 ? 0 : -1;
  while (depth >= 0) {
    if (visit(&path[depth], depth, data) && depth + 1 < (int)PARSPAN_MAX_INLINED &&
        dwarf_child(&path[depth], &path[depth + 1]) == 0) {
      depth++;
      continue;
    }
    while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]) != 0)
      depth--;
  }
}

typedef struct {
  Unit *unit;
  Parent *parents[PARSPAN_MAX_INLINED + 1]; /* by depth */
} Survey;

static void add_function(Unit *unit, Dwarf_Die *die, const Parent *parent) {
  if (parent)
    parspan_extents_add(unit->members, dwarf_dieoffset(die), dwarf_dieoffset(die) + 1, parent);
  if (dwarf_hasattr(die, DW_AT_declaration))
    return;
  Function *function = g_memdup2(&(Function){.die = *die}, sizeof *function);
  g_ptr_array_add(unit->functions, function);
  add_code(unit->code, die, function);
}

/* gcc nests an outlined function or a lambda in a function whose own code lies elsewhere. */
static bool survey_entry(Dwarf_Die *die, int depth, void *data) {
  Survey *survey = data;
  int tag = dwarf_tag(die);
  survey->parents[depth + 1] = NULL;
  if (tag == DW_TAG_subprogram) {
    add_function(survey->unit, die, survey->parents[depth]);
    return !dwarf_hasattr(die, DW_AT_declaration);
  }
  if (tag != DW_TAG_namespace && tag != DW_TAG_class_type && tag != DW_TAG_structure_type &&
      tag != DW_TAG_union_type)
    return tag == DW_TAG_module || tag == DW_TAG_lexical_block;
  survey->parents[depth + 1] =
      g_memdup2(&(Parent){.die = *die, .outer = survey->parents[depth]}, sizeof(Parent));
  g_ptr_array_add(survey->unit->parents, survey->parents[depth + 1]);
  return true;
}

static Unit *unit_of(ParspanScopes *scopes, Dwarf_Die *die) {
  Unit *unit = g_hash_table_lookup(scopes->units, die->addr);
  if (unit)
    return unit;
  unit = g_new0(Unit, 1);
  unit->functions = g_ptr_array_new_with_free_func(free_function);
  unit->code = parspan_extents_new();
  unit->parents = g_ptr_array_new_with_free_func(free_parent);
  unit->members = parspan_extents_new();
  walk(die, survey_entry, &(Survey){.unit = unit});
  parspan_extents_sort(unit->code);
  g_hash_table_insert(scopes->units, die->addr, unit);
  return unit;
}

/* Its own scoped_lock, or one of the standard library's. Readers share a read-write mutex. */
static bool is_guard(Dwarf_Die *variable) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  Dwarf_Die unit;
  if (!dwarf_formref_die(dwarf_attr_integrate(variable, DW_AT_type, &attribute), &type) ||
      dwarf_peel_type(&type, &type) != 0 || !dwarf_diename(&type))
    return false;
  if (strcmp(dwarf_diename(&type), "scoped_lock") == 0)
    return g_str_has_suffix(
        parspan_die_file(dwarf_diecu(&type, &unit, NULL, NULL), &type, DW_AT_decl_file) ?: "",
        "/tbb/queuing_mutex.h");
  return g_pattern_match_simple("*lock*<tbb::detail::d?::spin_mutex>", dwarf_diename(&type)) ||
         g_pattern_match_simple("*lock*<tbb::detail::d?::mutex>", dwarf_diename(&type));
}

typedef struct {
  Function *function;
  Dwarf_Die scopes[PARSPAN_MAX_INLINED + 1]; /* by depth */
  uint32_t levels[PARSPAN_MAX_INLINED + 1];  /* of inlining, by depth */
} Contents;

static bool add_content(Dwarf_Die *die, int depth, void *data) {
  Contents *contents = data;
  int tag = dwarf_tag(die);
  Dwarf_Addr base, start, end;
  contents->scopes[depth + 1] = *die;
  contents->levels[depth + 1] = contents->levels[depth] + (tag == DW_TAG_inlined_subroutine);
  if (tag == DW_TAG_inlined_subroutine) {
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
      g_array_append_vals(contents->function->inlined, &(Inlined){start, end, *die}, 1);
  } else if (tag == DW_TAG_variable && is_guard(die)) {
    ParspanGuard guard = {contents->levels[depth],
                          (uint32_t)parspan_die_number(die, DW_AT_decl_line)};
    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(&contents->scopes[depth], next, &base, &start, &end)) > 0;)
      g_array_append_vals(contents->function->guarded, &(Guarded){start, end, guard}, 1);
  }
  return tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
}

static const Function *function_at(ParspanScopes *scopes, Dwarf_Die *unit, Dwarf_Addr address) {
  const ParspanExtent *extent = parspan_extents_find(unit_of(scopes, unit)->code, address);
  Function *function = extent ? (Function *)extent->what : NULL;
  if (function && !function->inlined) {
    function->inlined = g_array_new(FALSE, FALSE, sizeof(Inlined));
    function->guarded = g_array_new(FALSE, FALSE, sizeof(Guarded));
    walk(&function->die, add_content, &(Contents){.function = function, .scopes = {function->die}});
  }
  return function;
}

size_t parspan_scopes_find_guards(ParspanScopes *scopes, Dwarf_Die *unit, Dwarf_Addr address,
                                  ParspanGuard guards[PARSPAN_MAX_INLINED]) {
  const Function *function = function_at(scopes, unit, address);
  size_t count = 0;
  for (guint i = 0; function && i < function->guarded->len && count < PARSPAN_MAX_INLINED; i++) {
    const Guarded *guarded = &g_array_index(function->guarded, Guarded, i);
    if (address >= guarded->start && address < guarded->end)
      guards[count++] = guarded->guard;
  }
  return count;
}

size_t parspan_scopes_find_functions(ParspanScopes *scopes, Dwarf_Die *unit, Dwarf_Addr address,
                                     Dwarf_Die functions[PARSPAN_MAX_INLINED]) {
  const Function *function = function_at(scopes, unit, address);
  if (!function)
    return 0;
  size_t count = 0;
  functions[count++] = function->die;
  for (guint i = 0; i < function->inlined->len && count < PARSPAN_MAX_INLINED; i++) {
    const Inlined *inlined = &g_array_index(function->inlined, Inlined, i);
    if (address >= inlined->start && address < inlined->end)
      functions[count++] = inlined->die;
  }
  return count;
}

static int compare_declared(const void *a, const void *b) {
  const Declared *first = a;
  const Declared *second = b;
  int order = strcmp(first->file_name, second->file_name);
  return order ? order : (first->line > second->line) - (first->line < second->line);
}

/* The sort is stable, so of those on one line, a search upwards meets the unit's first. */
static GArray *list_declared(const Unit *known, Dwarf_Die *unit) {
  GArray *declared = g_array_new(FALSE, FALSE, sizeof(Declared));
  for (guint i = known->functions->len; i-- > 0;) {
    Dwarf_Die *die = &((Function *)known->functions->pdata[i])->die;
    Dwarf_Word line = parspan_die_number(die, DW_AT_decl_line);
    const char *file = line ? parspan_die_file(unit, die, DW_AT_decl_file) : NULL;
    if (file)
      g_array_append_vals(declared,
                          &(Declared){.die = *die, .file_name = basename(file), .line = line}, 1);
  }
  g_array_sort(declared, compare_declared);
  return declared;
}

static guint count_up_to(const GArray *declared, const Declared *place) {
  guint low = 0;
  for (guint high = declared->len; low < high;) {
    guint middle = low + (high - low) / 2;
    if (compare_declared(&g_array_index(declared, Declared, middle), place) <= 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

Dwarf_Die *parspan_scopes_find_above(ParspanScopes *scopes, Dwarf_Die *unit, const char *file,
                                     Dwarf_Word line, bool (*is_wanted)(Dwarf_Die *, void *),
                                     void *data) {
  Unit *known = unit_of(scopes, unit);
  if (!known->declared)
    known->declared = list_declared(known, unit);
  Declared *all = (Declared *)known->declared->data;
  Declared place = {.file_name = basename(file), .line = line};
  guint end = count_up_to(known->declared, &place);
  guint left = end;
  while (left > 0 && (all[left - 1].n_unwanted || !is_wanted(&all[left - 1].die, data)))
    left -= MAX(all[left - 1].n_unwanted, 1);
  for (guint at = end, step; at > left; at -= step) {
    step = MAX(all[at - 1].n_unwanted, 1);
    all[at - 1].n_unwanted = at - left;
  }
  return left && strcmp(all[left - 1].file_name, place.file_name) == 0 ? &all[left - 1].die : NULL;
}

static char *qualify(Parent *parent) {
  GString *name = g_string_new(NULL);
  for (; parent; parent = parent->outer) {
    const char *own = dwarf_diename(&parent->die);
    if (!own && dwarf_tag(&parent->die) == DW_TAG_namespace)
      own = "(anonymous namespace)";
    if (own && name->len)
      g_string_prepend(name, "::");
    if (own)
      g_string_prepend_len(name, own, (gssize)strcspn(own, "<"));
  }
  return g_string_free(name, FALSE);
}

const char *parspan_scopes_name_parent(ParspanScopes *scopes, Dwarf_Die *unit,
                                       Dwarf_Die *function) {
  Dwarf_Die declaration = *function;
  Dwarf_Attribute link;
  for (int i = 0; i < MAX_ORIGINS && (dwarf_attr(&declaration, DW_AT_abstract_origin, &link) ||
                                      dwarf_attr(&declaration, DW_AT_specification, &link));
       i++)
    if (!dwarf_formref_die(&link, &declaration))
      return NULL;
  const ParspanExtent *member =
      declaration.cu == unit->cu
          ? parspan_extents_find(unit_of(scopes, unit)->members, dwarf_dieoffset(&declaration))
          : NULL;
  if (!member)
    return NULL;
  Parent *parent = (Parent *)member->what;
  if (!parent->name)
    parent->name = qualify(parent);
  return *parent->name ? parent->name : NULL;
}
