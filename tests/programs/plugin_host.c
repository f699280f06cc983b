/* Has no OpenMP of its own. Loads and runs each plug-in named. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    void *plugin = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
    if (!plugin) {
      fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
    int (*run)(void) = (int (*)(void))dlsym(plugin, "plugin_run");
    printf("%d\n", run());
#ifdef UNLOAD
    dlclose(plugin);
#endif
  }
  return 0;
}
