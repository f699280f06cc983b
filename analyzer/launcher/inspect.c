/* Looks at the program before it runs, so that a hopeless recording costs the user no time. */
#include "launcher/steps.h"

#include "format/names.h"
#include "profile/error.h"

#include <errno.h>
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
  bool is_libomp;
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

static bool exports(Elf *elf, const char *name) {
  GElf_Shdr header;
  GElf_Sym symbol;
  for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
    if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
      continue;
    for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++)
      if (symbol.st_shndx != SHN_UNDEF &&
          !g_strcmp0(elf_strptr(elf, header.sh_link, symbol.st_name), name))
        return true;
  }
  return false;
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
  binary.is_libomp = binary.is_elf && exports(elf, "__kmpc_fork_call");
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
  g_spawn_sync(NULL, (char **)argv, NULL,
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

static bool lists(const GPtrArray *paths, ParspanLibrary library) {
  for (guint i = 1; i < paths->len; i++) {
    g_autofree char *real = realpath(paths->pdata[i], NULL);
    if (real && parspan_library_classify(real) == library)
      return true;
  }
  return false;
}

static void look_for_mpi(ParspanPlan *plan, const GPtrArray *paths) {
  static const char *const starters[] = {"srun", "flux", "aprun", "jsrun", "prun", "prterun", NULL};
  const char *name = basename(plan->program);
  plan->starts_jobs = g_str_has_prefix(name, "mpirun") || g_str_has_prefix(name, "mpiexec") ||
                      g_strv_contains(starters, name);
  for (guint i = 1; i < paths->len; i++)
    plan->links_mpi |= parspan_library_is_mpi(paths->pdata[i]);
}

/* conda's libgomp.so.1 can be a link to its libomp, and then counts as that. */
static gboolean choose_runtime(ParspanPlan *plan, const GPtrArray *paths, GError **error) {
  const char *chosen = plan->launch->runtime;
  if (lists(paths, PARSPAN_LIBRARY_GNU_OPENMP) && !lists(paths, PARSPAN_LIBRARY_LLVM_OPENMP)) {
    plan->launch->say("--runtime has no effect on %s, which runs on its own libgomp.",
                      plan->launch->command[0]);
    return TRUE;
  }
  plan->runtime = realpath(chosen, NULL);
  Binary binary = plan->runtime && g_file_test(plan->runtime, G_FILE_TEST_IS_REGULAR)
                      ? read_binary(plan->runtime)
                      : (Binary){0};
  g_free(binary.loader);
  if (!binary.is_libomp)
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "cannot use %s as the OpenMP runtime: %s. Give --runtime the library of "
                        "LLVM's libomp (Debian: libomp-dev).",
                        chosen, plan->runtime ? "it is not a build of libomp" : g_strerror(errno));
  return parspan_plan_add_link(plan, "libomp.so.5", error) &&
         parspan_plan_add_link(plan, "libomp.so", error);
}

gboolean parspan_plan_inspect(ParspanPlan *plan, GError **error) {
  if (!parspan_plan_find_program(plan, error))
    return FALSE;
  Binary binary = read_binary(plan->program);
  g_autofree char *loader = binary.loader;
  if (binary.is_other_class)
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "cannot record %s: it is a 32-bit program. Build it for 64 bits.",
                        plan->program);
  g_autoptr(GPtrArray) paths = loader ? list_libraries(plan, loader) : g_ptr_array_new();
  look_for_mpi(plan, paths);
  if (plan->launch->runtime && !choose_runtime(plan, paths, error))
    return FALSE;
  if (lists(paths, PARSPAN_LIBRARY_GNU_OPENMP) || lists(paths, PARSPAN_LIBRARY_LLVM_OPENMP) ||
      lists(paths, PARSPAN_LIBRARY_TBB))
    return TRUE;
  if (lists(paths, PARSPAN_LIBRARY_OLD_TBB))
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "cannot record %s: it uses libtbb.so.2, the TBB from before oneTBB. Build "
                        "it with oneTBB 2021 or later.",
                        plan->program);
  return !binary.static_runtime ||
         parspan_fail(error, PARSPAN_ERROR_FAILED,
                      "cannot record %s: its %s runtime is linked statically, where it cannot be "
                      "observed. Link it with the shared one: plain -fopenmp or -ltbb, without "
                      "-static, -static-openmp or a .a file.",
                      plan->program, binary.static_runtime);
}
