/* The decision tree, and what each of its leaves tells the user. */
#include "verbs/loops/loops.h"

#define SATURATED 0.7 /* a stream that alone takes this much of the time is a limit */
#define RELIEVED 0.75 /* a removal that leaves at most this much has removed one */
#define EASED 0.85
#define CHAINED 0.5
#define FAULTING (1.0 / 3)
#define CLEAR_LEAD 0.15
#define OPAQUE 0.8 /* when the kept instructions take this much, no variant can tell anything */
#define UNFAITHFUL 2.0
#define UNRELATED 4.0
#define DEAREST_FORWARD_NS 5 /* from a store to a load of the same place */
#define DEAREST_GATHER_NS 10 /* that finds its lines and their pages at hand */
#define DEAREST_MISPREDICTION_NS 20
#define FEW_TRIPS 16
#define SHORT_ENTRY_NS 50
#define FEW_SAMPLES 20

#define NO_VARIANT PARSPAN_VARIANT_REFERENCE

static const struct {
  const char *name;
  ParspanLoopVerdict verdict;
  ParspanVariant ideal; /* the loop as it would be without this limit */
  const char *finding;
  const char *advice;
} limits[PARSPAN_N_LIMITS] = {
    [PARSPAN_LIMIT_CHASING] =
        {"pointer-chasing", PARSPAN_LOOP_MEMORY, PARSPAN_VARIANT_CACHED,
         "It chases pointers: each load's address comes from the load before",
         "Keep the nodes in an array in the order of the walk, or walk several chains at once."},
    [PARSPAN_LIMIT_FAULTS] =
        {"page-faults", PARSPAN_LOOP_MEMORY, NO_VARIANT,
         "It is the first to touch its pages, and waits for the kernel to supply them",
         "Keep memory and use it again, touch it first from all threads, or ask for huge pages."},
    [PARSPAN_LIMIT_MISSES] = {"cache-misses", PARSPAN_LOOP_MEMORY, PARSPAN_VARIANT_CACHED,
                              "It waits for data from beyond the first-level cache",
                              "Use the data again while it is cached, by blocking or fusing loops, "
                              "or store it in fewer bytes."},
    [PARSPAN_LIMIT_ACCESSES] = {"loads-and-stores", PARSPAN_LOOP_MEMORY, PARSPAN_VARIANT_ARITHMETIC,
                                "The number of its loads and stores holds it back",
                                "Keep values in registers, by fusing or unrolling loops or with "
                                "`restrict`."},
    [PARSPAN_LIMIT_GATHERS] =
        {"gathers", PARSPAN_LOOP_MEMORY, PARSPAN_VARIANT_CACHED,
         "Its gathers or scatters hold it back, though its data are cached",
         "Store the data in the order of their use, or try the loop without vectors."},
    [PARSPAN_LIMIT_CALLS] = {"calls", PARSPAN_LOOP_COMPUTE, PARSPAN_VARIANT_NO_CALLS,
                             "Its time goes to the functions that it calls",
                             "Call them less often, or let the compiler inline or vectorise them. "
                             "For libm's, gcc does that with -O3 -ffast-math."},
    [PARSPAN_LIMIT_SUBNORMALS] =
        {"subnormals", PARSPAN_LOOP_COMPUTE, PARSPAN_VARIANT_NO_SUBNORMALS,
         "It computes with subnormal numbers, which this processor is slow at",
         "Scale the data, or have every thread flush them to zero with "
         "_MM_SET_FLUSH_ZERO_MODE and _MM_SET_DENORMALS_ZERO_MODE."},
    [PARSPAN_LIMIT_DIVISION] = {"division", PARSPAN_LOOP_DIVISION, PARSPAN_VARIANT_NO_DIVISION,
                                "It waits for divisions or roots",
                                "Divide less often: put quotients over a common denominator, and "
                                "compare squares in place of roots."},
    [PARSPAN_LIMIT_REDUCTION] = {"dependence-chain", PARSPAN_LOOP_COMPUTE,
                                 PARSPAN_VARIANT_NO_REDUCTION,
                                 "Each iteration waits for a result of the one before",
                                 "Keep several partial results, as `omp simd reduction` does for a "
                                 "sum, or interleave independent chains."},
    [PARSPAN_LIMIT_FORWARDING] =
        {"memory-chain", PARSPAN_LOOP_COMPUTE, PARSPAN_VARIANT_CACHED,
         "Each iteration loads what the one before stored, and waits for it",
         "Keep that value in a variable, or give neighbouring iterations their own copies to "
         "update."},
    [PARSPAN_LIMIT_ARITHMETIC] = {"arithmetic", PARSPAN_LOOP_COMPUTE, PARSPAN_VARIANT_MEMORY,
                                  "Its arithmetic holds it back",
                                  "Do fewer operations for each element."},
    [PARSPAN_LIMIT_BRANCHES] = {"branches", PARSPAN_LOOP_COMPUTE, NO_VARIANT,
                                "Its branches on data, and what they test, hold it back",
                                "Replace the branches with selections, or order the data so that "
                                "they can be predicted."},
    [PARSPAN_LIMIT_OVERHEAD] =
        {"loop-control", PARSPAN_LOOP_COMPUTE, NO_VARIANT,
         "Counting, branching and computing addresses hold it back",
         "Do more in each iteration, by unrolling, or simplify its indices."},
    [PARSPAN_LIMIT_BOTH] = {"both-streams", PARSPAN_LOOP_BALANCED, NO_VARIANT,
                            "Its accesses and its arithmetic take about as long as each other",
                            "Only a change that cuts both will pay."},
    [PARSPAN_LIMIT_OVERLAP] = {"poor-overlap", PARSPAN_LOOP_BALANCED, NO_VARIANT,
                               "Its accesses and its arithmetic are each quick, but overlap badly",
                               "Look for a value that is stored and soon loaded again, and keep it "
                               "in a variable; or cut the number of instructions."},
};

