/* The records on disk: one definition for writer and reader. docs/format.md describes them.
 * Every number in this file is part of the format, so none may change or be reused. */
#pragma once

#include <assert.h>
#include <stdint.h>

#define PARSPAN_FORMAT_MAJOR 1
#define PARSPAN_FORMAT_MINOR 2
#define PARSPAN_PART_MAGIC "PARSPAN"
#define PARSPAN_PART_SUFFIX ".part"
#define PARSPAN_SAMPLES_SUFFIX ".samples"
#define PARSPAN_SNAPSHOT_SUFFIX ".fold"
#define PARSPAN_CHUNK_MAGIC 0x4b4e4843U

/* The part's header and every chunk start at a multiple of this. */
#define PARSPAN_BLOCK_SIZE 4096U
#define PARSPAN_MAX_SITES 65536U
#define PARSPAN_MAX_MODULES 1024U
#define PARSPAN_MAX_REGIONS 4096U
#define PARSPAN_MAX_NOTICES 1024U
#define PARSPAN_MAX_FACT_BYTES 16384U
#define PARSPAN_MAX_CALLERS 24U
#define PARSPAN_MAX_INLINED 128U
#define PARSPAN_MAX_RANKS (1U << 24)
#define PARSPAN_MAX_EVENTS 16U /* of --events, in one run */
#define PARSPAN_MAX_COST_PS 10000000U

/* A task's ID is its number among those that its thread issued, above that thread's stream. */
#define PARSPAN_STREAM_BITS 24
#define PARSPAN_ID_BITS 60
#define PARSPAN_ID_STEP (UINT64_C(1) << PARSPAN_STREAM_BITS)
#define PARSPAN_ID_MASK ((UINT64_C(1) << PARSPAN_ID_BITS) - 1)
#define PARSPAN_STREAM_FACTS 0U

/* An ID as a small number, where it is a recent one of the thread whose latest is `last_id`. */
static inline uint64_t parspan_id_encode(uint64_t last_id, uint64_t id) {
  uint64_t back = (last_id - id) & PARSPAN_ID_MASK;
  return back % PARSPAN_ID_STEP == 0 ? 2 * (back / PARSPAN_ID_STEP) : 2 * id + 1;
}

static inline uint64_t parspan_id_decode(uint64_t last_id, uint64_t code) {
  return code % 2 ? code / 2 : (last_id - code / 2 * PARSPAN_ID_STEP) & PARSPAN_ID_MASK;
}

/* A short form is a run of this many tags, which have an operand in their low bits. */
#define PARSPAN_SHORT_FORMS 32U

/* Where a chunk remembers a group's token: by the number that tells its lives apart. */
static inline unsigned parspan_token_slot(uint64_t token) {
  return (unsigned)(token / 2 % PARSPAN_SHORT_FORMS);
}

/* Messages on one channel do not overtake each other. `rank` is the other side's in the whole job,
 * and `label` is 32 bits that both sides make from the communicator and the tag. */
static inline uint64_t parspan_channel(uint32_t rank, uint32_t label) {
  return (uint64_t)label * PARSPAN_MAX_RANKS + rank;
}

typedef struct {
  char magic[8];
  uint16_t major;
  uint16_t minor;
  uint32_t stop_errno; /* why the recorder gave up, or 0 */
  uint64_t size;       /* bytes handed out, this header's block included */
} ParspanPartHeader;
static_assert(sizeof(ParspanPartHeader) == 24, "the part header is fixed");

enum {
  PARSPAN_CHUNK_CYCLES = 1
};

typedef struct {
  uint64_t checksum; /* of the rest of the header and the records; 0 until sealed */
  uint32_t magic;
  uint32_t flags;
  uint32_t size;   /* this header included */
  uint32_t length; /* bytes of whole records after the header */
  uint32_t stream;
  uint32_t sequence;
  uint64_t base_ticks; /* what the first delta counts from */
  uint64_t last_id;    /* the thread's latest task ID */
  uint64_t anchor_ticks;
  uint64_t anchor_ns;
  uint64_t rate_cycles; /* cycles and CPU time over the same stretches, for the mean rate */
  uint64_t rate_ns;
} ParspanChunkHeader;
static_assert(sizeof(ParspanChunkHeader) == 80, "the chunk header is fixed");

