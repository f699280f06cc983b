#include "launcher/topology.h"

#include <sched.h>
#include <string.h>

#define CPUS "%s/sys/devices/system/cpu/cpu%d/"
#define MOST_CACHES 8

/* "" if it cannot be read. */
static char *read_file(char *path) {
  char *text = NULL;
  g_file_get_contents(path, &text, NULL, NULL);
  g_free(path);
  return text ? g_strstrip(text) : g_strdup("");
}

/* The kernel gives sizes in KiB. `sharers` gets the list of the CPUs that have it too. */
static double read_cache_mib(const char *root, int cpu, const char *level, char **sharers) {
  for (int i = 0; i < MOST_CACHES; i++) {
    g_autofree char *own = read_file(g_strdup_printf(CPUS "cache/index%d/level", root, cpu, i));
    if (strcmp(own, level) != 0)
      continue;
    g_autofree char *size = read_file(g_strdup_printf(CPUS "cache/index%d/size", root, cpu, i));
    *sharers = read_file(g_strdup_printf(CPUS "cache/index%d/shared_cpu_list", root, cpu, i));
    return g_ascii_strtod(size, NULL) / 1024;
  }
  *sharers = g_strdup("");
  return 0;
}

static char *find_node(const char *root, int cpu) {
  g_autofree char *path = g_strdup_printf(CPUS, root, cpu);
  g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
  const char *name = NULL;
  while (folder && (name = g_dir_read_name(folder)) && !g_str_has_prefix(name, "node"))
    ;
  return g_strdup(name ? name : "");
}

static GHashTable *set_new(void) {
  return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

GArray *parspan_machine_read_topology(ParspanMachine *machine, const char *root) {
  GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int));
  g_autoptr(GHashTable) cores = set_new();
  g_autoptr(GHashTable) nodes = set_new();
  g_autoptr(GHashTable) second_levels = set_new();
  g_autoptr(GHashTable) third_levels = set_new();
  cpu_set_t allowed[PARSPAN_MAX_CORES / CPU_SETSIZE] = {0};
  sched_getaffinity(0, sizeof allowed, allowed);
  for (int cpu = 0; cpu < (int)PARSPAN_MAX_CORES; cpu++) {
    if (!CPU_ISSET_S((size_t)cpu, sizeof allowed, allowed))
      continue;
    char *siblings = read_file(g_strdup_printf(CPUS "topology/thread_siblings_list", root, cpu));
    bool is_known = *siblings;
    if (!g_hash_table_add(cores, siblings) && is_known)
      continue;
    g_array_append_val(cpus, cpu);
    g_hash_table_add(nodes, find_node(root, cpu));
    char *sharers;
    machine->l2_mib = read_cache_mib(root, cpu, "2", &sharers);
    g_hash_table_add(second_levels, sharers);
    machine->l3_mib = read_cache_mib(root, cpu, "3", &sharers);
    g_hash_table_add(third_levels, sharers);
  }
  g_strlcpy(machine->name, g_get_host_name(), sizeof machine->name);
  machine->cores = cpus->len;
  machine->domains = g_hash_table_size(nodes);
  machine->l2_mib *= g_hash_table_size(second_levels) / machine->cores;
  machine->l3_cores = (guint)((cpus->len - 1) / g_hash_table_size(third_levels) + 1);
  return cpus;
}
