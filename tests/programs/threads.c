/* Threads of the program's own that hand work to each other. It uses no runtime. */
#include "burn.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define MOST_THREADS 32

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphores[2];
static int turn;

/* Each thread gets its number. */
static void run_threads(intptr_t count, void *(*routine)(void *), void (*meanwhile)(void)) {
  pthread_t threads[MOST_THREADS];
  for (intptr_t i = 0; i < count; i++)
    pthread_create(&threads[i], NULL, routine, (void *)i); // @create
  if (meanwhile)
    meanwhile();
  for (intptr_t i = 0; i < count; i++)
    pthread_join(threads[i], NULL);
}

static int idle_posts; /* in each turn, only to fill the profile */

static void *take_turns(void *me) {
  for (int round = 0; round < 5; round++) {
    pthread_mutex_lock(&mutex);
    while (turn != (intptr_t)me)
      pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
    burn(10);
    for (int i = 0; i < idle_posts; i++) {
      sem_post(&semaphores[!!me]);
      sem_trywait(&semaphores[!!me]);
    }
    pthread_mutex_lock(&mutex);
    turn = !me;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&mutex);
  }
  return NULL;
}

static void condition(void) {
  run_threads(2, take_turns, NULL);
}

static void many_posts(void) {
  sem_init(&semaphores[0], 0, 0);
  sem_init(&semaphores[1], 0, 0);
  idle_posts = 20000;
  condition();
}

static mtx_t c11_mutex;
static cnd_t c11_changed;

static void *take_c11_turns(void *me) {
  for (int round = 0; round < 5; round++) {
    mtx_lock(&c11_mutex);
    while (turn != (intptr_t)me)
      cnd_wait(&c11_changed, &c11_mutex);
    mtx_unlock(&c11_mutex);
    burn(10);
    mtx_lock(&c11_mutex);
    turn = !me;
    mtx_unlock(&c11_mutex);
    cnd_broadcast(&c11_changed);
  }
  return NULL;
}

static void c11(void) {
  mtx_init(&c11_mutex, mtx_plain);
  cnd_init(&c11_changed);
  run_threads(2, take_c11_turns, NULL);
  cnd_destroy(&c11_changed);
}

static void *pass_semaphores(void *me) {
  for (int round = 0; round < 5; round++) {
    sem_wait(&semaphores[!!me]);
    burn(10);
    sem_post(&semaphores[!me]);
  }
  return NULL;
}

static void semaphore(void) {
  sem_init(&semaphores[0], 0, 1);
  sem_init(&semaphores[1], 0, 0);
  run_threads(2, pass_semaphores, NULL);
}

/* In each round, another thread is the slow one. */
static void *meet_at_barrier(void *me) {
  for (int round = 0; round < 3; round++) {
    burn(round == (intptr_t)me ? 30 : 10);
    pthread_barrier_wait(&barrier);
  }
  return NULL;
}

static void posix_barrier(void) {
  pthread_barrier_init(&barrier, NULL, 3);
  run_threads(3, meet_at_barrier, NULL);
}

static int arrived;

static void *meet_by_hand(void *me) {
  for (int round = 0; round < 3; round++) {
    burn(round == (intptr_t)me ? 30 : 10);
    pthread_mutex_lock(&mutex);
    if (++arrived == 3 * (round + 1))
      pthread_cond_broadcast(&changed);
    while (arrived < 3 * (round + 1)) // NOLINT(bugprone-infinite-loop): other threads count
      pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
  }
  return NULL;
}

static void hand_made_barrier(void) {
  run_threads(3, meet_by_hand, NULL);
}

static struct {
  int queued;
  bool is_closed;
  double making_ms;
} jobs;

static bool take_job(void) {
  pthread_mutex_lock(&mutex);
  while (!jobs.queued && !jobs.is_closed)
    pthread_cond_wait(&changed, &mutex);
  bool has_job = jobs.queued > 0;
  jobs.queued -= has_job;
  pthread_mutex_unlock(&mutex);
  return has_job;
}

static void *serve(void *me) {
  while (take_job())
    burn(4);
  return NULL;
}

static void make_jobs(void) {
  for (int i = 0; i < 50; i++) {
    burn(jobs.making_ms);
    pthread_mutex_lock(&mutex);
    jobs.queued++;
    jobs.is_closed = i == 49;
    pthread_mutex_unlock(&mutex);
    pthread_cond_signal(&changed);
  }
  pthread_cond_broadcast(&changed);
}

static void small_pool(void) {
  run_threads(2, serve, make_jobs);
}

static void starved_pool(void) {
  jobs.making_ms = 2;
  run_threads(MOST_THREADS, serve, make_jobs);
}

static void *only_work(void *me) {
  burn(50);
  return NULL;
}

static void fork_join(void) {
  run_threads(4, only_work, NULL);
}

static int ends[2];

static void *read_pipe(void *unused) {
  return (void *)read(ends[0], &(char){0}, 1);
}

static void pipe_watcher(void) {
  pthread_t watcher;
  if (pipe(ends))
    return;
  pthread_create(&watcher, NULL, read_pipe, NULL);
  small_pool();
  close(ends[1]);
  pthread_join(watcher, NULL);
}

