/* Starts and stops the recording of a process. */
#include "record/process.h"

#include "format/aside.h"
#include "format/folder.h"
#include "format/job.h"
#include "format/missed.h"
#include "format/names.h"
#include "format/roster.h"
#include "format/secrets.h"
#include "record/ending.h"
#include "record/machine.h"
#include "record/message.h"
#include "record/sampler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Long enough to give the rate of ticks to a part in a thousand. */
#define CALIBRATION_NS 50000
#define OTHER_PATH "Set " PARSPAN_ENV_OUTPUT " to another path."

ParspanProcess parspan_process;
ParspanCountables parspan_process_events;

static ParspanSpinLock start_lock;
static bool preloaded;
static bool is_launched;
static char folder[PATH_MAX];
static char shown_folder[PATH_MAX];
static char run_id[PARSPAN_RUN_ID_SIZE];
static char command[PARSPAN_TEXT_MAX];
static size_t command_length;
static char samples_name[NAME_MAX + 1];
static bool has_ring;
static ParspanClock asked_clock;
static bool clock_is_known = true;
static uint64_t launcher_deadline_ns;
static uint64_t duration_ns;
static bool duration_is_valid = true;
static bool events_are_known = true;
static uint64_t max_size = PARSPAN_MOST_MAX_SIZE;
static bool max_size_is_valid = true;
static char keeper[PATH_MAX];
static ParspanMissedKey launchers_key; /* all zero if there is none */
static char part_suffix[NAME_MAX];
static ParspanJobPlace place;
static uint64_t birth_real_ns;

/* When this library was loaded, or this process forked. */
static struct {
  uint64_t ticks;
  uint64_t ns;
  uint64_t cpu_ns;
  uint64_t process_cpu_ns;
  uint64_t loading_ns;    /* of `cpu_ns`, for our own libraries */
  uint64_t setting_up_ns; /* after it */
} arrival;

static void note_arrival(void) {
  parspan_arch_anchor(&arrival.ticks, &arrival.ns);
  arrival.cpu_ns = parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID);
  arrival.process_cpu_ns = parspan_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  arrival.loading_ns = arrival.setting_up_ns = 0;
}

/* A forked child has none of the parent's mappings. It gets a part of its own if it goes on to
 * start a parallel region or a thread. */
static void forget_parent(void) {
  parspan_process = (ParspanProcess){0};
  start_lock = (ParspanSpinLock){0};
  parspan_aside_forget();
  parspan_threads_forget();
  parspan_helpers_forget();
  parspan_sites_forget();
  parspan_regions_forget();
  parspan_facts_forget();
  note_arrival();
  parspan_sampler_follow_fork();
}

/* A process that was sent to another profile has no launcher there. */
static const char *launchers_file(const char *variable) {
  const char *path = getenv(variable);
  size_t length = strlen(folder);
  return path && strncmp(path, folder, length) == 0 && path[length] == '/' ? path : "";
}

static void read_launchers_files(void) {
  snprintf(samples_name, sizeof samples_name, "%s", basename(launchers_file(PARSPAN_ENV_SAMPLES)));
  snprintf(keeper, sizeof keeper, "%s", launchers_file(PARSPAN_ENV_KEEPER));
  has_ring = getenv(PARSPAN_ENV_RING) != NULL;
  parspan_roster_part_suffix(keeper, part_suffix);
  const char *key = getenv(PARSPAN_ENV_MISSED);
  if (*keeper && key && strlen(key) == sizeof launchers_key)
    memcpy(&launchers_key, key, sizeof launchers_key);
}

static void read_max_size(void) {
  const char *size = getenv(PARSPAN_ENV_MAX_SIZE);
  max_size_is_valid = !size || !*size || parspan_size_parse(size, &max_size);
}

static void read_duration(void) {
  const char *deadline = getenv(PARSPAN_ENV_DEADLINE);
  const char *duration = getenv(PARSPAN_ENV_DURATION);
  if (deadline)
    launcher_deadline_ns = strtoull(deadline, NULL, 10);
  else if (duration && *duration)
    duration_is_valid = parspan_duration_parse(duration, &duration_ns);
}

static void read_events(void) {
  const char *list = getenv(PARSPAN_ENV_COUNTERS);
  list = list ? list : getenv(PARSPAN_ENV_EVENTS);
  events_are_known = !list || parspan_countables_parse(&parspan_process_events, list);
}

/* More is read than is kept, since only what follows a URL's credentials shows them to be such. */
static void read_command(void) {
  static char words[4 * sizeof command];
  size_t length = parspan_small_file_read("/proc/self/cmdline", words, sizeof words);
  command_length = parspan_secrets_mask(words, length, command, sizeof command);
}

