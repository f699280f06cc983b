#include "format/writer.h"

#include "format/arch.h"
#include "format/aside.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define LOCK_TRIES 1000
#define LOCK_PAUSE_NS 1000000
#define GROWTH_FACTOR 4U

static size_t whole_pages(size_t size) {
  size_t page = (size_t)getpagesize();
  return (size + page - 1) / page * page;
}

/* Writing the range first claims its disk space, so a full disk is an error here and no SIGBUS
 * later. It also keeps the file system's page faults out of the program's strands. */
static int write_zeros(int fd, uint64_t offset, size_t size) {
  static char zeros[PARSPAN_LARGEST_CHUNK]; /* at once, so that the kernel uses large pages */
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur)
    return EFBIG; /* the write would raise SIGXFSZ */
  while (size > 0) {
    ssize_t done = pwrite(fd, zeros, size < sizeof zeros ? size : sizeof zeros, (off_t)offset);
    if (done < 0 && errno != EINTR)
      return errno;
    if (done > 0) {
      offset += (uint64_t)done;
      size -= (size_t)done;
    }
  }
  return 0;
}

/* Btrfs would want new space each time that a saved page is written again, and raise SIGBUS if it
 * has none. Only an empty file can opt out. */
static void overwrite_in_place(int fd) {
  struct statfs system;
  int flags = 0;
  if (fstatfs(fd, &system) != 0 || system.f_type != BTRFS_SUPER_MAGIC ||
      ioctl(fd, FS_IOC_GETFLAGS, &flags) != 0)
    return;
  flags = (flags & ~(FS_COMPR_FL | FS_NOCOMP_FL)) | FS_NOCOW_FL;
  ioctl(fd, FS_IOC_SETFLAGS, &flags);
}

bool parspan_is_on_nfs(int fd) {
  struct statfs system;
  return fstatfs(fd, &system) == 0 && system.f_type == NFS_SUPER_MAGIC;
}

/* Never 0, so that a failure cannot pass for success. */
static int last_error(void) {
  int error = errno;
  return error ? error : EIO;
}

/* MPI's libraries hook libc's memory calls. A hook takes a lock, and the event that needs a new
 * chunk may be the taking of that very lock. So these go straight to the kernel. */
static void unmap(void *memory, size_t size) {
  syscall(SYS_munmap, memory, size);
}

static int map_range(int fd, uint64_t offset, size_t size, void **mapping) {
  void *memory = (void *)syscall(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE),
                                 (long)MAP_SHARED, (long)fd, offset);
  if (memory == MAP_FAILED)
    return last_error();
  syscall(SYS_madvise, memory, size, MADV_DONTFORK);
  syscall(SYS_madvise, memory, size, MADV_POPULATE_WRITE);
  *mapping = memory;
  return 0;
}

/* A reader holds a shared lock for a moment, to see whether there is a writer. One that is stopped
 * just then is not waited for, and the lock stays shared. */
static bool lock(int fd) {
  for (int tries = 0; flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; tries++) {
    if (flock(fd, LOCK_SH | LOCK_NB) != 0)
      return false;
    if (tries == LOCK_TRIES)
      break;
    nanosleep(&(struct timespec){.tv_nsec = LOCK_PAUSE_NS}, NULL);
  }
  return true;
}

/* The mapping keeps the open file, and so its lock, after the descriptor is closed. */
static int lock_and_map_header(ParspanWriter *writer, int fd) {
  writer->bound = (ParspanBound){0};
  writer->grown_size = 0;
  writer->is_growing = false;
  if (!lock(fd))
    return EWOULDBLOCK;
  return map_range(fd, 0, whole_pages(1), (void **)&writer->header);
}

static bool name_part(char path[PATH_MAX], const char *folder, pid_t pid, unsigned attempt,
                      const char *suffix) {
  return snprintf(path, PATH_MAX, "%s/%d-%u%s", folder, pid, attempt, suffix) < PATH_MAX;
}

bool parspan_writer_find_part(const char *folder, pid_t pid, const char *suffix,
                              char path[PATH_MAX]) {
  unsigned count = 0;
  while (name_part(path, folder, pid, count, suffix) && access(path, F_OK) == 0)
    count++;
  return count && name_part(path, folder, pid, count - 1, suffix);
}

/* A process that calls exec() keeps its ID, and IDs come round again. */
static int open_new_part(ParspanWriter *writer, const char *folder, const char *suffix) {
  for (unsigned attempt = 0;; attempt++) {
    if (!name_part(writer->path, folder, getpid(), attempt, suffix)) {
      errno = ENAMETOOLONG;
      return -1;
    }
    int fd = open(writer->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0 || errno != EEXIST)
      return fd;
  }
}

