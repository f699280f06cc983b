/* A little of everything that comes from another library in older versions of glibc. Its work is
 * 200 ms: four tasks and two threads of 30 ms, and 20 ms under a lock. */
#include "burn.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static sem_t started;
static int finished;

static void *helper(void *unused) {
  sem_post(&started);
  burn(30);
  pthread_mutex_lock(&mutex); // @lock
  burn(10);
  finished++;
  pthread_cond_signal(&changed);
  pthread_mutex_unlock(&mutex);
  return NULL;
}

static void run_threads(void) {
  pthread_t threads[2];
  sem_init(&started, 0, 0);
  for (int i = 0; i < 2; i++) {
    pthread_create(&threads[i], NULL, helper, NULL);
    sem_wait(&started);
  }
  pthread_mutex_lock(&mutex);
  while (finished < 2)
    pthread_cond_wait(&changed, &mutex);
  pthread_mutex_unlock(&mutex);
  for (int i = 0; i < 2; i++)
    pthread_join(threads[i], NULL);
}

int main(void) {
  const char *pending = dlerror();
  if (pending) {
    fprintf(stderr, "%s\n", pending);
    return 1;
  }
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 4; i++) {
#pragma omp task // @task
    burn(30);
  }
  run_threads();
}
