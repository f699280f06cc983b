/* One record for each class of task, with the virtual table that brings its tasks to us. */
#include "state.h"

#include <string.h>

#define CLASS_BITS 13
#define CLASS_SLOTS (1U << CLASS_BITS)

static struct {
  ParspanSpinLock lock;
  size_t count;
  ParspanTaskClass slots[CLASS_SLOTS];
} classes;

bool parspan_task_is_hooked(const TbbTask *task) {
  return (uintptr_t)task->methods - (uintptr_t)classes.slots < sizeof classes.slots;
}

bool parspan_object_is_named(const void *object, const char *word) {
  const TbbTableHead *head = tbb_table_head(*(const void *const *)object);
  /* Only the class's own name counts, and not those of its template arguments. */
  const char *found = head->type ? strstr(head->type->name, word) : NULL;
  return found && !memchr(head->type->name, 'I', (size_t)(found - head->type->name));
}

static ParspanTaskClass *find(const TbbTaskMethods *methods) {
  size_t index = ((uintptr_t)methods * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - CLASS_BITS);
  for (;; index = (index + 1) % CLASS_SLOTS) {
    const TbbTaskMethods *real = __atomic_load_n(&classes.slots[index].real, __ATOMIC_ACQUIRE);
    if (!real || parspan_class_is_for(&classes.slots[index], methods))
      return &classes.slots[index];
  }
}

/* The tasks of try_put_and_wait() are laid out otherwise. */
static ParspanDuty duty_of(const TbbType *type) {
  if (parspan_type_find(type, "trackable_messages_graph_task", NULL))
    return PARSPAN_DUTY_OTHER;
  if (parspan_type_is(type, "apply_body_task_bypass") ||
      parspan_type_is(type, "input_node_task_bypass"))
    return PARSPAN_DUTY_BODY;
  if (parspan_type_is(type, "forward_task_bypass"))
    return PARSPAN_DUTY_FORWARD;
  if (parspan_type_is(type, "priority_task_selector"))
    return PARSPAN_DUTY_SELECT;
  return parspan_type_find(type, "graph_task", NULL) ? PARSPAN_DUTY_OTHER : PARSPAN_DUTY_NONE;
}

static ParspanTaskClass *add(const TbbTask *task) {
  parspan_spin_lock(&classes.lock);
  ParspanTaskClass *class = find(task->methods);
  if (!class->real && classes.count < CLASS_SLOTS / 2) {
    classes.count++;
    class->head = *tbb_table_head(task->methods);
    class->methods = *task->methods;
    class->methods.execute = parspan_task_execute;
    class->methods.cancel = parspan_task_cancel;
    class->is_scan = parspan_object_is_named(task, "start_scan") ||
                     parspan_object_is_named(task, "sum_node") ||
                     parspan_object_is_named(task, "final_sum");
    class->care = class->is_scan ? PARSPAN_CARE_SCAN : PARSPAN_CARE_NONE;
    class->duty = duty_of(class->head.type);
    class->may_be_ordered = parspan_type_find(class->head.type, "dynamic_state_task", NULL);
    if (class->head.type)
      class->range = parspan_range_layout_of(class->head.type->name);
    __atomic_store_n(&class->real, task->methods, __ATOMIC_RELEASE);
  }
  class = class->real ? class : NULL;
  parspan_spin_unlock(&classes.lock);
  return class;
}

ParspanTaskClass *parspan_class_of(const TbbTask *task) {
  ParspanTaskClass *class = find(task->methods);
  return parspan_class_is_for(class, task->methods) ? class : add(task);
}
