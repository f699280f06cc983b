/* Puts each loop's image near its module, and a jump to it at the loop's head. That is done once,
 * before the module's code runs, so no thread can be in the middle of the patched bytes. */
#include "verbs/loops/agent/agent.h"

#include "format/arch.h"

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEARCH_STEP ((uintptr_t)1 << 16)
#define FURTHEST ((uintptr_t)1 << 30)
#define JUMP_OPCODE 0xe9

static ParspanLoopsPlan *plan;

/* Below the module if it can be, because a program's heap grows from its end. */
static uint8_t *map_near(uintptr_t address, size_t size) {
  address &= -SEARCH_STEP;
  for (int sign = -1; sign <= 1; sign += 2) {
    for (uintptr_t gap = SEARCH_STEP; gap < FURTHEST && (sign > 0 || gap < address);
         gap += SEARCH_STEP) {
      void *wanted = (void *)(sign < 0 ? address - gap : address + FURTHEST - gap);
      void *got = mmap(wanted, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
      if (got == wanted)
        return got;
      if (got != MAP_FAILED)
        munmap(got, size);
    }
  }
  return NULL;
}

static bool add_to_field(uint8_t *field, int64_t amount) {
  int32_t value;
  memcpy(&value, field, sizeof value);
  bool overflows = __builtin_add_overflow(value, amount, &value);
  memcpy(field, &value, sizeof value);
  return !overflows;
}

static bool fill_image(uint8_t *image, size_t index, uintptr_t bias) {
  const ParspanLoopPlan *loop = &plan->loops[index];
  const ParspanFixup *fixups = (const void *)((const char *)plan + loop->fixups_at);
  ParspanImageData *data = (void *)image;
  data->hook = parspan_agent_hook;
  data->note = parspan_agent_note;
  data->done = parspan_agent_done;
  memcpy(data + 1, (const char *)plan + loop->code_at, loop->code_size);
  for (uint32_t i = 0; i < loop->n_fixups; i++)
    if (!add_to_field(image + fixups[i].at, fixups[i].is_counter
                                                ? parspan_agent_find_counters(index)
                                                : (intptr_t)(bias - (uintptr_t)image)))
      return false;
  return mprotect(data + 1, loop->code_size, PROT_READ | PROT_EXEC) == 0;
}

static bool patch(uint8_t *head, const uint8_t *target) {
  uint8_t jump[PARSPAN_JUMP_SIZE] = {JUMP_OPCODE};
  void *page = (void *)((uintptr_t)head & -PARSPAN_PAGE_SIZE);
  size_t size = (uintptr_t)head % PARSPAN_PAGE_SIZE + sizeof jump;
  if (!add_to_field(jump + 1, target - head - (intptr_t)sizeof jump) ||
      mprotect(page, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
    return false;
  memcpy(head, jump, sizeof jump);
  mprotect(page, size, PROT_READ | PROT_EXEC);
  return true;
}

static void install(size_t index, uintptr_t bias) {
  ParspanLoopPlan *loop = &plan->loops[index];
  uint8_t *head = (uint8_t *)(bias + loop->head);
  if (memcmp(head, loop->head_bytes, sizeof loop->head_bytes) != 0)
    return;
  uint8_t *image = map_near((uintptr_t)head, sizeof(ParspanImageData) + loop->code_size);
  if (!image || !fill_image(image, index, bias))
    return;
  parspan_agent_loops[index].plan = loop;
  parspan_agent_loops[index].least_speed_test = &plan->least_speed_test;
  parspan_agent_loops[index].image = (void *)image;
  if (patch(head, image + loop->routines.counted[PARSPAN_ROUTINE_WATCH]))
    loop->findings.is_patched = true;
}

static bool is_module_of(const ParspanLoopPlan *loop, const struct stat *file) {
  return loop->device == file->st_dev && loop->inode == file->st_ino &&
         loop->modified_ns ==
             (uint64_t)file->st_mtim.tv_sec * PARSPAN_NS_PER_S + (uint64_t)file->st_mtim.tv_nsec;
}

static bool has_address(const struct dl_phdr_info *module, uintptr_t address) {
  for (const ElfW(Phdr) *own = module->dlpi_phdr; own < module->dlpi_phdr + module->dlpi_phnum;
       own++)
    if (own->p_type == PT_LOAD && address - (module->dlpi_addr + own->p_vaddr) < own->p_memsz)
      return true;
  return false;
}

/* Only the program itself has no name. */
static int visit_module(struct dl_phdr_info *module, size_t size, void *address) {
  struct stat file;
  if ((!address || has_address(module, (uintptr_t)address)) &&
      stat(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", &file) == 0)
    for (size_t i = 0; i < plan->n_loops; i++)
      if (is_module_of(&plan->loops[i], &file))
        install(i, module->dlpi_addr);
  return 0;
}

/* Patches the module that has `address`, or with NULL, all of them. */
static void visit_modules(void *address) {
  int saved = errno;
  if (plan)
    dl_iterate_phdr(visit_module, address);
  errno = saved;
}

/* gprof's hook, which each module's _init() calls before its constructors. That is the last moment
 * at which no thread can be in a plug-in's loops. */
void parspan_agent_on_load(void) __asm__("__gmon_start__");
__attribute__((visibility("default"))) void parspan_agent_on_load(void) {
  visit_modules(__builtin_return_address(0));
}

static bool has_xsave(void) {
  unsigned unused;
  unsigned features;
  return __get_cpuid(1, &unused, &unused, &features, &unused) && features & bit_OSXSAVE;
}

__attribute__((constructor)) static void start(void) {
  int saved = errno;
  const char *path = getenv(PARSPAN_ENV_LOOPS);
  int fd = path && has_xsave() ? open(path, O_RDWR | O_CLOEXEC) : -1;
  struct stat file;
  if (fd >= 0 && fstat(fd, &file) == 0 && (size_t)file.st_size >= sizeof *plan) {
    void *mapped = mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    plan = mapped == MAP_FAILED ? NULL : mapped;
  }
  if (fd >= 0)
    close(fd);
  visit_modules(NULL);
  errno = saved;
}
