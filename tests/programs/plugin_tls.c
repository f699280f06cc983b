/* A library with initial-exec thread-local storage, as allocators have. */
#ifndef BYTES
#define BYTES 4096
#endif

static _Thread_local char cache[BYTES] __attribute__((tls_model("initial-exec")));

char *plugin_cache(void) {
  return cache;
}
