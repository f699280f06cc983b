#include "launcher/follow/prealloc.h"

#include "format/writer.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* The recorder may have lengthened the file since the last piece, and may have left holes. */
static void announce(ParspanExchange *exchange, uint64_t end) {
  ParspanPrealloc prealloc = {(uint32_t)((end - PARSPAN_LARGEST_CHUNK) / PARSPAN_BLOCK_SIZE),
                              (uint32_t)(end / PARSPAN_BLOCK_SIZE)};
  if (prealloc.first == exchange->prealloc.end)
    prealloc.first = exchange->prealloc.first;
  __atomic_store(&exchange->prealloc, &prealloc, __ATOMIC_RELEASE);
}

static void append_zeros(int fd, ParspanExchange *exchange, uint64_t size) {
  static char zeros[PARSPAN_LARGEST_CHUNK];
  __atomic_store_n(&exchange->has_prealloc, 1, __ATOMIC_SEQ_CST);
  for (uint64_t end = (uint64_t)lseek(fd, 0, SEEK_END);
       end <= size && size - end >= sizeof zeros;) {
    if (write(fd, zeros, sizeof zeros) != sizeof zeros)
      return;
    end = (uint64_t)lseek(fd, 0, SEEK_CUR);
    if (end % PARSPAN_BLOCK_SIZE)
      return;
    announce(exchange, end);
  }
}

void parspan_prealloc_fill(const char *path, uint64_t size) {
  struct rlimit limit;
  getrlimit(RLIMIT_FSIZE, &limit);
  size = MIN(size, MIN(limit.rlim_cur, (uint64_t)UINT32_MAX * PARSPAN_BLOCK_SIZE));
  int fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
  if (fd < 0)
    return;
  ParspanPartHeader *header =
      mmap(NULL, PARSPAN_BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (header != MAP_FAILED) {
    uint64_t most = __atomic_load_n(&header->size, __ATOMIC_RELAXED) + PARSPAN_MAX_PREALLOC;
    append_zeros(fd, parspan_exchange_of(header), MIN(size, most));
    munmap(header, PARSPAN_BLOCK_SIZE);
  }
  close(fd);
}

/* A part whose recorder stopped may be short of what it handed out, or empty, and must stay so. */
void parspan_prealloc_drop(const char *path, ParspanPartHeader *header) {
  ParspanExchange *exchange = parspan_exchange_of(header);
  GStatBuf file;
  if (g_stat(path, &file) != 0 || file.st_size < PARSPAN_BLOCK_SIZE || !exchange->has_prealloc)
    return;
  exchange->prealloc = (ParspanPrealloc){0};
  if (truncate(path, (off_t)parspan_exchange_used_size(header, (size_t)file.st_size)) == 0)
    exchange->has_prealloc = 0;
}
