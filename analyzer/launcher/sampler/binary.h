/* A file of code that is mapped in a sampled process, and how to leave each of its frames. */
#pragma once

#include "code/module.h"
#include "code/team-code.h"
#include "profile/samples.h"

/* A value in the caller's frame: a register or the frame's address, plus an offset, perhaps read
 * from memory. */
enum {
  PARSPAN_BASE_FRAME = PARSPAN_N_REGISTERS,
  PARSPAN_BASE_UNKNOWN,
};

typedef struct {
  uint8_t base;
  bool is_loaded;
  int32_t offset;
} ParspanRule;

typedef struct ParspanBinary ParspanBinary;

/* One address that was sampled or called from. */
typedef struct {
  ParspanBinary *binary;
  uint64_t offset; /* as in the ELF file's own addresses */
  /* The stack pointer's rule gives the frame's address. */
  ParspanRule rules[PARSPAN_N_SAVED_REGISTERS];
  bool is_outermost;  /* nothing calls it */
  bool is_signal;     /* its caller was interrupted, and made no call */
  bool was_leaf;      /* of a sample */
  bool was_innermost; /* of the program's own in a sample, and so has been looked at for spinning */
  bool spins;
  int8_t calls_body;  /* 1 or -1, once it has been asked */
  int16_t previous;   /* how far back its previous instruction is, if `was_leaf`; 0: not known */
  uint64_t last_walk; /* the unwinder's mark */
  uint32_t number;    /* in the samples file, from 1; 0 until it is there */
} ParspanFrame;

struct ParspanBinary {
  ParspanRecordedModule module; /* no path for code that is in no file; no build ID until read */
  ParspanModuleRole role;
  bool is_recorder;
  bool only_computes; /* it is a maths library */
  uint32_t number;    /* as for a frame */

  uint64_t inode;
  struct Elf *elf;
  void *image; /* the bytes behind `elf`, if they are not a file's */
  struct Dwarf_CFI_s *cfi;
  GArray *segments;   /* GElf_Phdr */
  GHashTable *frames; /* by offset in the file */
  ParspanModuleText *text;
  ParspanTeamCode *code;
};

/* The file is read at the first frame, if it still has this inode and time. */
ParspanBinary *parspan_binary_new(const char *path, uint64_t inode, uint64_t modified_s);
void parspan_binary_free(ParspanBinary *binary);
/* NULL for code that is not the program's, or that is not understood. */
ParspanTeamCode *parspan_binary_code(ParspanBinary *binary);
/* The same for the C library and the like too. */
ParspanTeamCode *parspan_binary_any_code(ParspanBinary *binary);
/* Where the byte at this offset in the file is, in the ELF file's own addresses. */
uint64_t parspan_binary_address(const ParspanBinary *binary, uint64_t file_offset);
bool parspan_binary_has_address(const ParspanBinary *binary, uint64_t address);
/* The binary owns the frame. */
ParspanFrame *parspan_binary_frame(ParspanBinary *binary, uint64_t file_offset);
/* Whether a runtime's frame calls the program's task or body there. If that has ended in a tail
 * call, what the frame seems to call is the C library. */
bool parspan_frame_calls_body(ParspanFrame *frame);