/* A tag's top two bits give its record's shape, so a reader can skip any kind. Shapes 0 to 2 are
 * events: a time delta and that many operands. Shape 3 is a length and a list of fields. */
#define PARSPAN_TAG_SHAPE(tag) ((unsigned)(tag) >> 6)
#define PARSPAN_SHAPE_SIZED 3U

typedef enum {
  PARSPAN_EVENT_TICK = 0x01,
  PARSPAN_EVENT_ROOT = 0x02,
  PARSPAN_EVENT_BEGIN_LAST = 0x03,
  PARSPAN_EVENT_END = 0x04,
  PARSPAN_EVENT_SUSPEND = 0x05,
  PARSPAN_EVENT_SPAWN_SIBLING = 0x06,
  PARSPAN_EVENT_WAIT = 0x07,
  PARSPAN_EVENT_MANAGE = 0x08,
  PARSPAN_EVENT_RESUME = 0x09,
  PARSPAN_EVENT_JOIN_CHILDREN = 0x0a,
  PARSPAN_EVENT_OPEN_SCOPE = 0x0b,
  PARSPAN_EVENT_JOIN_SCOPE = 0x0c,
  PARSPAN_EVENT_BARRIER = 0x0d,
  PARSPAN_EVENT_JOIN_BARRIER = 0x0e,
  PARSPAN_EVENT_LEAVE_TEAM = 0x0f,
  PARSPAN_EVENT_JOIN_TEAM = 0x10,
  PARSPAN_EVENT_END_CONSTRUCT = 0x11,
  PARSPAN_EVENT_END_BATCH = 0x12,
  PARSPAN_EVENT_LOCK_WAIT = 0x13,
  PARSPAN_EVENT_SPAWN_PART = 0x14,
  PARSPAN_EVENT_BEGIN_TURN = 0x1c,
  PARSPAN_EVENT_BEGIN_SHORT = 0x20, /* BEGIN_OWN, plus how many IDs back */

  PARSPAN_EVENT_SPAWN = 0x40,            /* site */
  PARSPAN_EVENT_CALL = 0x41,             /* site */
  PARSPAN_EVENT_SPAWN_THREAD = 0x42,     /* site */
  PARSPAN_EVENT_BEGIN_OWN = 0x43,        /* how many IDs back */
  PARSPAN_EVENT_BEGIN = 0x44,            /* ID */
  PARSPAN_EVENT_DETACH = 0x45,           /* ID */
  PARSPAN_EVENT_FULFIL = 0x46,           /* ID */
  PARSPAN_EVENT_JOIN_THREAD = 0x47,      /* ID */
  PARSPAN_EVENT_CONSTRUCT = 0x48,        /* site */
  PARSPAN_EVENT_SOLO = 0x49,             /* site */
  PARSPAN_EVENT_PIECE = 0x4a,            /* parts */
  PARSPAN_EVENT_SHARE = 0x4b,            /* parts */
  PARSPAN_EVENT_POST = 0x4c,             /* key */
  PARSPAN_EVENT_AWAIT = 0x4d,            /* key */
  PARSPAN_EVENT_UNLOCK = 0x4e,           /* address step */
  PARSPAN_EVENT_OPAQUE_WAIT = 0x4f,      /* site */
  PARSPAN_EVENT_SIGNAL = 0x50,           /* key */
  PARSPAN_EVENT_RECEIVE = 0x51,          /* key */
  PARSPAN_EVENT_LOCK_SPUN = 0x52,        /* ticks */
  PARSPAN_EVENT_BEGIN_REGION = 0x53,     /* name */
  PARSPAN_EVENT_END_REGION = 0x54,       /* name */
  PARSPAN_EVENT_RANK = 0x55,             /* the thread's number in the teams that it enters next */
  PARSPAN_EVENT_SPAWN_BEGUN = 0x56,      /* site: SPAWN, and BEGIN_LAST at the same time */
  PARSPAN_EVENT_EXPLICIT_BARRIER = 0x57, /* site */
  PARSPAN_EVENT_PLACE = 0x58,      /* a number for the place in the code where the next event is */
  PARSPAN_EVENT_ITERATIONS = 0x59, /* that the current loop has, added up over its team */

  PARSPAN_EVENT_SEND = 0x5a,        /* parspan_channel() to the receiver */
  PARSPAN_EVENT_ARRIVE = 0x5b,      /* a collective's key */
  PARSPAN_EVENT_RANGE_CALLS = 0x5c, /* calls of the body */
  PARSPAN_EVENT_UNMATCHED = 0x5d,   /* site: an MPI call whose order among ranks is not recorded */

  PARSPAN_EVENT_CONTINUE_SHORT = 0x60, /* CONTINUE, plus its token's slot: parspan_id_encode() */

  PARSPAN_EVENT_FORK = 0x80,        /* site, ParspanTeamChoice */
  PARSPAN_EVENT_ENTER_TEAM = 0x81,  /* ID, team size */
  PARSPAN_EVENT_DEPEND = 0x82,      /* ParspanDependence, address step */
  PARSPAN_EVENT_LOCK = 0x83,        /* site, address step */
  PARSPAN_EVENT_LOCK_SHARED = 0x84, /* site, address step */
  PARSPAN_EVENT_SPAWN_GROUP = 0x85, /* site, token as an address step */
  PARSPAN_EVENT_CONTINUE = 0x86,    /* parspan_id_encode(), address step */
  PARSPAN_EVENT_BATCH = 0x87, /* site, twice the parts in each task, plus 1 if they are serial */
  PARSPAN_EVENT_ADOPT = 0x88, /* site, key */
  PARSPAN_EVENT_MARK = 0x89,  /* ParspanMark, threads or tokens */

  PARSPAN_EVENT_RANGE = 0x8c,     /* 8 times the threads plus ParspanRangeKind, iterations */
  PARSPAN_EVENT_END_RANGE = 0x8d, /* calls of the body, size */
  PARSPAN_EVENT_HAND_OVER = 0x8e, /* key, number */
  PARSPAN_EVENT_TAKE_OVER = 0x8f, /* key, parspan_take_over_encode() */
  PARSPAN_EVENT_RECEIVED =
      0x90,                    /* parspan_channel() from the sender, how many were posted before */
  PARSPAN_EVENT_DEPART = 0x91, /* a collective's key, the arrivals that it follows */

  /* A flow graph. A thread gathers what a message follows, and then passes that on. */
  PARSPAN_EVENT_FOLLOW = 0x98, /* a message's key, or 0 for the running strand; its next key or 0 */
  PARSPAN_EVENT_PASS = 0x99,   /* key, ParspanPass */
  PARSPAN_EVENT_DOUBT = 0x9a,  /* ParspanMark, 0 */
  PARSPAN_EVENT_ADMIT = 0x9b,  /* the site that it goes to, a limiter's number */
  PARSPAN_EVENT_RELEASE = 0x9c,  /* a limiter's number, its threshold */
  PARSPAN_EVENT_END_TURN = 0x9d, /* a node's number, its limit */

  PARSPAN_RECORD_CLOCK = 0xc0,    /* CPU ns, blocked ns, pause ticks, speed test ticks */
  PARSPAN_RECORD_PROCESS = 0xc1,  /* pid, clock, first tick, wrapped, 4 of the machine, command */
  PARSPAN_RECORD_MODULE = 0xc2,   /* index, path, build ID, modification time */
  PARSPAN_RECORD_SITE = 0xc3,     /* site, kind, call, body, location, callers */
  PARSPAN_RECORD_NAME = 0xc4,     /* site, file, line, function, flags */
  PARSPAN_RECORD_NOTICE = 0xc5,   /* ParspanNotice, number, text */
  PARSPAN_RECORD_AFFINITY = 0xc6, /* stream, mask */
  PARSPAN_RECORD_TAIL = 0xc7,     /* stream, tick of its last clock record, CPU ns since */
  PARSPAN_RECORD_EXIT = 0xc8,     /* tick; 4 times; page faults, most resident KiB */
  PARSPAN_RECORD_LAUNCH = 0xc9,   /* elapsed ns, wait status, threads asked for, blank bytes */
  PARSPAN_RECORD_REGION = 0xca,   /* number, name */
  PARSPAN_RECORD_THREAD = 0xcb,   /* stream, thread ID */
  PARSPAN_RECORD_SAMPLED = 0xcc,  /* the name of the samples file */
  PARSPAN_RECORD_DEADLINE = 0xcd, /* ns, on the anchors' clock */

  /* In a samples file, with MODULE. Codes, stacks and texts are numbered in order, from 1. */
  PARSPAN_RECORD_SAMPLER = 0xce,    /* by timer, sees the kernel, period in ns, emulates */
  PARSPAN_RECORD_CODE = 0xcf,       /* module, offset */
  PARSPAN_RECORD_STACK = 0xd0,      /* the calling stack, code, ParspanThreadMode */
  PARSPAN_RECORD_SAMPLE = 0xd1,     /* tick step, pid, step to the thread ID, stack, ns or 0 */
  PARSPAN_RECORD_IMAGE = 0xd2,      /* pid, tick */
  PARSPAN_RECORD_GAVE_WAY = 0xd3,   /* pid, tick */
  PARSPAN_RECORD_LOST = 0xd4,       /* count */
  PARSPAN_RECORD_TEXT = 0xd5,       /* text */
  PARSPAN_RECORD_CODE_NAMES = 0xd6, /* code, count, then file, line and function for each */

  /* With --events. The first is a fact, and the others stand before an event. */
  PARSPAN_RECORD_COUNTED = 0xd7, /* ParspanEventRole, name */
  PARSPAN_RECORD_COUNTS = 0xd8,  /* for each COUNTED, its count plus 1, or 0 if not counted */
  PARSPAN_RECORD_PAUSE = 0xd9,   /* pause ticks */

  /* Before an event: holds of locks since the last one that were only counted. For each site: it,
   * twice their number plus 1 if they were of several locks, their ticks, and one of those locks,
   * or 0 if they were shared. */
  PARSPAN_RECORD_HOLDS = 0xdf,

  PARSPAN_RECORD_COST = 0xda,   /* an event's tag or 0, picoseconds, thousandths */
  PARSPAN_RECORD_JOB = 0xdc,    /* rank, size, host, calendar ns at birth, ranks on the host */
  PARSPAN_RECORD_STAYED = 0xdd, /* the EXIT before it did not come about */
  PARSPAN_RECORD_FOUND = 0xde,  /* number, ParspanFoundKind, flags, offset, module; then its name */

  /* In a samples file. */
  PARSPAN_RECORD_ACTIVITY = 0xf8, /* of the next sample: a ParspanActivity, and an outer one */
  PARSPAN_RECORD_SPIN = 0xf9,     /* code */
  PARSPAN_RECORD_GLIMPSE =
      0xfa, /* of the next sample: its ParspanWindow, then its pages as steps */
  PARSPAN_RECORD_SHARING = 0xfb,   /* stack, and then a ParspanSharing */
  PARSPAN_RECORD_BANDWIDTH = 0xfc, /* the bytes that one thread streams in a microsecond */

  /* A folded graph, in place of events. profile/fold/stored.c has their fields. */
  PARSPAN_RECORD_GRAPH = 0xe0,
  PARSPAN_RECORD_CONTEXT = 0xe1,
  PARSPAN_RECORD_NODE = 0xe2,
  PARSPAN_RECORD_STRAND = 0xe3,
  PARSPAN_RECORD_EDGE = 0xe4,
  PARSPAN_RECORD_NOTE = 0xe5,
  PARSPAN_RECORD_HOLD = 0xe6,
  PARSPAN_RECORD_HIT = 0xe7,
  PARSPAN_RECORD_COUNT = 0xe8,
  PARSPAN_RECORD_REMNANT = 0xe9,
  PARSPAN_RECORD_SITE_FACTS = 0xea,
  PARSPAN_RECORD_REGION_FACTS = 0xeb,
  PARSPAN_RECORD_UNCOUNTED = 0xec,
  PARSPAN_RECORD_TIME_BINS = 0xed,
  PARSPAN_RECORD_LANE = 0xee,
  PARSPAN_RECORD_CELL = 0xef,
  PARSPAN_RECORD_SENSOR = 0xf0,
  PARSPAN_RECORD_LAST_OF_GRAPH = PARSPAN_RECORD_SENSOR,
} ParspanTag;