static double saturation(const ParspanLoop *loop, ParspanVariant variant) {
  return loop->timing.saturations[variant];
}

static bool relieves(const ParspanLoop *loop, ParspanVariant variant) {
  return parspan_loop_has(loop, variant) && saturation(loop, variant) <= RELIEVED;
}

static bool leads(const ParspanLoop *loop, ParspanVariant stream, ParspanVariant other) {
  return saturation(loop, stream) >= SATURATED &&
         MIN(saturation(loop, stream), 1) - saturation(loop, other) >= CLEAR_LEAD;
}

static bool is_slower_in_program(const ParspanLoopTiming *timing) {
  return timing->program_ns > UNFAITHFUL * timing->replay_ns;
}

static bool is_unrelated(const ParspanLoopTiming *timing) {
  return timing->program_ns > UNRELATED * timing->replay_ns;
}

/* An exit on data is hard to predict only if it comes soon, and not always at the same time. */
static bool may_mispredict(const ParspanLoop *loop) {
  const ParspanTrips *trips = &loop->trips;
  return loop->view.branches_on_data || (loop->view.exits_on_data && !loop->view.is_chasing &&
                                         trips->mean < FEW_TRIPS && trips->least < trips->most);
}

/* Replays teach the processor the loop's branches. */
static bool is_mispredicting(const ParspanLoop *loop) {
  const ParspanLoopTiming *timing = &loop->timing;
  return is_slower_in_program(timing) && may_mispredict(loop) &&
         timing->program_ns - timing->replay_ns <= DEAREST_MISPREDICTION_NS * loop->view.branches;
}

/* The variants all keep what takes the time, so only the view and the cache states can tell. */
static ParspanLoopLimit decide_opaque(const ParspanLoop *loop) {
  const ParspanLoopView *view = &loop->view;
  if (view->kept_loads && parspan_loop_is_missing(loop))
    return PARSPAN_LIMIT_MISSES;
  if (view->kept_calls)
    return PARSPAN_LIMIT_CALLS;
  if (view->kept_divisions)
    return PARSPAN_LIMIT_DIVISION;
  return may_mispredict(loop) ? PARSPAN_LIMIT_BRANCHES : PARSPAN_LIMIT_OVERHEAD;
}

/* The cached variant cuts a chain through memory as well as the misses. */
static bool is_forwarding(const ParspanLoop *loop) {
  const ParspanLoopTiming *timing = &loop->timing;
  double stream_ns = timing->replay_ns * saturation(loop, PARSPAN_VARIANT_MEMORY);
  return timing->is_carried && relieves(loop, PARSPAN_VARIANT_CACHED) &&
         (timing->is_cached ||
          (!parspan_loop_is_missing(loop) && stream_ns <= DEAREST_FORWARD_NS * loop->view.stores));
}

