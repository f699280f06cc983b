/* Looks at the program before it runs, so that a hopeless recording costs the user no time. */
#include "launch/steps.h"

#include "format/names.h"
#include "launch/install.h"
#include "ompt/abi.h"
#include "profile/error.h"

#include <gelf.h>
#include <string.h>
#include <unistd.h>

gboolean parspan_plan_find_program(ParspanPlan *plan, GError **error) {
  const char *name = plan->launch->command[0];
  plan->program = g_find_program_in_path(name);
  if (plan->program)
    return TRUE;
  bool is_path = strchr(name, '/');
  bool exists = g_file_test(name, G_FILE_TEST_EXISTS);
  if (is_path && exists)
    return parspan_fail(error, PARSPAN_ERROR_NOT_EXECUTABLE,
                        "cannot run %s: it is not an executable file.", name);
  if (exists)
    return parspan_fail(error, PARSPAN_ERROR_NOT_FOUND,
                        "cannot run %s: it is not on PATH. For the file here, write ./%s.", name,
                        name);
  return parspan_fail(error, PARSPAN_ERROR_NOT_FOUND, "cannot run %s: %s. Check its name.", name,
                      is_path ? "there is no such file" : "it is not on PATH");
}

typedef struct {
  bool is_elf;
  bool is_other_class;
  const char *static_runtime; /* the name of one that it holds, or NULL */
  char *loader;               /* NULL in a static program */
} Binary;

static bool contains(const Elf_Data *data, const char *text) {
  return data && data->d_buf && memmem(data->d_buf, data->d_size, text, strlen(text));
}

/* Each runtime has its own messages, stripped or not. */
static const char *find_static_runtime(Elf *elf) {
  size_t names;
  elf_getshdrstrndx(elf, &names);
  GElf_Shdr header;
  for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
    if (!gelf_getshdr(section, &header) ||
        g_strcmp0(elf_strptr(elf, names, header.sh_name), ".rodata"))
      continue;
    const Elf_Data *data = elf_rawdata(section, NULL);
    if (contains(data, "\nlibgomp: ") || contains(data, " OMP library type: "))
      return "OpenMP";
    return contains(data, "TBB: INTERFACE VERSION") ? "TBB" : NULL;
  }
  return NULL;
}

static Binary read_binary(const char *path) {
  Binary binary = {0};
  g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
  char *bytes = file ? g_mapped_file_get_contents(file) : NULL;
  size_t size = file ? g_mapped_file_get_length(file) : 0;
  elf_version(EV_CURRENT);
  Elf *elf = elf_memory(bytes, size);
  binary.is_elf = elf_kind(elf) == ELF_K_ELF;
  binary.is_other_class = binary.is_elf && gelf_getclass(elf) != ELFCLASS64;
  binary.static_runtime = binary.is_elf ? find_static_runtime(elf) : NULL;
  GElf_Phdr segment;
  for (int i = 0; binary.is_elf && !binary.loader && gelf_getphdr(elf, i, &segment); i++)
    if (segment.p_type == PT_INTERP && segment.p_offset < size)
      binary.loader =
          g_strndup(bytes + segment.p_offset, MIN(segment.p_filesz, size - segment.p_offset));
  elf_end(elf);
  return binary;
}

/* The libraries that the program will start with, from its own loader, after the program itself. */
static GPtrArray *list_libraries(const ParspanPlan *plan, const char *loader) {
  g_autofree char *program = realpath(plan->program, NULL); /* for $ORIGIN */
  const char *argv[] = {loader, "--list", program, NULL};
  g_autofree char *listing = NULL;
  g_auto(GStrv) environment = parspan_plan_use_links(plan, g_get_environ());
  g_spawn_sync(NULL, (char **)argv, environment,
               G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL, NULL, &listing,
               NULL, NULL, NULL);
  GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
  g_ptr_array_add(paths, g_strdup(plan->program));
  g_auto(GStrv) lines = g_strsplit(listing ? listing : "", "\n", -1);
  for (char **line = lines; *line; line++) {
    const char *arrow = strstr(*line, " => ");
    const char *path = arrow ? arrow + strlen(" => ") : g_strchug(*line);
    const char *end = g_strrstr(path, " (0x");
    if (end && memchr(path, '/', (size_t)(end - path)))
      g_ptr_array_add(paths, g_strndup(path, (gsize)(end - path)));
  }
  return paths;
}