/* What a counted event says about a slowdown, whatever this processor calls it. */
typedef enum {
  PARSPAN_ROLE_OTHER = 0,
  PARSPAN_ROLE_INSTRUCTIONS = 1,
  PARSPAN_ROLE_CACHE_MISSES = 2,
  PARSPAN_ROLE_REMOTE_MEMORY = 3,
  PARSPAN_ROLE_CONTENDED_LINES = 4,
  PARSPAN_ROLE_PAGE_FAULTS = 5,
  PARSPAN_ROLE_CONTEXT_SWITCHES = 6,
  PARSPAN_ROLE_MIGRATIONS = 7,
  PARSPAN_N_ROLES
} ParspanEventRole;

typedef enum {
  PARSPAN_CLOCK_AUTO = 0,
  PARSPAN_CLOCK_CYCLES = 1,
  PARSPAN_CLOCK_CPU = 2,
  PARSPAN_CLOCK_WALL = 3,
  PARSPAN_N_CLOCKS
} ParspanClock;

typedef enum {
  PARSPAN_SITE_UNKNOWN = 0,
  PARSPAN_SITE_SERIAL = 1,
  PARSPAN_SITE_PARALLEL = 2,
  PARSPAN_SITE_TASK = 3,
  PARSPAN_SITE_SINGLE = 4,
  PARSPAN_SITE_MASKED = 5,
  PARSPAN_SITE_LOOP = 6,
  PARSPAN_SITE_SECTIONS = 7,
  PARSPAN_SITE_TASKLOOP = 8,
  PARSPAN_SITE_TEAMS = 9,
  PARSPAN_SITE_THREAD = 10,
  PARSPAN_SITE_CRITICAL = 11,
  PARSPAN_SITE_LOCK = 12,
  PARSPAN_SITE_ATOMIC = 13,
  PARSPAN_SITE_MUTEX = 14,
  PARSPAN_SITE_RWLOCK = 15,
  PARSPAN_SITE_WAIT = 16,
  PARSPAN_SITE_PIPELINE = 17,
  PARSPAN_SITE_STAGE = 18,
  PARSPAN_SITE_GRAPH = 19,
  PARSPAN_SITE_MPI = 20,
  PARSPAN_SITE_BARRIER = 21,
  PARSPAN_SITE_NODE = 22,
  PARSPAN_N_SITE_KINDS
} ParspanSiteKind;