/* Even a few lines evict each other, if they are a power of two apart. */
static bool may_miss(const ParspanLoop *loop) {
  return !loop->timing.is_cached || loop->view.strides[PARSPAN_STRIDE_CONSTANT];
}

static ParspanLoopLimit decide_accesses(const ParspanLoop *loop) {
  if (!relieves(loop, PARSPAN_VARIANT_CACHED))
    return PARSPAN_LIMIT_ACCESSES;
  double stream_ns = loop->timing.replay_ns * saturation(loop, PARSPAN_VARIANT_MEMORY);
  if (stream_ns <= DEAREST_GATHER_NS * loop->view.gathers && !parspan_loop_is_missing(loop))
    return PARSPAN_LIMIT_GATHERS;
  return may_miss(loop) ? PARSPAN_LIMIT_MISSES : PARSPAN_LIMIT_ACCESSES;
}

static ParspanLoopLimit decide_streams(const ParspanLoop *loop) {
  if (is_forwarding(loop))
    return PARSPAN_LIMIT_FORWARDING;
  if (leads(loop, PARSPAN_VARIANT_MEMORY, PARSPAN_VARIANT_ARITHMETIC))
    return decide_accesses(loop);
  if (leads(loop, PARSPAN_VARIANT_ARITHMETIC, PARSPAN_VARIANT_MEMORY))
    return PARSPAN_LIMIT_ARITHMETIC;
  return MAX(saturation(loop, PARSPAN_VARIANT_MEMORY),
             saturation(loop, PARSPAN_VARIANT_ARITHMETIC)) >= SATURATED
             ? PARSPAN_LIMIT_BOTH
             : PARSPAN_LIMIT_OVERLAP;
}

static bool is_calling(const ParspanLoop *loop) {
  return relieves(loop, PARSPAN_VARIANT_NO_CALLS) &&
         !(relieves(loop, PARSPAN_VARIANT_NO_DIVISION) &&
           saturation(loop, PARSPAN_VARIANT_NO_DIVISION) <
               saturation(loop, PARSPAN_VARIANT_NO_CALLS));
}

/* Without its chain, a short loop is held back by its own branch. */
static bool is_chained(const ParspanLoop *loop) {
  return parspan_loop_has(loop, PARSPAN_VARIANT_NO_REDUCTION) &&
         saturation(loop, PARSPAN_VARIANT_NO_REDUCTION) <= EASED &&
         parspan_loop_find_unchained_share(loop) <= RELIEVED;
}

static ParspanLoopLimit decide(const ParspanLoop *loop) {
  double control = saturation(loop, PARSPAN_VARIANT_CONTROL);
  const ParspanLoopTiming *timing = &loop->timing;
  if (loop->fault_share >= FAULTING)
    return PARSPAN_LIMIT_FAULTS;
  if (is_mispredicting(loop))
    return PARSPAN_LIMIT_BRANCHES;
  if (loop->view.is_chasing && !loop->view.kept_divisions &&
      (control >= SATURATED || (control >= CHAINED && relieves(loop, PARSPAN_VARIANT_CACHED))))
    return PARSPAN_LIMIT_CHASING;
  if (is_unrelated(timing))
    return PARSPAN_LIMIT_UNKNOWN;
  if (relieves(loop, PARSPAN_VARIANT_DECIDED))
    return loop->view.branches_on_data || loop->view.exits_on_data ? PARSPAN_LIMIT_BRANCHES
                                                                   : PARSPAN_LIMIT_OVERHEAD;
  if (relieves(loop, PARSPAN_VARIANT_NO_SUBNORMALS))
    return PARSPAN_LIMIT_SUBNORMALS;
  if (is_calling(loop))
    return PARSPAN_LIMIT_CALLS;
  if (relieves(loop, PARSPAN_VARIANT_NO_DIVISION))
    return PARSPAN_LIMIT_DIVISION;
  if (is_chained(loop))
    return PARSPAN_LIMIT_REDUCTION;
  if (control >= OPAQUE)
    return decide_opaque(loop);
  return parspan_loop_has(loop, PARSPAN_VARIANT_MEMORY) &&
                 parspan_loop_has(loop, PARSPAN_VARIANT_ARITHMETIC)
             ? decide_streams(loop)
             : PARSPAN_LIMIT_UNKNOWN;
}

