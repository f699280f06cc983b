/* Not linked to MPI. It runs the main() of a plug-in that is, or says what it finds of MPI. */
#include <dlfcn.h>
#include <stdio.h>

extern int MPI_Init(int *, char ***) __attribute__((weak));

int main(int argc, char **argv) {
  if (argc == 1) {
#pragma omp parallel num_threads(1)
    puts(!MPI_Init ? "absent" : MPI_Init(NULL, NULL) ? "failed" : "started");
    return 0;
  }
  void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  int (*run)(int, char **) = plugin ? (int (*)(int, char **))dlsym(plugin, "main") : NULL;
  return run ? run(argc - 1, argv + 1) : 1;
}