/* Why an algorithm's graph is this run's, and not simply the program's. */
typedef enum {
  PARSPAN_MARK_PARTITIONED = 0,    /* its pieces follow the number of threads */
  PARSPAN_MARK_LAZY_REDUCTION = 1, /* it combines results only where work was stolen */
  PARSPAN_MARK_LAZY_SCAN = 2,      /* it makes two passes only where work was stolen */
  PARSPAN_MARK_ONE_ORDER = 3,      /* its items could have gone in other orders */
  PARSPAN_MARK_LAST_ARRIVAL = 4,   /* a step follows only the input that happened to end last */
  PARSPAN_MARK_FEW_TOKENS = 5,     /* a parallel stage had more items than could be in flight */
  PARSPAN_MARK_HANDED_OVER = 6,    /* it follows the threads that happened to wake it */
  PARSPAN_MARK_UNSEEN_PUT = 7,     /* a message is taken to have come with an earlier one */
  PARSPAN_MARK_LIMITER = 8, /* a limiter before the node holds it back more than its own limit */
  PARSPAN_MARK_UNSEEN_TAKER = 9, /* it handed over with nobody waiting, so no edge shows to whom */
  PARSPAN_N_MARKS
} ParspanMark;

/* What becomes of the message that a thread has gathered. A spawn at a node takes it too. */
typedef enum {
  PARSPAN_PASS_ON = 0,    /* it waits under the key; with none, it is dropped */
  PARSPAN_PASS_ORDER = 1, /* the key gets only its place in the order, and the thread keeps it */
  PARSPAN_PASS_HERE = 2,  /* the running task goes on from it */
} ParspanPass;

