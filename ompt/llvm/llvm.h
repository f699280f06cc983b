/* The entry points that clang and Intel's compilers call. */
#pragma once

#include "ompt/loops.h"

/* libomp's schedule numbers. No-merge adds 128; the top bits are modifiers. */
enum {
  PARSPAN_LLVM_STATIC_CHUNKED = 33,
  PARSPAN_LLVM_STATIC = 34,
  PARSPAN_LLVM_DYNAMIC = 35,
  PARSPAN_LLVM_RUNTIME = 37,
  PARSPAN_LLVM_STATIC_STEAL = 44,
  PARSPAN_LLVM_RUNTIME_SIMD = 47,
  PARSPAN_LLVM_KIND_BITS = 31,
  PARSPAN_LLVM_FIRST = 32,
};

typedef struct {
  int32_t reserved[4];
  const char *source;
} ParspanIdent;

/* A call to an entry point. libomp makes such calls itself to serve gcc's entry points. */
typedef struct {
  ParspanRuntime *runtime;
  ParspanPlace place;
  bool by_program;
} ParspanLlvmCall;

/* The location record lies in the calling module, even where a tail call hides the caller. */
static inline ParspanLlvmCall parspan_llvm_call(const ParspanIdent *ident, const void *caller) {
  ParspanRuntime *runtime = parspan_runtime_for(&parspan_llvm_abi, ident ? ident : caller);
  return (ParspanLlvmCall){.runtime = runtime,
                           .place = {.call = caller, .location = ident ? ident->source : NULL},
                           .by_program = ident && !parspan_module_holds(&runtime->module, ident)};
}

#define PARSPAN_LLVM_CALL(ident) parspan_llvm_call(ident, PARSPAN_CALLER())
