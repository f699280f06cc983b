#include "verbs/loops/agent/agent.h"

#include "format/arch.h"

#include <cpuid.h>
#include <string.h>
#include <sys/mman.h>

#define MOST_LINES (1U << 19)
#define MANY_LINES 1024U
#define FLUSHING_PAGES 64U
#define N_STORES 16U
#define N_RECENT (1U << 14)

/* In the low bits of a line's address. */
enum {
  WRITTEN = 1,
  FIXED = 2,
};

typedef struct {
  uintptr_t start, end;
  uint64_t left; /* the counter of its iteration */
} Store;

typedef struct {
  uintptr_t recent[N_RECENT]; /* keeps most repeats out of `lines` */
  uintptr_t lines[MOST_LINES];
  uint8_t contents[MOST_LINES][PARSPAN_LINE_SIZE]; /* of the written ones, in their order */
  bool is_filled[PARSPAN_N_CELLS];
  size_t n_lines;
  size_t n_written;
  Store stores[N_STORES]; /* the latest */
  size_t n_stores;
  uint32_t n_carried;
  uint64_t carried_left; /* the counter of the last iteration that is among those */
  ParspanImageData *image;
  bool has_quick_flush;
} Footprint;

static Footprint *footprint;

static void *start_of(uintptr_t line) {
  return (void *)(line & -(uintptr_t)PARSPAN_LINE_SIZE);
}

/* memcpy() would use the loop's vector registers. */
static void copy(void *to, const void *from, size_t size) {
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

bool parspan_footprint_open(ParspanImageData *image) {
  footprint = mmap(NULL, sizeof *footprint, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (footprint == MAP_FAILED)
    return false;
  unsigned unused;
  unsigned features;
  memset(footprint, 0, FLUSHING_PAGES * PARSPAN_PAGE_SIZE); /* only present pages are flushed */
  footprint->image = image;
  footprint->has_quick_flush =
      __get_cpuid_count(7, 0, &unused, &features, &unused, &unused) && features & bit_CLFLUSHOPT;
  return true;
}

void parspan_footprint_begin(void) {
  memset(footprint->recent, 0, sizeof footprint->recent);
  memset(footprint->stores, 0, sizeof footprint->stores);
  footprint->n_lines = footprint->n_written = footprint->n_carried = 0;
  footprint->carried_left = 0;
}

void parspan_footprint_describe(ParspanCapture *capture) {
  capture->lines = (uint32_t)footprint->n_lines;
  capture->carried = footprint->n_carried;
}

static void add_line(uintptr_t address, uintptr_t marks) {
  uintptr_t line = (uintptr_t)start_of(address) | marks;
  uintptr_t *recent = &footprint->recent[(line * UINT64_C(0x9e3779b97f4a7c15) >> 40) % N_RECENT];
  if (*recent == line)
    return;
  if (footprint->n_lines == MOST_LINES)
    parspan_agent_abandon(PARSPAN_FATE_HUNG);
  if (marks & WRITTEN)
    copy(footprint->contents[footprint->n_written++], start_of(line), PARSPAN_LINE_SIZE);
  footprint->lines[footprint->n_lines++] = *recent = line;
}

static void check_carrying(uintptr_t address, size_t size) {
  uint64_t left = footprint->image->left;
  for (const Store *store = footprint->stores; store < footprint->stores + N_STORES; store++) {
    if (store->left == left + 1 && address < store->end && store->start < address + size) {
      footprint->n_carried += footprint->carried_left != left;
      footprint->carried_left = left;
    }
  }
}

/* A load's cell gets the first value that it really loaded. */
static void add_access(uintptr_t address, uint64_t word) {
  size_t size = word & PARSPAN_NOTE_SIZE;
  size_t cell = (word >> PARSPAN_NOTE_CELL_SHIFT) % (2UL * PARSPAN_N_CELLS);
  uintptr_t marks =
      (word & PARSPAN_NOTE_STORE ? WRITTEN : 0) | (word & PARSPAN_NOTE_FIXED ? FIXED : 0);
  add_line(address, marks);
  add_line(address + size - 1, marks);
  if (cell < PARSPAN_N_CELLS)
    check_carrying(address, size);
  if (marks == WRITTEN)
    footprint->stores[footprint->n_stores++ % N_STORES] =
        (Store){.start = address, .end = address + size, .left = footprint->image->left};
  if (cell < PARSPAN_N_CELLS && !footprint->is_filled[cell]) {
    footprint->is_filled[cell] = true;
    copy(footprint->image->cells[cell], (const void *)address, size);
  }
}

static intptr_t read_index(uint64_t word, size_t lane) {
  const ParspanImageData *image = footprint->image;
  return word & PARSPAN_NOTE_WIDE ? image->indices.wide[lane] : image->indices.narrow[lane];
}

void parspan_agent_on_note(const ParspanRegisters *registers) {
  uint64_t word = registers->word;
  uintptr_t address = registers->general[PARSPAN_REGISTER_RDI] +
                      (word & PARSPAN_NOTE_THREAD ? (uintptr_t)parspan_arch_thread_pointer() : 0);
  size_t lanes = word >> PARSPAN_NOTE_LANES_SHIFT;
  if (!lanes)
    add_access(address, word);
  for (size_t i = 0; i < lanes; i++)
    add_access(address + (uintptr_t)read_index(word, i) * (word >> PARSPAN_NOTE_SCALE_SHIFT & 0xf),
               word);
}

/* A line may be listed twice, and only its first copy is from before the run. */
size_t parspan_footprint_end(void) {
  size_t written = footprint->n_written;
  for (size_t i = footprint->n_lines; i-- > 0;)
    if (footprint->lines[i] & WRITTEN)
      memcpy(start_of(footprint->lines[i]), footprint->contents[--written], PARSPAN_LINE_SIZE);
  for (size_t i = 0; i < footprint->n_lines; i++)
    if (footprint->lines[i] & WRITTEN)
      memcpy(footprint->contents[written++], start_of(footprint->lines[i]), PARSPAN_LINE_SIZE);
  return footprint->n_lines;
}

static void flush(const void *line) {
  if (footprint->has_quick_flush)
    __asm__ volatile("clflushopt (%0)" : : "r"(line) : "memory");
  else
    __asm__ volatile("clflush (%0)" : : "r"(line) : "memory");
}

/* The kernel empties the whole TLB when this many pages change their protection. */
static void forget_translations(void) {
  size_t size = FLUSHING_PAGES * PARSPAN_PAGE_SIZE;
  mprotect(footprint, size, PROT_READ);
  mprotect(footprint, size, PROT_READ | PROT_WRITE);
}

void parspan_footprint_reset(bool is_cold) {
  for (size_t i = 0, written = 0; i < footprint->n_lines; i++) {
    uintptr_t line = footprint->lines[i];
    if (line & WRITTEN)
      memcpy(start_of(line), footprint->contents[written++], PARSPAN_LINE_SIZE);
    else if (!is_cold)
      (void)*(volatile const char *)start_of(line);
  }
  for (size_t i = 0; is_cold && i < footprint->n_lines; i++)
    if (!(footprint->lines[i] & FIXED))
      flush(start_of(footprint->lines[i]));
  if (is_cold && footprint->n_lines >= MANY_LINES)
    forget_translations();
}