/* A site that leaves no events, and that was found in the machine code. */
typedef enum {
  PARSPAN_FOUND_LOOP = 1, /* whose iterations are divided among a team */
  PARSPAN_FOUND_SOLO = 2, /* code that one thread of a team runs */
} ParspanFoundKind;

enum {
  PARSPAN_FOUND_BY_RUNTIME = 1, /* the runtime divides it, so it has events after all */
  PARSPAN_FOUND_CYCLIC = 2,     /* its chunks go round the team */
  PARSPAN_FOUND_IN_ORDER = 4,   /* a sample's `left` gives its place in the share */
  PARSPAN_FOUND_FINE = 8,       /* it holds no loop or call, or is a copy */
  PARSPAN_FOUND_REPEATS = 16,   /* it may run many times between two events */
};

/* What a sampled thread was doing for its team. */
enum {
  PARSPAN_DOING_UNKNOWN = 0,
  PARSPAN_DOING_GLUE = 1,     /* the runtime's code, or the compiler's around a construct */
  PARSPAN_DOING_REPEATED = 2, /* the same as every other thread */
  PARSPAN_FIRST_FOUND = 3,    /* from here on, the number of a found site */
};

typedef enum {
  PARSPAN_EXTENT_ALL = 0,   /* the loop's iterations */
  PARSPAN_EXTENT_END = 1,   /* those of this thread's share, and of the shares before it */
  PARSPAN_EXTENT_SHARE = 2, /* those of this thread's share */
  PARSPAN_N_EXTENT_KINDS
} ParspanExtentKind;

