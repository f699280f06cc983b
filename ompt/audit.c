/* A loader audit library (LD_AUDIT) that puts LLVM's runtime in place of libgomp where a link on
 * LD_LIBRARY_PATH cannot: under DT_RPATH, under the name that a wheel gave it, or in a process
 * that a script starts. An object that needs what libomp lacks keeps its libgomp. */
#include "abi.h"

#include "format/names.h"

#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

EXPORT unsigned la_version(unsigned version) {
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* conda's libgomp.so.1 can be a link to its own libomp, which needs no replacing. */
static bool is_gnu_runtime(const char *path) {
  char real[PATH_MAX];
  return parspan_library_classify(path) == PARSPAN_LIBRARY_GNU_OPENMP && realpath(path, real) &&
         parspan_library_classify(real) == PARSPAN_LIBRARY_GNU_OPENMP;
}

/* Only a candidate path is replaced. The name that the object asked for must stay, since the
 * loader matches the object's version needs by it. */
EXPORT char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
  char *runtime = getenv(PARSPAN_ENV_RUNTIME);
  if (!runtime || !strchr(name, '/') || !is_gnu_runtime(name))
    return (char *)name;
  const struct link_map *object = (const struct link_map *)*cookie;
  const char *path = *object->l_name ? object->l_name : "/proc/self/exe";
  return parspan_abi_find_missing(path, runtime, NULL, 0) ? (char *)name : runtime;
}
