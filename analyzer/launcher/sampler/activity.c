/* The runtime's frames cut a stack into bodies. Each is read from the outside in, since a function
 * may get its share of the work through its arguments. */
#include "launcher/sampler/activity.h"

#include "format/arch.h"

#include <string.h>
#include <sys/uio.h>

/* The words of the recorder's frame among which its mark lies. */
#define MARKED_WORDS 6
/* About ten milliseconds. */
#define FRESH_TICKS 6000000U

typedef struct {
  ParspanSpace *space;
  const ParspanSnapshot *snapshot;
  const ParspanWalk *walk;
} Sample;

/* What the frames so far have shown. */
typedef struct {
  uint32_t arguments;
  bool is_alike;
  bool is_looping;
  bool asks_team; /* the last one's function */
  ParspanTeamWork work;
} Descent;

static ParspanBinary *binary_at(const Sample *sample, size_t index) {
  return sample->walk->at[index].frame->binary;
}

static bool is_runtime(const Sample *sample, size_t index) {
  return binary_at(sample, index)->role == PARSPAN_ROLE_RUNTIME;
}

/* A frame with large arrays has its loop's bounds beyond the copy, and a leaf may have them below
 * it. Just after a sample they are most likely still in place. */
static bool read_beyond(const void *data, uint64_t address, uint64_t *word) {
  const ParspanSnapshot *snapshot = data;
  return parspan_arch_ticks() - snapshot->ticks < FRESH_TICKS &&
         process_vm_readv((pid_t)snapshot->pid, &(struct iovec){word, sizeof *word}, 1,
                          &(struct iovec){(void *)address, sizeof *word}, 1, 0) == sizeof *word;
}

static ParspanFrameValues values_at(const Sample *sample, size_t index) {
  return (ParspanFrameValues){.registers = &sample->walk->at[index].registers,
                              .stack = sample->snapshot->stack,
                              .stack_address =
                                  sample->snapshot->registers.values[PARSPAN_REGISTER_SP],
                              .stack_size = sample->snapshot->stack_size,
                              .read_beyond = read_beyond,
                              .data = sample->snapshot};
}

/* What may be the start of the region's body that a runtime's frame called, or NULL. */
static const ParspanFrame *find_body(const Sample *sample, size_t index) {
  ParspanFrameValues frame = values_at(sample, index);
  if (!binary_at(sample, index)->is_recorder)
    return parspan_space_find_known(sample->space,
                                    frame.registers->values[PARSPAN_REGISTER_OF_BODY]);
  uint64_t depth = frame.registers->values[PARSPAN_REGISTER_SP] - frame.stack_address;
  uint64_t words[2];
  for (int i = 0;
       i < MARKED_WORDS && depth < frame.stack_size && frame.stack_size - depth >= sizeof words;
       i++, depth += sizeof *words) {
    memcpy(words, frame.stack + depth, sizeof words);
    if (words[0] == PARSPAN_BODY_MARK)
      return parspan_space_find_known(sample->space, words[1]);
  }
  return NULL;
}

/* Gives NULL for the C library and the like, which divide nothing. */
static const ParspanCodeSpot *descend(Descent *descent, ParspanBinary *binary, uint64_t offset,
                                      bool is_caller) {
  ParspanTeamCode *code = parspan_binary_code(binary);
  const ParspanCodeSpot *spot =
      code ? parspan_team_code_look(code, offset, descent->arguments, is_caller) : NULL;
  descent->arguments = spot ? spot->arguments : 0;
  descent->is_alike &= spot ? spot->is_alike : binary->role == PARSPAN_ROLE_LANGUAGE;
  descent->is_looping |= spot && spot->is_looping;
  descent->asks_team = spot && spot->asks_team;
  if (spot && spot->found.kind)
    descent->work = (ParspanTeamWork){.found = spot->found, .binary = binary};
  return spot;
}

/* Returns whether the body leads to the first frame. */
static bool enter_body(Descent *descent, const ParspanFrame *body, const ParspanFrame *first) {
  ParspanTeamCode *code = parspan_binary_code(body->binary);
  uint64_t jump = code ? parspan_team_code_find_tail_call(
                             code, body->offset, first->binary == body->binary ? first->offset : 0)
                       : 0;
  if (jump && jump != body->offset)
    descend(descent, body->binary, jump, true);
  return jump;
}

static bool uses_openmp(ParspanBinary *binary) {
  return parspan_binary_code(binary) && parspan_module_text_uses_openmp(binary->text);
}

/* For the frames from `first` up to `end`. Above them is the runtime, or else the copy has ended.
 * The recorder also calls tasks and threads, but marks only the bodies of regions. */
static ParspanTeamWork read_body(const Sample *sample, size_t first, size_t end) {
  bool is_called = end < sample->walk->count;
  bool is_recorders = is_called && binary_at(sample, end)->is_recorder;
  const ParspanFrame *body = is_called ? find_body(sample, end) : NULL;
  if (!body && (is_recorders || !uses_openmp(binary_at(sample, end - 1))))
    return (ParspanTeamWork){0};
  Descent descent = {.is_alike = true};
  if (!body || !enter_body(&descent, body, sample->walk->at[end - 1].frame))
    descent.is_alike = false;
  for (size_t i = end; i-- > first && !descent.work.found.kind;) {
    const ParspanCodeSpot *spot =
        descend(&descent, binary_at(sample, i), sample->walk->at[i].frame->offset, i > 0);
    ParspanFrameValues frame = values_at(sample, i);
    if (spot)
      descent.work.activity = parspan_code_spot_read(spot, &frame);
  }
  if (descent.asks_team && !descent.is_looping)
    descent.work.activity.doing = PARSPAN_DOING_GLUE;
  else if (descent.is_alike)
    descent.work.activity.doing = PARSPAN_DOING_REPEATED;
  return descent.work;
}

/* The C library's frames below the runtime's are the runtime's own calls, unless a body ended in a
 * tail call to it. */
static bool is_runtimes_call(const Sample *sample, size_t first, size_t end) {
  for (size_t i = first; i < end; i++)
    if (binary_at(sample, i)->role != PARSPAN_ROLE_LANGUAGE)
      return false;
  return end < sample->walk->count &&
         (first == end || !binary_at(sample, end)->is_recorder || !find_body(sample, end));
}

ParspanReading parspan_activity_read(ParspanSpace *space, const ParspanSnapshot *snapshot,
                                     const ParspanWalk *walk) {
  Sample sample = {.space = space, .snapshot = snapshot, .walk = walk};
  ParspanReading reading = {0};
  for (size_t first = 0, end = 0; end < walk->count; first = ++end) {
    while (end < walk->count && !is_runtime(&sample, end))
      end++;
    if (end == walk->count && walk->is_whole) /* serial code */
      break;
    ParspanTeamWork work = is_runtimes_call(&sample, first, end)
                               ? (ParspanTeamWork){.activity.doing = PARSPAN_DOING_GLUE}
                               : read_body(&sample, first, end);
    if (first == 0)
      reading.inner = work;
    else if (work.found.kind)
      reading.outer = work;
  }
  /* A page fault says nothing of what that iteration costs in another run of the loop. */
  if (snapshot->mode == PARSPAN_MODE_FAULT)
    reading.inner.activity.left = reading.outer.activity.left = 0;
  return reading;
}