/* What is not known is 0. */
typedef struct {
  uint16_t doing;
  uint8_t extent_kind;
  uint32_t left; /* the iterations or cyclic chunks that its share has left, with the running one */
  uint32_t extent;
  uint32_t stride; /* from one of its cyclic chunks to the next; else the iterations that run with
                      this one */
} ParspanActivity;

typedef enum {
  PARSPAN_MODE_USER = 0,
  PARSPAN_MODE_FAULT = 1, /* in the kernel, and not by a call */
  PARSPAN_MODE_SYSTEM_CALL = 2,
  PARSPAN_N_MODES
} ParspanThreadMode;

/* How the emulation of a thread from one sample ended. */
typedef enum {
  PARSPAN_WINDOW_LOST = 0,    /* too much was unknown, or there was none */
  PARSPAN_WINDOW_UNTIMED = 1, /* in neither of the next two ways */
  PARSPAN_WINDOW_MATCHED = 2, /* in the state of the next sample */
  PARSPAN_WINDOW_ENDED = 3,   /* at a call of the runtime, which is the thread's next event */
  PARSPAN_N_WINDOW_ENDS
} ParspanWindowEnd;

typedef struct {
  uint32_t end;          /* ParspanWindowEnd */
  uint32_t ns;           /* if it is matched */
  uint32_t instructions; /* where a slow one counts as several */
  uint32_t lines;        /* filled and written back, past a cache of 4 MiB */
} ParspanWindow;

#define PARSPAN_LINE_BYTES 64U
#define PARSPAN_PAGE_BYTES 4096U
#define PARSPAN_GLIMPSED_PAGES 8U

/* What emulation shows of a sampled thread's use of memory. */
typedef struct {
  ParspanWindow window;
  uint32_t pages[PARSPAN_GLIMPSED_PAGES]; /* the low bits of some that it is about to touch, or 0 */
} ParspanGlimpse;

