/* libdw takes 150 KiB of stack to read one line table, and the demangler more as names grow. The
 * limit cannot be raised for them, since `ulimit -s` lowers the hard one too. */
#include "command/stack.h"

#include "command/cli.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

#define STACK_SIZE ((size_t)8 << 20)
#define GUARD_SIZE ((size_t)1 << 20) /* more than any one frame, so that none steps over it */

/* makecontext() passes only integers. */
static struct {
  int (*verb)(char **argv);
  char **argv;
} call;

static void make_call(void) {
  exit(call.verb(call.argv));
}

/* Threads get the limit as their size, unless they are told otherwise. */
static void widen_threads(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_SIZE);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

/* Returns only if it fails. */
static void switch_stack(void) {
  ucontext_t context;
  char *guard = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (guard == MAP_FAILED ||
      mprotect(guard + GUARD_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE) != 0 ||
      getcontext(&context) != 0)
    return;
  context.uc_stack = (stack_t){.ss_sp = guard + GUARD_SIZE, .ss_size = STACK_SIZE};
  context.uc_link = NULL;
  makecontext(&context, make_call, 0);
  setcontext(&context);
}

int parspan_stack_run(int (*verb)(char **argv), char **argv) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= STACK_SIZE)
    return verb(argv);
  call.verb = verb;
  call.argv = argv;
  widen_threads();
  switch_stack();
  parspan_say("cannot make a stack: %s. Raise the limit with `ulimit -v`.", g_strerror(errno));
  return EXIT_FAILURE;
}