static const char *explain_unknown(const ParspanLoop *loop) {
  if (is_unrelated(&loop->timing))
    return "it is over four times as slow in the program as in the replays, which lack other "
           "threads, page faults and most mispredicted branches";
  return "a variant that the verdict needs gave no figure";
}

static double find_bound(const ParspanLoop *loop) {
  ParspanVariant ideal = limits[loop->limit].ideal;
  if (loop->limit == PARSPAN_LIMIT_FAULTS)
    return parspan_loop_gain_without_faults(loop);
  if (loop->verdict == PARSPAN_LOOP_BALANCED)
    ideal = saturation(loop, PARSPAN_VARIANT_MEMORY) > saturation(loop, PARSPAN_VARIANT_ARITHMETIC)
                ? PARSPAN_VARIANT_MEMORY
                : PARSPAN_VARIANT_ARITHMETIC;
  if (ideal == NO_VARIANT || !parspan_loop_has(loop, ideal) ||
      (ideal > PARSPAN_VARIANT_ARITHMETIC && !relieves(loop, ideal)))
    return 0;
  return parspan_loop_gain_without(loop, ideal);
}

static char *doubt_samples(const ParspanLoop *loop) {
  return loop->share.hits < FEW_SAMPLES
             ? g_strdup(
                   "It has few samples, so its time in the program is rough. Give a larger input.")
             : NULL;
}

static char *find_doubt(const ParspanLoop *loop, const char *of_fix) {
  const ParspanLoopTiming *timing = &loop->timing;
  if (loop->limit == PARSPAN_LIMIT_FAULTS && loop->is_by_timer)
    return g_strdup(
        "The timer charges page faults to the next sample, so these may be from code that runs "
        "shortly before it. `parspan doctor` says if perf_event can sample here.");
  if (loop->limit == PARSPAN_LIMIT_FAULTS)
    return doubt_samples(loop);
  if (timing->program_ns <= 0)
    return g_strdup("The profile does not cover the run, so the replays could not be checked "
                    "against the program, and which caches hold the data is a guess.");
  if (is_slower_in_program(timing) || timing->replay_ns > UNFAITHFUL * timing->program_ns)
    return g_strdup_printf(
        "An iteration took %.3g ns in the program and %.3g ns in the replays. %s",
        timing->program_ns, timing->replay_ns,
        is_slower_in_program(timing)
            ? "Other threads or programs, write-backs or mispredicted branches may take the rest."
            : "Short entries overlap in the program, it predicts branches better, or the replayed "
              "entries were not typical.");
  if (timing->is_crowded)
    return g_strdup("The replays shared their core with another hardware thread, which slows "
                    "some variants by half. Try a quieter machine, or --threads 1.");
  if (loop->trips.mean * timing->warm_ns < SHORT_ENTRY_NS)
    return g_strdup("An entry is so short that it overlaps with the code around it, which a "
                    "replay leaves out.");
  if (of_fix)
    return g_strdup(of_fix);
  if (timing->is_carried && loop->limit == PARSPAN_LIMIT_MISSES)
    return g_strdup("Each iteration also loads what the one before stored, and the gain includes "
                    "the end of that wait.");
  if (loop->limit == PARSPAN_LIMIT_DIVISION && !relieves(loop, PARSPAN_VARIANT_NO_DIVISION))
    return g_strdup(
        "Its addresses depend on the division, so no variant could be timed without it.");
  if (parspan_loop_is_missing(loop) && loop->view.branches_on_data)
    return g_strdup("Replays teach the processor the loop's branches, so mispredictions in the "
                    "program may have been taken for cache misses.");
  if (timing->is_mix_unsure)
    return g_strdup("It is somewhat slower in the program than with warm data, which may be from "
                    "cache misses or from the machine's other work.");
  return doubt_samples(loop);
}