typedef enum {
  PARSPAN_SHARING_TRUE = 0,
  PARSPAN_SHARING_FALSE = 1,  /* the threads use different bytes */
  PARSPAN_SHARING_ATOMIC = 2, /* true, and at an atomic instruction */
} ParspanSharingKind;

/* Samples of one stack met other threads on a cache line that one of them writes. */
typedef struct {
  uint32_t group;   /* stacks with the same line have the same; 0 for an atomic that met none */
  uint32_t kind;    /* ParspanSharingKind */
  uint32_t stalled; /* thousandths of the stack's samples that waited for the line */
  uint32_t lines;   /* that it is spread over */
  uint32_t sharers; /* threads to a line, if each has a slot of its own; else 0 */
} ParspanSharing;

/* How a loop's range is divided, and what the size in its tasks' END_RANGE counts. */
typedef enum {
  PARSPAN_RANGE_MEASURED = 0, /* its tasks are taken as they are */
  PARSPAN_RANGE_ADAPTIVE = 1, /* grains, which idle threads can steal */
  PARSPAN_RANGE_STATIC = 2,   /* grains, in one share for each thread */
  PARSPAN_RANGE_BYTES = 3,    /* as ADAPTIVE, but bytes; RANGE has the grain size, not iterations */
  PARSPAN_RANGE_SORT = 4,     /* the parallelism of sorting it */
  PARSPAN_RANGE_KINDS = 8
} ParspanRangeKind;

/* Flags of a NAME record. */
enum {
  PARSPAN_NAME_APPROXIMATE = 1,
  PARSPAN_NAME_INTERNAL = 2,
};

/* Who chose a team's size. */
typedef enum {
  PARSPAN_TEAM_DEFAULT = 0, /* the runtime: it follows the machine */
  PARSPAN_TEAM_SIZED = 1,   /* the program */
  PARSPAN_TEAM_SERIAL = 2,  /* one thread on any machine */
  PARSPAN_TEAM_UNSURE = 3,  /* the program asked for one thread, which was also the default */
} ParspanTeamChoice;

typedef enum {
  PARSPAN_DEPEND_IN = 0,
  PARSPAN_DEPEND_OUT = 1,
  PARSPAN_DEPEND_MUTEX = 2,
  PARSPAN_DEPEND_SET = 3,
  PARSPAN_DEPEND_ALL = 4,
} ParspanDependence;

typedef enum {
  PARSPAN_NOTICE_RUNTIME = 1,         /* text: a runtime that reports to us */
  PARSPAN_NOTICE_RUNTIME_LOADED = 2,  /* text: a runtime in the process, observed or not */
  PARSPAN_NOTICE_RUNTIME_HIDDEN = 3,  /* text: a runtime that ran regions without reporting */
  PARSPAN_NOTICE_RUNTIME_SWAPPED = 4, /* up to 1.1. text: a libomp that stood in for libgomp */
  PARSPAN_NOTICE_RUNTIME_STOPPED = 5, /* number: the tick when it stopped reporting */
  PARSPAN_NOTICE_UNMEASURED = 6,      /* text: a construct that is not modelled */
  PARSPAN_NOTICE_NO_COUNTER = 7,      /* number: the clock asked for; text: why not cycles */
  PARSPAN_NOTICE_USER_CYCLES = 8,     /* the counter leaves the kernel out */
  PARSPAN_NOTICE_ORPHAN_TASKS = 9,    /* tasks outside any parallel region */
  PARSPAN_NOTICE_SITE_LIMIT = 10,
  PARSPAN_NOTICE_EXPIRED = 11,   /* the process outlived its deadline */
  PARSPAN_NOTICE_LEFT_OUT = 12,  /* number: a role that `--events auto` lacks; text: it and why */
  PARSPAN_NOTICE_MPI = 14,       /* its MPI calls are intercepted */
  PARSPAN_NOTICE_OFFLOADED = 15, /* a target region went to a device */
  PARSPAN_NOTICE_MESSAGES = 16,  /* its MPI calls give their messages */
  PARSPAN_N_NOTICES
} ParspanNotice;