/* Read at once, since the program may change its directory, environment or arguments. */
static void read_settings(void) {
  const char *output = getenv(PARSPAN_ENV_OUTPUT);
  const char *clock = getenv(PARSPAN_ENV_CLOCK);
  const char *id = getenv(PARSPAN_ENV_RUN_ID);
  output = output && *output ? output : PARSPAN_DEFAULT_PROFILE;
  size_t length = 0;
  if (*output != '/' && getcwd(folder, sizeof folder - 1)) {
    length = strlen(folder);
    folder[length++] = '/';
  }
  snprintf(folder + length, sizeof folder - length, "%s", output);
  for (length = strlen(folder); length > 1 && folder[length - 1] == '/'; length--)
    folder[length - 1] = '\0';
  parspan_message_clean(memcpy(shown_folder, folder, length + 1));
  read_launchers_files();
  read_max_size();
  read_duration();
  read_events();
  place = parspan_job_find_place();
  read_command();
  if (clock && *clock)
    clock_is_known = parspan_clock_parse(clock, &asked_clock);
  is_launched = id && *id;
  if (is_launched)
    snprintf(run_id, sizeof run_id, "%s", id);
  else
    parspan_run_id_generate(run_id);
}

/* The recording starts with the first parallel work, and the serial code before it has cycles too.
 */
static void count_early_cycles(void) {
  if ((asked_clock != PARSPAN_CLOCK_AUTO && asked_clock != PARSPAN_CLOCK_CYCLES) ||
      gettid() != getpid() || !parspan_modules_have_runtime() ||
      parspan_counter_open(&parspan_process.early_counter, true))
    return;
  parspan_process.early_cpu_ns = parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID);
  parspan_counter_advance(&parspan_process.early_counter, parspan_arch_rdpmc, &(uint64_t){0});
}

double parspan_process_take_early_ghz(void) {
  uint64_t cycles;
  if (gettid() != getpid())
    return 0;
  bool counted =
      parspan_counter_advance(&parspan_process.early_counter, parspan_arch_rdpmc, &cycles);
  uint64_t ns = parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID) - parspan_process.early_cpu_ns;
  parspan_counter_close(&parspan_process.early_counter);
  return counted && ns ? (double)cycles / (double)ns : 0;
}

/* Another library's constructor may use OpenMP before ours has run. */
__attribute__((constructor)) static void arrive(void) {
  if (arrival.ns)
    return;
  PARSPAN_VISIT();
  note_arrival();
  parspan_aside_enable();
  read_settings();
  parspan_message_init();
  parspan_threads_init();
  parspan_helpers_init();
  pthread_atfork(NULL, NULL, forget_parent);
  at_quick_exit(parspan_ending_now);
  parspan_sampler_start();
  count_early_cycles();
  if (gettid() == getpid())
    arrival.setting_up_ns = parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID) - arrival.cpu_ns;
}

void parspan_process_mark_preloaded(void) {
  preloaded = true;
  arrival.loading_ns = parspan_modules_own_share_ns(arrival.cpu_ns);
}

bool parspan_process_is_preloaded(void) {
  return preloaded;
}

bool parspan_process_find_part(pid_t pid, char path[PATH_MAX]) {
  return parspan_writer_find_part(folder, pid, part_suffix, path);
}

static void calibrate(void) {
  uint64_t ticks = 0;
  uint64_t ns = 0;
  do
    parspan_arch_anchor(&ticks, &ns);
  while (ns - arrival.ns < CALIBRATION_NS);
  uint64_t real_ns = parspan_clock_ns(CLOCK_REALTIME);
  parspan_process.ticks_per_ns = (double)(ticks - arrival.ticks) / (double)(ns - arrival.ns);

  /* The CPU clocks run on through exec(), and the program before it may have its own part. */
  parspan_process.follows_exec =
      preloaded && parspan_process_find_part(getpid(), (char[PATH_MAX]){0});
  parspan_process.earlier_threads_ns = preloaded ? arrival.process_cpu_ns - arrival.cpu_ns : 0;
  if (preloaded)
    parspan_process.foreign_cpu_ns =
        (parspan_process.follows_exec ? arrival.cpu_ns : arrival.loading_ns) +
        arrival.setting_up_ns;
  uint64_t age_ns = ns - arrival.ns + arrival.cpu_ns - parspan_process.foreign_cpu_ns;
  uint64_t kernel_age_ns = preloaded ? 0 : parspan_process_age_ns();
  age_ns = kernel_age_ns > age_ns ? kernel_age_ns : age_ns;
  parspan_process.birth_ticks = ticks - (uint64_t)((double)age_ns * parspan_process.ticks_per_ns);
  birth_real_ns = real_ns - age_ns;
  parspan_process.deadline_ns = duration_ns ? ns - age_ns + duration_ns : launcher_deadline_ns;
}

