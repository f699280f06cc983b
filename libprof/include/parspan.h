/* Names a stretch of a program for parspan. C and C++; there is nothing to link.
 *
 *   PARSPAN_BEGIN("load");  ...  PARSPAN_END("load");
 *   { PARSPAN_SCOPE("solve");  ...  }
 *
 * A region follows its task from thread to thread, nests, and includes the tasks that are spawned
 * inside it. It must end in the task that began it. A name is any C string, and need not outlive
 * the call. Unprofiled, an annotation costs one predictable branch. With PARSPAN_DISABLE defined,
 * or off Linux, it is nothing.
 *
 * SPDX-License-Identifier: MIT */
#ifndef PARSPAN_H
#define PARSPAN_H

#if defined(PARSPAN_DISABLE) || !defined(__linux__) || !defined(__GNUC__)

#define PARSPAN_BEGIN(name) ((void)sizeof(name))
#define PARSPAN_END(name) ((void)sizeof(name))
#define PARSPAN_SCOPE(name) ((void)sizeof(name))

#else

#include <errno.h>
#include <stddef.h>
#include <string.h>

#ifdef __cplusplus
#define PARSPAN_NULL_ nullptr
extern "C" {
#else
#define PARSPAN_NULL_ NULL
#endif

/* Weak, so that an older C library needs no -ldl. */
void *parspan_dlopen_(const char *, int) __asm__("dlopen") __attribute__((weak));
void *parspan_dlsym_(void *, const char *) __asm__("dlsym") __attribute__((weak));
char *parspan_dlerror_(void) __asm__("dlerror") __attribute__((weak));
char *parspan_getenv_(const char *) __asm__("secure_getenv");

typedef void ParspanHook_(int begins, const char *name, size_t length);
static ParspanHook_ parspan_find_hook_;
static ParspanHook_ *parspan_hook_ = parspan_find_hook_;

#ifdef __cplusplus
}
#endif

/* The runtime loads the tools of OMP_TOOL_LIBRARIES only at its own first use. */
static __inline__ void *parspan_load_tool_(void) {
  const char *list = parspan_getenv_("OMP_TOOL_LIBRARIES");
  const char *name = list ? strstr(list, "libparspan-ompt.so") : list;
  const char *start = name;
  char path[4096] = {0};
  size_t i;
  if (!name || !parspan_dlopen_)
    return PARSPAN_NULL_;
  while (start > list && start[-1] != ':')
    start--;
  for (i = 0; i + 1 < sizeof path && start[i] && start[i] != ':'; i++)
    path[i] = start[i];
  return parspan_dlopen_(path, 1 /* RTLD_LAZY */);
}

static void parspan_find_hook_(int begins, const char *name, size_t length) {
  ParspanHook_ *hook = PARSPAN_NULL_;
  if (parspan_dlsym_ && parspan_dlerror_) {
    int error = errno;
    /* Without a tool the handle is null, which stands for all that is loaded. */
    void *found = parspan_dlsym_(parspan_load_tool_(), "parspan_annotate_1");
    memcpy(&hook, &found, sizeof found);
    parspan_dlerror_();
    errno = error;
  }
  __atomic_store_n(&parspan_hook_, hook, __ATOMIC_RELEASE);
  if (hook)
    hook(begins, name, length);
}

static __inline__ __attribute__((unused)) const char *parspan_annotate_(int begins,
                                                                        const char *name) {
  ParspanHook_ *hook = __atomic_load_n(&parspan_hook_, __ATOMIC_ACQUIRE);
  if (__builtin_expect(hook != PARSPAN_NULL_, 0))
    hook(begins, name, ~0UL);
  return name;
}

static __inline__ __attribute__((unused)) void parspan_end_scope_(const char *const *name) {
  parspan_annotate_(0, *name);
}

#define PARSPAN_BEGIN(name) ((void)parspan_annotate_(1, name))
#define PARSPAN_END(name) ((void)parspan_annotate_(0, name))

#define PARSPAN_JOIN_(prefix, number) prefix##number
#define PARSPAN_GUARD_(number) PARSPAN_JOIN_(parspan_scope_, number)
/* Ends with the block, also by return or an exception. The name must last until then. */
#define PARSPAN_SCOPE(name)                                                                        \
  const char *const PARSPAN_GUARD_(__COUNTER__)                                                    \
      __attribute__((cleanup(parspan_end_scope_), unused)) = parspan_annotate_(1, name)

#endif
#endif
