/* Condition variables. A signal is a hand-over. A thread that finds what it needs never waits, so
 * whoever takes the mutex follows the signals so far, unless it is known to wait for others. */
#include "wrap/conditions.h"

#include "record/holds.h"
#include "wrap/next.h"
#include "wrap/objects.h"
#include "wrap/wrap.h"

#define ROLES 16U

/* What this thread has done with a condition variable or its mutex. */
typedef struct {
  const ParspanObject *object;
  uint64_t followed; /* the number up to which it follows the hand-overs */
  bool has_waited;
  bool has_signalled;
} Role;

static PARSPAN_THREAD_LOCAL struct {
  Role roles[ROLES];
  unsigned n_roles;
} own;

PARSPAN_THREAD_LOCAL ParspanLastMutex parspan_last_mutex;

static void forget_roles(void) {
  own = (__typeof__(own)){0};
  parspan_last_mutex = (ParspanLastMutex){0};
}

__attribute__((constructor)) static void follow_forks(void) {
  pthread_atfork(NULL, NULL, forget_roles);
}

/* It holds until the next call. */
static Role *role_at(const ParspanObject *object) {
  for (Role *role = own.roles; role < own.roles + ROLES; role++)
    if (role->object == object)
      return role;
  Role *role = &own.roles[own.n_roles++ % ROLES];
  *role = (Role){.object = object};
  return role;
}

static bool only_signals(const Role *role) {
  return role->has_signalled && !role->has_waited;
}

static ParspanObject *condition_of(const ParspanObject *mutex, size_t index) {
  ParspanObject *condition = mutex->conditions[index];
  return condition && condition->mutex == mutex ? condition : NULL;
}

static void pair(ParspanObject *condition, ParspanObject *mutex) {
  size_t place = 0;
  if (condition->mutex != mutex)
    condition->mutex = mutex;
  for (size_t i = 0; i < PARSPAN_CONDITIONS_OF_MUTEX; i++) {
    if (mutex->conditions[i] == condition)
      return;
    place = condition_of(mutex, i) ? place : i;
  }
  mutex->conditions[place] = condition;
}

static void give(ParspanThread *thread, ParspanObject *object) {
  uint64_t number = parspan_hand_over(thread, object);
  Role *role = role_at(object);
  role->followed += role->followed + 1 == number;
}

static void follow(ParspanThread *thread, const ParspanObject *object, ParspanTaking taking) {
  Role *role = role_at(object);
  uint64_t number = object->begun;
  if (number > role->followed)
    parspan_take_over(thread, object, number, taking);
  role->followed = number;
}

/* Workers that wait for jobs, and signal that one is done, do not follow each other. */
void parspan_conditions_follow(ParspanThread *thread, const ParspanObject *mutex) {
  for (size_t i = 0; i < PARSPAN_CONDITIONS_OF_MUTEX; i++) {
    const ParspanObject *condition = condition_of(mutex, i);
    if (condition && !only_signals(role_at(condition)))
      follow(thread, condition, PARSPAN_TAKEN_AT_ONCE);
    else if (condition && !role_at(mutex)->has_waited)
      follow(thread, condition, PARSPAN_TAKEN_PERHAPS);
  }
}

/* A producer may signal only after this, or only when a consumer sleeps. */
void parspan_conditions_give(ParspanThread *thread, const ParspanObject *mutex) {
  for (size_t i = 0; i < PARSPAN_CONDITIONS_OF_MUTEX; i++) {
    ParspanObject *condition = condition_of(mutex, i);
    if (condition && condition != parspan_last_mutex.signalled &&
        only_signals(role_at(condition))) {
      give(thread, condition);
      condition->ended++;
    }
  }
}

/* The last thread to reach a hand-made barrier, or to finish a batch, signals for the others too.
 * They gave to the mutex as they began to wait. */