void parspan_process_find_birth(void) {
  parspan_spin_lock(&start_lock);
  arrive();
  if (!parspan_process.birth_ticks)
    calibrate();
  parspan_spin_unlock(&start_lock);
}

static bool is_past_deadline(void) {
  return parspan_process.deadline_ns &&
         parspan_clock_ns(CLOCK_MONOTONIC_RAW) >= parspan_process.deadline_ns;
}

void parspan_process_tell_launcher(int error) {
  if (*launchers_key.name && !is_past_deadline())
    parspan_missed_send(&launchers_key, error);
}

static bool refuse(int error, const char *cause, const char *remedy) {
  if (is_launched && !(parspan_folder_is_profile(folder) &&
                       parspan_missed_mark(folder, part_suffix, getpid(), error)))
    parspan_process_tell_launcher(error);
  parspan_message_print("parspan: not recording to %s: %s. %s\n", shown_folder, cause, remedy);
  return false;
}

static bool refuse_for_error(int error) {
  bool is_paths_fault = error != EMFILE && !(error == EACCES && is_launched);
  return refuse(error, strerror(error), is_paths_fault ? OTHER_PATH : parspan_missed_remedy(error));
}

/* Without the launcher, a process that starts while another records is part of its run. */
static int claim_and_create(void *data) {
  ParspanClaimStatus *status = data;
  ParspanClaim claim;
  *status = parspan_folder_claim(folder, run_id, &claim);
  if (*status > PARSPAN_CLAIM_BUSY)
    return errno;
  int error = parspan_writer_create(&parspan_process.writer, folder, part_suffix);
  if (*status == PARSPAN_CLAIM_NEW)
    parspan_folder_settle(folder, &claim, !error);
  return error;
}

static bool open_part(void) {
  if (!clock_is_known)
    return refuse(EINVAL, PARSPAN_ENV_CLOCK " names no clock",
                  "Set it to auto, cycles, cpu or wall.");
  if (!duration_is_valid)
    return refuse(EINVAL, PARSPAN_ENV_DURATION " is not a time",
                  "Set it to a positive number of seconds.");
  if (!max_size_is_valid)
    return refuse(EINVAL, PARSPAN_ENV_MAX_SIZE " is not a size", "Set it to one from 1M to 3G.");
  if (!events_are_known)
    return refuse(EINVAL, PARSPAN_ENV_EVENTS " names something other than a software event",
                  "Use `parspan record`, or only page-faults, minor-faults, major-faults, "
                  "context-switches and cpu-migrations.");
  if (is_past_deadline()) /* the launcher says so once for all its processes */
    return !launcher_deadline_ns &&
           refuse(EINVAL,
                  PARSPAN_ENV_DURATION " ran out before the program used OpenMP, oneTBB or threads",
                  "Set it higher.");
  ParspanClaimStatus status;
  int error = parspan_aside(claim_and_create, &status);
  if (status == PARSPAN_CLAIM_NEW) /* the launcher's folder is out of sight, as from a sandbox */
    parspan_process_tell_launcher(ENOENT);
  if (status > PARSPAN_CLAIM_BUSY && status != PARSPAN_CLAIM_FAILED)
    return eaccess(folder, R_OK) != 0 && errno == EACCES
               ? refuse_for_error(EACCES)
               : refuse(EEXIST, parspan_claim_explain(status, error), OTHER_PATH);
  return !error || refuse_for_error(error);
}

static void choose_clock(void) {
  parspan_process.clock = asked_clock;
  if (asked_clock != PARSPAN_CLOCK_AUTO && asked_clock != PARSPAN_CLOCK_CYCLES)
    return;
  ParspanCounterAssessment check = parspan_counter_assess();
  const char *why_not = check.unusable;
  if (!why_not && asked_clock == PARSPAN_CLOCK_AUTO)
    why_not = check.inferior;
  parspan_process.clock = why_not ? PARSPAN_CLOCK_CPU : PARSPAN_CLOCK_CYCLES;
  parspan_process.kernel_cycles = check.with_kernel;
  if (why_not)
    parspan_notice(PARSPAN_NOTICE_NO_COUNTER, asked_clock, why_not);
  else if (!check.with_kernel)
    parspan_notice(PARSPAN_NOTICE_USER_CYCLES, 0, NULL);
}