static char *give_evidence(const ParspanLoop *loop) {
  static const char *const phrases[PARSPAN_N_VARIANTS] = {
      [PARSPAN_VARIANT_MEMORY] = "with its accesses alone",
      [PARSPAN_VARIANT_ARITHMETIC] = "with its arithmetic alone",
      [PARSPAN_VARIANT_CACHED] = "with a warm cache line for each access",
      [PARSPAN_VARIANT_NO_DIVISION] = "with multiplications in their place",
      [PARSPAN_VARIANT_NO_REDUCTION] = "with that chain cut",
      [PARSPAN_VARIANT_CONTROL] = "with only what its branches and addresses need",
      [PARSPAN_VARIANT_NO_SUBNORMALS] = "with zeros in their place",
      [PARSPAN_VARIANT_NO_CALLS] = "without the calls",
      [PARSPAN_VARIANT_DECIDED] = "with its decisions and indices known beforehand"};
  if (loop->limit == PARSPAN_LIMIT_FAULTS)
    return g_strdup_printf("%s. That is %s of its time.", limits[loop->limit].finding,
                           parspan_figure_percent(loop->fault_share).text);
  GString *text = g_string_new(limits[loop->limit].finding);
  bool is_opaque =
      loop->limit == PARSPAN_LIMIT_CHASING || saturation(loop, PARSPAN_VARIANT_CONTROL) >= OPAQUE;
  const char *lead = ". Of its time, it takes";
  for (ParspanVariant i = PARSPAN_VARIANT_MEMORY; i < PARSPAN_N_VARIANTS; i++) {
    bool is_telling = i == limits[loop->limit].ideal ||
                      (i == PARSPAN_VARIANT_DECIDED && relieves(loop, i)) ||
                      (is_opaque ? i == PARSPAN_VARIANT_CONTROL : i <= PARSPAN_VARIANT_ARITHMETIC);
    if (is_telling && parspan_loop_has(loop, i)) {
      g_string_append_printf(text, "%s %s %s", lead,
                             parspan_figure_percent(saturation(loop, i)).text, phrases[i]);
      lead = ",";
    }
  }
  return g_string_free(g_string_append_c(text, '.'), FALSE);
}

static const char *advise_from_view(const ParspanLoop *loop) {
  const ParspanLoopView *view = &loop->view;
  if (loop->limit == PARSPAN_LIMIT_MISSES && view->strides[PARSPAN_STRIDE_IRREGULAR])
    return " Some accesses are irregular: sort the indices, or prefetch.";
  if (loop->limit == PARSPAN_LIMIT_MISSES)
    return view->strides[PARSPAN_STRIDE_CONSTANT]
               ? " Some accesses skip data: interchange the loops or split the structures, so that "
                 "they run through memory in order."
               : "";
  if (loop->limit == PARSPAN_LIMIT_ACCESSES && view->vector_bits &&
      relieves(loop, PARSPAN_VARIANT_CACHED))
    return " Aligned accesses are quicker: align its arrays to 64 bytes.";
  if (loop->limit == PARSPAN_LIMIT_CHASING || loop->limit == PARSPAN_LIMIT_FAULTS ||
      loop->limit == PARSPAN_LIMIT_REDUCTION || loop->limit == PARSPAN_LIMIT_FORWARDING ||
      loop->limit == PARSPAN_LIMIT_SUBNORMALS || loop->limit == PARSPAN_LIMIT_CALLS ||
      loop->limit == PARSPAN_LIMIT_GATHERS)
    return "";
  if (!view->vector_bits)
    return " It is scalar: try `omp simd`, or -O3 with -march=native.";
  return view->vector_bits == 128 ? " Its vectors have 128 bits: -march=native may widen them."
                                  : "";
}

void parspan_loop_judge(ParspanLoop *loop) {
  loop->limit = loop->refusal ? PARSPAN_LIMIT_UNKNOWN : decide(loop);
  loop->verdict = limits[loop->limit].verdict;
  if (loop->limit == PARSPAN_LIMIT_UNKNOWN) {
    loop->refusal = loop->refusal ? loop->refusal : explain_unknown(loop);
    return;
  }
  loop->bound = find_bound(loop);
  const char *doubt_of_fix = parspan_loop_choose_fix(loop);
  loop->doubt = find_doubt(loop, doubt_of_fix);
  loop->evidence = give_evidence(loop);
  loop->advice = g_strconcat(limits[loop->limit].advice, advise_from_view(loop),
                             loop->trips.mean < FEW_TRIPS
                                 ? " It has few iterations: unroll it fully, or make a longer loop "
                                   "the innermost."
                                 : "",
                             NULL);
}

const char *parspan_loop_limit_name(ParspanLoopLimit limit) {
  return limits[limit].name;
}

void parspan_loop_clear(ParspanLoop *loop) {
  void *owned[] = {loop->function, loop->file,   loop->covers,
                   loop->evidence, loop->advice, loop->doubt};
  for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
    g_free(owned[i]);
  g_clear_pointer(&loop->callees, g_ptr_array_unref);
}