static ParspanObject *begin_signal(ParspanThread *thread, const void *address, bool is_for_all) {
  ParspanObject *condition = parspan_object_claim(address);
  if (!condition->mutex && parspan_last_mutex.address) /* a guess, until somebody waits */
    pair(condition, parspan_object_claim(parspan_last_mutex.address));
  const ParspanObject *mutex = condition->mutex;
  if (mutex && role_at(mutex)->has_waited)
    follow(thread, mutex, PARSPAN_TAKEN_AT_ONCE);
  else if (mutex && is_for_all)
    follow(thread, mutex, PARSPAN_TAKEN_PERHAPS);
  give(thread, condition);
  role_at(condition)->has_signalled = true;
  parspan_last_mutex.signalled = condition;
  return condition;
}

#define WRAP_SIGNAL(name, is_for_all)                                                              \
  PARSPAN_WRAP(name, (pthread_cond_t * cond), cond) {                                              \
    ParspanThread *thread = parspan_thread_for(caller);                                            \
    ParspanObject *condition = thread ? begin_signal(thread, cond, is_for_all) : NULL;             \
    int result = PARSPAN_NEXT_VERSION(name, PARSPAN_ARCH_COND_VERSION)(cond);                      \
    if (condition)                                                                                 \
      condition->ended++;                                                                          \
    return result;                                                                                 \
  }

WRAP_SIGNAL(pthread_cond_signal, false)
WRAP_SIGNAL(pthread_cond_broadcast, true)

PARSPAN_EXPORT int pthread_cond_destroy(pthread_cond_t *cond) {
  ParspanObject *condition = parspan_object_find(cond);
  if (condition)
    condition->mutex = NULL;
  return PARSPAN_NEXT_VERSION(pthread_cond_destroy, PARSPAN_ARCH_COND_VERSION)(cond);
}

typedef struct {
  ParspanThread *thread;
  const void *caller;
  const void *mutex;
  ParspanObject *condition;
  uint64_t ended; /* signals that cannot be what wakes it */
} Wait;

static void begin_wait(Wait *wait, const void *cond) {
  ParspanObject *mutex = parspan_object_claim(wait->mutex);
  wait->condition = parspan_object_claim(cond);
  pair(wait->condition, mutex);
  role_at(wait->condition)->has_waited = true;
  role_at(mutex)->has_waited = true;
  parspan_hold_end(wait->thread, wait->mutex, wait->caller);
  parspan_conditions_leave(wait->thread, wait->mutex);
  give(wait->thread, mutex);
  wait->ended = wait->condition->ended;
  parspan_begin_wait(wait->thread, wait->caller);
}

static void end_wait(const Wait *wait) {
  uint64_t number = role_at(wait->condition)->followed = wait->condition->begun;
  parspan_end_wait(wait->thread, wait->condition, number, number > wait->ended);
  parspan_hold_log(wait->thread,
                   &(ParspanTaken){.caller = wait->caller,
                                   .lock = wait->mutex,
                                   .site = parspan_site_at(PARSPAN_SITE_MUTEX, wait->caller),
                                   .has_waited = true});
  parspan_conditions_enter(wait->thread, wait->mutex);
}

#define WRAP_WAIT(name, version, parameters, ...)                                                  \
  PARSPAN_WRAP(name, parameters, __VA_ARGS__) {                                                    \
    Wait wait = {.thread = parspan_thread_for(caller), .caller = caller, .mutex = mutex};          \
    if (wait.thread)                                                                               \
      begin_wait(&wait, cond);                                                                     \
    int result = PARSPAN_NEXT_VERSION(name, version)(__VA_ARGS__);                                 \
    if (wait.thread)                                                                               \
      end_wait(&wait);                                                                             \
    return result;                                                                                 \
  }

WRAP_WAIT(pthread_cond_wait, PARSPAN_ARCH_COND_VERSION,
          (pthread_cond_t * cond, pthread_mutex_t *mutex), cond, mutex)
WRAP_WAIT(pthread_cond_timedwait, PARSPAN_ARCH_COND_VERSION,
          (pthread_cond_t * cond, pthread_mutex_t *mutex, const struct timespec *until), cond,
          mutex, until)
WRAP_WAIT(pthread_cond_clockwait, NULL,
          (pthread_cond_t * cond, pthread_mutex_t *mutex, clockid_t clock,
           const struct timespec *until),
          cond, mutex, clock, until)