static void describe_process(void) {
  ParspanMachine machine = parspan_machine_read("");
  parspan_process.throttled_before_ns = machine.throttled_ns;
  parspan_fact(PARSPAN_RECORD_PROCESS,
               PARSPAN_FIELDS(PARSPAN_NUMBER(getpid()), PARSPAN_NUMBER(parspan_process.clock),
                              PARSPAN_NUMBER(parspan_process.birth_ticks),
                              PARSPAN_NUMBER(preloaded), PARSPAN_NUMBER(machine.hardware_threads),
                              PARSPAN_NUMBER(machine.threads_per_core),
                              PARSPAN_NUMBER(machine.allowed_cpus),
                              PARSPAN_NUMBER(machine.quota_millicpus),
                              parspan_field_bytes(command, command_length)));
  if (parspan_process.deadline_ns)
    parspan_fact(PARSPAN_RECORD_DEADLINE,
                 PARSPAN_FIELDS(PARSPAN_NUMBER(parspan_process.deadline_ns)));
  if (*samples_name)
    parspan_fact(PARSPAN_RECORD_SAMPLED, PARSPAN_FIELDS(parspan_field_text(samples_name)));
}

static void describe_job(void) {
  struct utsname system = {0};
  uname(&system);
  ParspanRank rank = place.rank.size ? place.rank : (ParspanRank){0};
  parspan_fact(PARSPAN_RECORD_JOB,
               PARSPAN_FIELDS(PARSPAN_NUMBER(rank.rank), PARSPAN_NUMBER(rank.size),
                              parspan_field_text(system.nodename), PARSPAN_NUMBER(birth_real_ns),
                              PARSPAN_NUMBER(rank.size ? place.on_host : 0)));
}

void parspan_process_set_rank(uint32_t rank, uint32_t size) {
  if ((size == place.rank.size && rank == place.rank.rank) || (size < 2 && place.rank.size < 2) ||
      size > PARSPAN_MAX_RANKS)
    return;
  place.rank = size > 1 ? (ParspanRank){rank, size} : (ParspanRank){0};
  describe_job();
}

static void describe_events(void) {
  for (size_t i = 0; i < parspan_process_events.count; i++) {
    const ParspanCountable *event = &parspan_process_events.at[i];
    parspan_fact(PARSPAN_RECORD_COUNTED,
                 PARSPAN_FIELDS(PARSPAN_NUMBER(event->role), parspan_field_text(event->name)));
  }
}

bool parspan_process_start(void) {
  parspan_spin_lock(&start_lock);
  if (parspan_process.state == PARSPAN_PROCESS_FRESH) {
    parspan_process.pid = getpid();
    parspan_process.state = open_part() ? PARSPAN_PROCESS_RECORDING : PARSPAN_PROCESS_STOPPED;
    if (parspan_process_is_recording()) {
      parspan_writer_set_bound(&parspan_process.writer,
                               (ParspanBound){max_size, *keeper ? keeper : NULL});
      parspan_process.is_sampled_by_perf = *samples_name && !has_ring;
      choose_clock();
      describe_process();
      describe_job();
      describe_events();
    }
  }
  parspan_spin_unlock(&start_lock);
  return !parspan_process_check_deadline() && parspan_process_is_recording();
}

static bool stop(void) {
  return __atomic_exchange_n(&parspan_process.state, PARSPAN_PROCESS_STOPPED, __ATOMIC_ACQ_REL) ==
         PARSPAN_PROCESS_RECORDING;
}

void parspan_process_close(void) {
  stop();
  parspan_facts_close();
}

void parspan_process_fail(int error) {
  if (!stop())
    return;
  parspan_process.writer.header->stop_errno = (uint32_t)error;
  parspan_message_print(
      "parspan: recording to %s stopped: %s. The program runs on; the profile is incomplete.\n",
      shown_folder, parspan_stop_explain(error));
}

bool parspan_process_check_deadline(void) {
  if (parspan_process_is_recording() && is_past_deadline() &&
      !__atomic_exchange_n(&parspan_process.has_expired, true, __ATOMIC_ACQ_REL)) {
    PARSPAN_VISIT();
    parspan_facts_close(); /* a new chunk's anchor gives the rate of ticks over the whole time */
    parspan_fact(PARSPAN_RECORD_NOTICE,
                 PARSPAN_FIELDS(PARSPAN_NUMBER(PARSPAN_NOTICE_EXPIRED), PARSPAN_NUMBER(0),
                                parspan_field_text(NULL)));
    parspan_process_close();
  }
  return __atomic_load_n(&parspan_process.has_expired, __ATOMIC_ACQUIRE);
}
