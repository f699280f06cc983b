/* What a mutex's wrappers tell the condition variables that go with it. */
#pragma once

#include "record/recorder.h"

/* After the LOCK event. */
void parspan_conditions_enter(ParspanThread *thread, const void *mutex);
/* After the UNLOCK event, while the mutex is still held. */
void parspan_conditions_leave(ParspanThread *thread, const void *mutex);