static void *await_signal(void *set) {
  sigwait(set, &(int){0});
  return NULL;
}

static void signal_watcher(void) {
  pthread_t watcher;
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &set, NULL);
  pthread_create(&watcher, NULL, await_signal, &set);
  small_pool();
  pthread_kill(watcher, SIGUSR1);
  pthread_join(watcher, NULL);
}

/* The cases from here on print what their calls return. */

static struct timespec soon(void) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_sec += (until.tv_nsec + 20000000) / 1000000000;
  until.tv_nsec = (until.tv_nsec + 20000000) % 1000000000;
  return until;
}

static void *time_out(void *me) {
  struct timespec until = soon();
  pthread_mutex_lock(&mutex);
  errno = EDOM;
  int error = pthread_cond_timedwait(&changed, &mutex, &until);
  printf("%d %d\n", error, errno);
  pthread_mutex_unlock(&mutex);
  error = sem_timedwait(&semaphores[0], &until);
  printf("%d %d\n", error, errno);
  error = sem_trywait(&semaphores[0]);
  printf("%d %d\n", error, errno);
  burn(20);
  return NULL;
}

static void time_outs(void) {
  sem_init(&semaphores[0], 0, 0);
  run_threads(1, time_out, NULL);
}

static void unlock(void *unused) {
  printf("unlocked: %d\n", pthread_mutex_unlock(&mutex));
}

static void *wait_for_ever(void *on_semaphore) {
  while (on_semaphore)
    sem_wait(&semaphores[0]);
  pthread_mutex_lock(&mutex);
  pthread_cleanup_push(unlock, NULL);
  while (!turn)
    pthread_cond_wait(&changed, &mutex);
  pthread_cleanup_pop(0);
  return NULL;
}

static void cancellation(void) {
  sem_init(&semaphores[0], 0, 0);
  for (intptr_t i = 0; i < 2; i++) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, wait_for_ever, (void *)i);
    burn(10);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("cancelled: %d\n", result == PTHREAD_CANCELED);
  }
}

static void post(int signal) {
  sem_post(&semaphores[0]);
}

/* The signals land in the waits, and in the recording of the other calls. */
static void *count_posts(void *me) {
  for (int posts = 0; posts < 200; posts += sem_wait(&semaphores[0]) == 0) {
    for (int i = 0; i < 500; i++) {
      sem_post(&semaphores[1]);
      sem_trywait(&semaphores[1]);
    }
  }
  return NULL;
}

static void signal_handler(void) {
  sem_init(&semaphores[0], 0, 0);
  sem_init(&semaphores[1], 0, 0);
  run_threads(1, only_work, NULL);
  signal(SIGALRM, post);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  count_posts(NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
  puts("posted");
}

static struct {
  pthread_barrier_t barrier;
  sem_t semaphore;
} * shared;

static void *meet_other_process(void *me) {
  for (int round = 0; round < 3; round++) {
    pthread_barrier_wait(&shared->barrier);
    (turn ? sem_post : sem_wait)(&shared->semaphore);
    burn(5);
  }
  return NULL;
}

static void processes(void) {
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_barrierattr_t attributes;
  pthread_barrierattr_init(&attributes);
  pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&shared->barrier, &attributes, 2);
  sem_init(&shared->semaphore, 1, 0);
  semaphore();
  turn = fork() == 0;
  run_threads(1, meet_other_process, NULL);
  if (turn)
    return;
  int status;
  wait(&status);
  printf("child: %d\n", status);
}

#ifdef __x86_64__
/* Before glibc 2.3.2, a condition variable was one pointer. */
int old_signal(void *cond), old_broadcast(void *cond), old_destroy(void *cond);
int old_timedwait(void *cond, pthread_mutex_t *mutex, const struct timespec *until);
__asm__(".symver old_signal, pthread_cond_signal@GLIBC_2.2.5\n"
        ".symver old_broadcast, pthread_cond_broadcast@GLIBC_2.2.5\n"
        ".symver old_destroy, pthread_cond_destroy@GLIBC_2.2.5\n"
        ".symver old_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");

static void old_versions(void) {
  run_threads(1, only_work, NULL);
  uint64_t words[8] = {0, 1, 2, 3, 4, 5, 6, 7};
  struct timespec until = soon();
  pthread_mutex_lock(&mutex);
  printf("%d\n", old_timedwait(words, &mutex, &until));
  pthread_mutex_unlock(&mutex);
  printf("%d %d\n", old_signal(words), old_broadcast(words));
  printf("%d\n", old_destroy(words));
  for (int i = 1; i < 8; i++)
    printf("%d\n", (int)words[i]);
}
#else
static void old_versions(void) {
  time_outs();
}
#endif

MAIN(CASE(condition), CASE(many_posts), CASE(c11), CASE(semaphore), CASE(posix_barrier),
     CASE(hand_made_barrier), CASE(small_pool), CASE(starved_pool), CASE(fork_join),
     CASE(pipe_watcher), CASE(signal_watcher), CASE(time_outs), CASE(cancellation),
     CASE(signal_handler), CASE(processes), CASE(old_versions))