int parspan_writer_create(ParspanWriter *writer, const char *folder, const char *suffix) {
  int fd = open_new_part(writer, folder, suffix);
  if (fd < 0)
    return errno;
  overwrite_in_place(fd);
  int error = write_zeros(fd, 0, whole_pages(1));
  if (!error)
    error = lock_and_map_header(writer, fd);
  writer->grown_size = parspan_is_on_nfs(fd) ? whole_pages(1) : 0;
  close(fd);
  if (error) {
    unlink(writer->path);
    return error;
  }
  *writer->header = (ParspanPartHeader){.magic = PARSPAN_PART_MAGIC,
                                        .major = PARSPAN_FORMAT_MAJOR,
                                        .minor = PARSPAN_FORMAT_MINOR,
                                        .stop_errno = 0,
                                        .size = whole_pages(1)};
  parspan_exchange_of(writer->header)->is_padded = writer->grown_size > 0;
  return 0;
}

int parspan_writer_reopen(ParspanWriter *writer, const char *path) {
  if (snprintf(writer->path, sizeof writer->path, "%s", path) >= (int)sizeof writer->path)
    return ENAMETOOLONG;
  int fd = open(path, O_RDWR | O_CLOEXEC);
  if (fd < 0)
    return errno;
  int error = lock_and_map_header(writer, fd);
  close(fd);
  return error;
}

typedef struct {
  ParspanWriter *writer;
  ParspanRoom room;
  void *mapping;
} NewChunk;

static int map_chunk(void *data) {
  NewChunk *chunk = data;
  int fd = open(chunk->writer->path, O_RDWR | O_CLOEXEC);
  if (fd < 0)
    return last_error();
  int error = write_zeros(fd, chunk->room.offset, chunk->room.size);
  if (!error)
    error = map_range(fd, chunk->room.offset, chunk->room.size, &chunk->mapping);
  if (close(fd) != 0 && !error) { /* only then does NFS tell of a full disk or quota */
    error = last_error();
    unmap(chunk->mapping, chunk->room.size);
  }
  return error;
}

static int grow_to(ParspanWriter *writer, uint64_t size) {
  int fd = open(writer->path, O_WRONLY | O_CLOEXEC);
  if (fd < 0)
    return last_error();
  int error = write_zeros(fd, writer->grown_size, size - writer->grown_size);
  if (close(fd) != 0 && !error)
    error = last_error();
  if (!error)
    __atomic_store_n(&writer->grown_size, size, __ATOMIC_RELEASE);
  return error;
}

static int grow_past(ParspanWriter *writer, uint64_t end) {
  uint64_t size = MIN(GROWTH_FACTOR * end, end + PARSPAN_MAX_PADDING);
  uint64_t cap = writer->bound.max_size / 8 * 7 / whole_pages(1) * whole_pages(1);
  if (writer->bound.max_size)
    size = MAX(end, MIN(size, cap));
  while (__atomic_test_and_set(&writer->is_growing, __ATOMIC_ACQUIRE))
    nanosleep(&(struct timespec){.tv_nsec = LOCK_PAUSE_NS}, NULL);
  int error = writer->grown_size < end && grow_to(writer, size) ? grow_to(writer, end) : 0;
  __atomic_clear(&writer->is_growing, __ATOMIC_RELEASE);
  return error;
}

/* NFS writes all of a file's dirty pages to the server whenever a descriptor that could write is
 * closed, and each thread then faults on its chunk again. So the file is seldom opened: it grows
 * in long steps, and a chunk is cut from a longer copy of the header's mapping. */
static int map_chunk_on_nfs(void *data) {
  NewChunk *chunk = data;
  uint64_t end = chunk->room.offset + chunk->room.size;
  int error = end > __atomic_load_n(&chunk->writer->grown_size, __ATOMIC_ACQUIRE)
                  ? grow_past(chunk->writer, end)
                  : 0;
  if (error)
    return error;
  uint8_t *copy = (void *)syscall(SYS_mremap, chunk->writer->header, 0L, end, (long)MREMAP_MAYMOVE);
  if (copy == MAP_FAILED)
    return map_chunk(data);
  unmap(copy, chunk->room.offset);
  chunk->mapping = copy + chunk->room.offset;
  syscall(SYS_madvise, chunk->mapping, chunk->room.size, MADV_POPULATE_WRITE);
  memset(chunk->mapping, 0, chunk->room.size); /* it may have held another chunk */
  return 0;
}