static uint64_t thread_storage_size(const char *path) {
  g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
  if (!file)
    return 0;
  Elf *elf = elf_memory(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
  uint64_t size = 0;
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
    if (segment.p_type == PT_TLS)
      size = segment.p_memsz + segment.p_align;
  elf_end(elf);
  return size;
}

static gboolean check_imports(const ParspanPlan *plan, const char *object, GError **error) {
  char names[200] = "";
  if (!parspan_abi_find_missing(object, plan->runtime, names, sizeof names))
    return TRUE;
  bool offloads = strstr(names, "_target") || strstr(names, "_offload");
  return parspan_fail(
      error, PARSPAN_ERROR_FAILED,
      "cannot record %s: it needs %s from libgomp. libgomp cannot be observed, and %s, which "
      "stands in for it, lacks that.%s Build it with clang, or without what needs these symbols.",
      object, names, plan->runtime, offloads ? " Offloaded target regions are not measured." : "");
}

static bool lists(const GPtrArray *paths, ParspanLibrary library) {
  for (guint i = 1; i < paths->len; i++) {
    g_autofree char *real = realpath(paths->pdata[i], NULL);
    if (real && parspan_library_classify(real) == library)
      return true;
  }
  return false;
}

static bool uses_mpi(const ParspanPlan *plan, const GPtrArray *paths) {
  const char *name = basename(plan->program);
  bool found = g_str_has_prefix(name, "mpirun") || g_str_has_prefix(name, "mpiexec") ||
               strcmp(name, "srun") == 0;
  for (guint i = 1; i < paths->len; i++)
    found |= parspan_library_is_mpi(paths->pdata[i]);
  return found;
}

/* A link on LD_LIBRARY_PATH loses to DT_RPATH and misses a renamed library, so the loader is asked
 * again with the link in place. */
static gboolean plan_swap(ParspanPlan *plan, const char *loader, const GPtrArray *paths,
                          GError **error) {
  plan->uses_gnu = true;
  if (!plan->runtime && !(plan->runtime = parspan_install_runtime(NULL, error)))
    return FALSE;
  for (guint i = 0; i < paths->len; i++)
    if (!check_imports(plan, paths->pdata[i], error))
      return FALSE;
  if (!parspan_plan_add_link(plan, "libgomp.so.1", error))
    return FALSE;
  g_autoptr(GPtrArray) swapped = list_libraries(plan, loader);
  plan->needs_audit = lists(swapped, PARSPAN_LIBRARY_GNU_OPENMP);
  return TRUE;
}

gboolean parspan_plan_inspect(ParspanPlan *plan, GError **error) {
  const char *chosen = plan->launch->runtime;
  if (!parspan_plan_find_program(plan, error))
    return FALSE;
  plan->runtime = parspan_install_runtime(chosen, chosen ? error : NULL);
  if (chosen && !plan->runtime)
    return FALSE;

  Binary binary = read_binary(plan->program);
  g_autofree char *loader = binary.loader;
  if (binary.is_other_class)
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "cannot record %s: it is a 32-bit program. Build it for 64 bits.",
                        plan->program);
  g_autoptr(GPtrArray) paths = loader ? list_libraries(plan, loader) : g_ptr_array_new();
  for (guint i = 1; i < paths->len; i++)
    plan->library_tls += thread_storage_size(paths->pdata[i]);
  plan->uses_mpi = uses_mpi(plan, paths);
  if (chosen && !(parspan_plan_add_link(plan, "libomp.so.5", error) &&
                  parspan_plan_add_link(plan, "libomp.so", error)))
    return FALSE;
  if (lists(paths, PARSPAN_LIBRARY_GNU_OPENMP))
    return plan_swap(plan, loader, paths, error);
  if (lists(paths, PARSPAN_LIBRARY_LLVM_OPENMP) || lists(paths, PARSPAN_LIBRARY_TBB))
    return TRUE;
  if (lists(paths, PARSPAN_LIBRARY_OLD_TBB))
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "cannot record %s: it uses libtbb.so.2, the TBB from before oneTBB. Build "
                        "it with oneTBB 2021 or later.",
                        plan->program);
  plan->needs_audit = true; /* a script, or a host that will load its parallel code later */
  return !binary.static_runtime ||
         parspan_fail(error, PARSPAN_ERROR_FAILED,
                      "cannot record %s: its %s runtime is linked statically, where it cannot be "
                      "observed. Link it with the shared one: plain -fopenmp or -ltbb, without "
                      "-static, -static-openmp or a .a file.",
                      plan->program, binary.static_runtime);
}
