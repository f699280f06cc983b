/* Each POSIX wrapper is a function that takes its caller, and an exported one that supplies it. */
#pragma once

#include <pthread.h>

#define PARSPAN_UNPACK(...) __VA_ARGS__

/* Defines `name`, and starts the definition of parspan_`name`, which has `caller` as well. */
#define PARSPAN_WRAP(name, parameters, ...)                                                        \
  int parspan_##name(const void *caller, PARSPAN_UNPACK parameters);                               \
  PARSPAN_EXPORT int name parameters {                                                             \
    return parspan_##name(PARSPAN_CALLER(), __VA_ARGS__);                                          \
  }                                                                                                \
  int parspan_##name(const void *caller, PARSPAN_UNPACK parameters)

/* std::thread and std::future call from inside the C++ library, where all would share one site. */
uint32_t parspan_program_site(ParspanSiteKind kind, const void *caller);

int parspan_pthread_create(const void *caller, pthread_t *created, const pthread_attr_t *attributes,
                           void *(*routine)(void *), void *argument);
int parspan_pthread_mutex_lock(const void *caller, pthread_mutex_t *lock);
int parspan_pthread_mutex_trylock(const void *caller, pthread_mutex_t *lock);
int parspan_pthread_mutex_timedlock(const void *caller, pthread_mutex_t *lock,
                                    const struct timespec *until);
int parspan_pthread_cond_signal(const void *caller, pthread_cond_t *cond);
int parspan_pthread_cond_broadcast(const void *caller, pthread_cond_t *cond);
int parspan_pthread_cond_wait(const void *caller, pthread_cond_t *cond, pthread_mutex_t *mutex);
int parspan_pthread_cond_timedwait(const void *caller, pthread_cond_t *cond, pthread_mutex_t *mutex,
                                   const struct timespec *until);
