/* Which code each sampled process has at which addresses. */
#pragma once

#include "code/emulator/emulator.h"
#include "launcher/sampler/binary.h"

typedef struct ParspanSpaces ParspanSpaces;
typedef struct ParspanSpace ParspanSpace;

typedef struct {
  uint64_t start;
  uint64_t end;
  uint64_t file_offset;
  uint64_t inode;
} ParspanMapping;

ParspanSpaces *parspan_spaces_new(void);
void parspan_spaces_free(ParspanSpaces *spaces);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanSpaces, parspan_spaces_free)

/* A process that is new here has no mappings. */
ParspanSpace *parspan_spaces_get(ParspanSpaces *spaces, uint32_t pid);
void parspan_spaces_forget(ParspanSpaces *spaces, uint32_t pid);
void parspan_spaces_fork(ParspanSpaces *spaces, uint32_t parent, uint32_t child);

/* A mapping takes the place of whatever it overlaps. */
void parspan_space_map(ParspanSpace *space, ParspanMapping mapping, const char *path);
/* Adds the code in lines of /proc/PID/maps. */
void parspan_space_parse(ParspanSpace *space, const char *maps);
/* The same from the process itself, unless that was done too lately to be worth its cost. */
void parspan_space_refresh(ParspanSpace *space);
/* NULL if no code is mapped there. */
ParspanFrame *parspan_space_find(ParspanSpace *space, uint64_t address);
/* The same for what may be any number, without asking the process. */
ParspanFrame *parspan_space_find_known(ParspanSpace *space, uint64_t address);
/* The frame that stands for all code that is in no file. */
ParspanFrame *parspan_space_unknown(const ParspanSpace *space);
/* The sampled binary whose variables include `*address`, or NULL. Makes that an address in it. */
ParspanBinary *parspan_space_find_data(const ParspanSpace *space, uint64_t *address);
/* It holds until the space's code changes. NULL on a processor whose code is not understood. */
ParspanEmulator *parspan_space_emulator(ParspanSpace *space);