int parspan_writer_add_chunk(ParspanWriter *writer, size_t size, const ParspanChunkHeader *fields,
                             ParspanChunkHeader **chunk) {
  ParspanRoom room = {.size = whole_pages(size)};
  if (!writer->bound.max_size || fields->stream == PARSPAN_STREAM_FACTS)
    room.offset = __atomic_fetch_add(&writer->header->size, room.size, __ATOMIC_RELAXED);
  else if (!parspan_exchange_take(writer->header, writer->bound, &room))
    return PARSPAN_STOP_AT_LIMIT;
  NewChunk added = {.writer = writer, .room = room};
  bool is_on_nfs = __atomic_load_n(&writer->grown_size, __ATOMIC_RELAXED);
  int error = parspan_aside(is_on_nfs ? map_chunk_on_nfs : map_chunk, &added);
  if (error)
    return error;

  *chunk = added.mapping;
  ParspanChunkHeader header = *fields;
  header.size = (uint32_t)room.size;
  parspan_arch_anchor(&header.anchor_ticks, &header.anchor_ns);
  **chunk = header;
  __atomic_store_n(&(*chunk)->magic, PARSPAN_CHUNK_MAGIC, __ATOMIC_RELEASE);
  return 0;
}

int parspan_writer_add_fact(ParspanWriter *writer, ParspanChunkHeader **chunk, uint8_t tag,
                            const ParspanField *fields, size_t count) {
  size_t needed = sizeof **chunk + parspan_record_room(fields, count);
  if (!*chunk || (*chunk)->length + needed > (*chunk)->size) {
    parspan_chunk_close(*chunk);
    *chunk = NULL;
    ParspanChunkHeader header = {.stream = PARSPAN_STREAM_FACTS};
    int error = parspan_writer_add_chunk(writer, needed, &header, chunk);
    if (error)
      return error;
  }
  uint8_t *records = parspan_chunk_records(*chunk);
  uint8_t *end = parspan_record_put(records + (*chunk)->length, tag, fields, count);
  __atomic_store_n(&(*chunk)->length, (uint32_t)(end - records), __ATOMIC_RELEASE);
  return 0;
}

int parspan_writer_add_facts(ParspanWriter *writer, const uint8_t *records, uint32_t length,
                             const ParspanChunkHeader *clocks) {
  ParspanChunkHeader *chunk;
  int error =
      parspan_writer_add_chunk(writer, sizeof *chunk + length,
                               &(ParspanChunkHeader){.stream = PARSPAN_STREAM_FACTS}, &chunk);
  if (error)
    return error;
  if (clocks) {
    size_t first = offsetof(ParspanChunkHeader, anchor_ticks);
    memcpy((char *)chunk + first, (const char *)clocks + first, sizeof *chunk - first);
  }
  memcpy(parspan_chunk_records(chunk), records, length);
  __atomic_store_n(&chunk->length, length, __ATOMIC_RELEASE);
  parspan_chunk_close(chunk);
  return 0;
}

int parspan_writer_seal_at(const ParspanWriter *writer, uint64_t offset, uint64_t checksum) {
  int fd = open(writer->path, O_WRONLY | O_CLOEXEC);
  if (fd < 0)
    return errno;
  int error = pwrite(fd, &checksum, sizeof checksum, (off_t)offset) < 0 ? errno : 0;
  close(fd);
  return error;
}

void parspan_writer_set_bound(ParspanWriter *writer, ParspanBound bound) {
  writer->bound = bound;
  if (bound.keeper)
    parspan_exchange_of(writer->header)->keeper = parspan_hash(bound.keeper, strlen(bound.keeper));
}

/* A part that was reopened may be empty, and its header must not be touched then. */
static void cut_padding(const ParspanWriter *writer) {
  struct stat status;
  ParspanExchange *exchange = parspan_exchange_of(writer->header);
  if (stat(writer->path, &status) != 0 || status.st_size < PARSPAN_BLOCK_SIZE ||
      !exchange->is_padded)
    return;
  if ((uint64_t)status.st_size <= writer->header->size ||
      truncate(writer->path, (off_t)writer->header->size) == 0)
    exchange->is_padded = 0;
}

void parspan_writer_close(ParspanWriter *writer) {
  cut_padding(writer);
  unmap(writer->header, whole_pages(1));
  writer->header = NULL;
}

uint64_t parspan_hash(const void *bytes, size_t length) {
  return XXH3_64bits(bytes, length);
}

uint64_t parspan_chunk_checksum(const ParspanChunkHeader *chunk) {
  size_t skipped = sizeof chunk->checksum;
  return parspan_hash((const uint8_t *)chunk + skipped, sizeof *chunk - skipped + chunk->length) |
         1;
}

void parspan_chunk_close(ParspanChunkHeader *chunk) {
  if (!chunk)
    return;
  __atomic_store_n(&chunk->checksum, parspan_chunk_checksum(chunk), __ATOMIC_RELEASE);
  unmap(chunk, chunk->size);
}
