/* What a process does beside OpenMP: its streams, signals, children and ways to end. */
#include "burn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;

__attribute__((constructor)) static void keep_arguments(int argc, char **argv) {
  arguments = argv + (argc < 2 ? argc : 2);
}

/* Work is four times `ms`, and span is `ms`. */
__attribute__((noinline)) static void four_tasks(double ms) {
#pragma omp parallel // @region
#pragma omp single
  for (int i = 0; i < 4; i++) {
#pragma omp task // @task
    burn(ms);
  }
}

static void many_tasks(void) {
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 300000; i++) {
#pragma omp task
    __asm__ volatile("");
  }
}

static void brief(void) {
  four_tasks(2);
}

static void tasks(void) {
  four_tasks(30);
}

static void locked(void) {
#pragma omp parallel
#pragma omp critical
  burn(5);
}

static void streams(void) {
  brief();
  for (int c; (c = getchar()) != EOF;)
    putchar(c);
  fputs("to stderr\n", stderr);
}

static void print_arguments(void) {
  brief();
  for (char **word = arguments; *word; word++) {
    for (const char *c = *word; *c; c++)
      printf("%02x", (unsigned char)*c);
    putchar('\n');
  }
}

/* The runtime's own start may change errno, so that is over first. */
static void keeps_errno(void) {
  int changed = 0;
  brief();
#pragma omp parallel num_threads(1)
  for (int i = 0; i < 300000; i++) {
    errno = EDOM;
#pragma omp task shared(changed)
    changed += errno != EDOM;
    changed += errno != EDOM;
  }
  printf("%d\n", changed);
}

static void status(void) {
  brief();
  exit((int)strtol(arguments[0], NULL, 10));
}

static void raises(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  tasks();
  raise((int)strtol(arguments[0], NULL, 10));
}

static void announce(void) {
  puts("ready");
  fflush(stdout);
}

static void awaits_input(void) {
  brief();
  announce();
  getchar();
}

static void exit_with_signal(int number) {
  _exit(number);
}

static void handles(void) {
  signal((int)strtol(arguments[0], NULL, 10), exit_with_signal);
  awaits_input();
}

static void print_inherited(void) {
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  for (int number = 1; number < 32; number++) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    if (action.sa_handler == SIG_IGN || sigismember(&blocked, number))
      printf("signal %d %s\n", number, action.sa_handler == SIG_IGN ? "ignored" : "blocked");
  }
  brief();
  for (int fd = 0; fd < 256; fd++)
    if (fcntl(fd, F_GETFD) >= 0)
      printf("descriptor %d\n", fd);
}

static void exits_in_region(void) {
  tasks();
#pragma omp parallel
#pragma omp single
  exit(7);
}

static void fork_and_run(void (*in_child)(void)) {
  tasks();
  if (fork() == 0) {
    if (in_child)
      in_child();
    exit(0);
  }
  int result = -1;
  wait(&result);
  printf("child %d\n", result);
}

static void shorter_tasks(void) {
  four_tasks(15);
}

static void forks(void) {
  fork_and_run(shorter_tasks);
}

static void forks_idle_child(void) {
  fork_and_run(NULL);
}

static void execs(void) {
  brief();
  execv(arguments[0], arguments);
  exit(EXIT_FAILURE);
}

static void changes_directory(void) {
  if (chdir("/") != 0)
    exit(EXIT_FAILURE);
  many_tasks();
}

/* The file takes the lowest descriptor, which the recorder must not write to. */
static void closes_descriptors(void) {
  brief();
  for (int fd = 0; fd < 1024; fd++)
    close(fd);
  int fd = open(arguments[0], O_WRONLY | O_CREAT, 0666);
  many_tasks();
  exit(write(fd, "mine", 4) != 4);
}

static void limits_file_size(void) {
  brief();
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20});
  many_tasks();
  puts("finished");
}

static void serial(void) {
  puts("finished");
}

MAIN(CASE(brief), CASE(tasks), CASE(many_tasks), CASE(locked), CASE(streams), CASE(print_arguments),
     CASE(keeps_errno), CASE(status), CASE(raises), CASE(awaits_input), CASE(handles),
     CASE(print_inherited), CASE(exits_in_region), CASE(forks), CASE(forks_idle_child), CASE(execs),
     CASE(changes_directory), CASE(closes_descriptors), CASE(limits_file_size), CASE(serial))
