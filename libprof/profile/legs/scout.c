/* Cuts a thread's events into legs. */
#include "profile/legs/pools.h"

#define MIXER UINT64_C(0x9e3779b97f4a7c15)
#define DEEPEST_TEAM 64U
#define LEGS_BETWEEN_SWEEPS 4096U

typedef struct {
  ParspanScout *scout;
  ParspanLegPools *pools;
  GArray *samples;
  uint64_t event_ns;
  uint64_t work_end_ns; /* the same, or when a wait began that this event ends */
} Reader;

static ParspanScoutedTeam *top_of(const ParspanScout *scout) {
  return scout->teams.count ? &scout->teams.at[scout->teams.count - 1] : NULL;
}

/* In a team of one that was started from a leg, only a body further out can be that leg's. A member
 * of an inner team has no use for those. */
void parspan_scout_catch_up(ParspanScout *scout, GArray *samples, uint64_t now_ns) {
  const ParspanScoutedTeam *team = top_of(scout);
  ParspanSampleRange range = parspan_samples_between(samples, scout->taken_ns, now_ns);
  for (guint i = 0; team && i < range.count; i++) {
    ParspanActivity *activities = range.at[i].activities;
    if (team->is_serial || (scout->teams.count == 1 && activities[1].doing))
      activities[0] = activities[1];
  }
  scout->taken_ns = MAX(scout->taken_ns, now_ns);
}

static uint64_t mix_in(uint64_t key, uint64_t place, uint8_t tag) {
  return (key ^ key >> 29 ^ place << 8 ^ tag) * MIXER;
}

static void end_leg(const Reader *reader, uint64_t end_ns, uint8_t tag) {
  ParspanScout *scout = reader->scout;
  ParspanScoutedTeam *team = top_of(scout);
  if (!team->has_leg)
    return;
  uint64_t start_key = team->leg.key;
  team->has_leg = false;
  team->leg.end_ns = MAX(end_ns, team->leg.start_ns);
  team->leg.key = mix_in(start_key, team->has_moved ? team->place : 0, tag);
  team->leg.end_key = team->has_moved ? mix_in(0, team->place, tag) : 0;
  if (team->index >= scout->first_leg)
    scout->legs.at[team->index - scout->first_leg] = team->leg;
  ParspanSampleRange range = parspan_samples_between(reader->samples, team->leg.start_ns, end_ns);
  if (range.count)
    parspan_scout_catch_up(scout, reader->samples, end_ns);
  parspan_leg_pools_add(reader->pools, &team->leg, start_key, range);
}

static void begin_leg(const Reader *reader, uint64_t chunks) {
  ParspanScout *scout = reader->scout;
  ParspanScoutedTeam *team = top_of(scout);
  team->leg.start_ns = reader->event_ns;
  team->leg.end_ns = UINT64_MAX;
  team->leg.key = mix_in(0, team->place, scout->event.tag);
  team->leg.absent_ns = 0;
  team->leg.chunks = chunks;
  team->leg.site = team->site;
  team->leg.is_plain = true;
  team->index = scout->first_leg + PARSPAN_VECTOR_PUSH(scout->legs, 0);
  scout->legs.at[scout->legs.count - 1] = team->leg;
  team->has_leg = true;
  team->has_moved = false;
}

/* Places are told apart within their region, whose own is in the high half. */
static void move_to(ParspanScoutedTeam *team, uint64_t place) {
  team->place = (team->place >> 32 << 32) | (uint32_t)place;
  team->has_moved = true;
}

static void enter_team(const Reader *reader) {
  ParspanScout *scout = reader->scout;
  uint32_t size = (uint32_t)CLAMP(scout->event.operands[1], 1, PARSPAN_ID_STEP);
  bool is_serial = (scout->forks_serially && size == 1) || scout->teams.count >= DEEPEST_TEAM;
  parspan_scout_catch_up(scout, reader->samples, reader->event_ns);
  PARSPAN_VECTOR_PUSH(scout->teams, .leg = {.rank = MIN(scout->rank, size - 1), .team = size},
                      .place = scout->place << 32, .is_serial = is_serial);
  if (!is_serial)
    begin_leg(reader, 0);
}

/* gcc marks no end of a single, so a static loop may follow within it. */
static void pass_construct(const Reader *reader, ParspanScoutedTeam *team) {
  const ParspanEvent *event = &reader->scout->event;
  const ParspanSites *sites = *reader->pools->sites;
  bool begins = event->tag == PARSPAN_EVENT_CONSTRUCT || event->tag == PARSPAN_EVENT_SOLO;
  if (begins) {
    team->site = parspan_sites_find(sites, event->operands[0]);
    move_to(team, ~event->operands[0]);
  }
  end_leg(reader, reader->event_ns, event->tag);
  if (event->tag == PARSPAN_EVENT_END_CONSTRUCT ||
      sites->at[team->site].kind == PARSPAN_SITE_SINGLE)
    begin_leg(reader, 0);
  else if (event->tag == PARSPAN_EVENT_SHARE && event->operands[0] > 1)
    begin_leg(reader, event->operands[0]);
}

static void pass_in_team(const Reader *reader, ParspanScoutedTeam *team) {
  const ParspanScout *scout = reader->scout;
  uint8_t tag = scout->event.tag;
  if (tag == PARSPAN_EVENT_PLACE || tag == PARSPAN_EVENT_EXPLICIT_BARRIER)
    move_to(team, tag == PARSPAN_EVENT_PLACE ? scout->place : ~scout->event.operands[0]);
  switch (tag) {
  case PARSPAN_EVENT_BARRIER:
  case PARSPAN_EVENT_EXPLICIT_BARRIER:
  case PARSPAN_EVENT_LEAVE_TEAM:
    end_leg(reader, reader->work_end_ns, PARSPAN_EVENT_BARRIER);
    break;
  case PARSPAN_EVENT_JOIN_BARRIER:
    end_leg(reader, reader->work_end_ns, PARSPAN_EVENT_BARRIER);
    begin_leg(reader, 0);
    break;
  case PARSPAN_EVENT_CONSTRUCT:
  case PARSPAN_EVENT_SOLO:
  case PARSPAN_EVENT_PIECE:
  case PARSPAN_EVENT_SHARE:
  case PARSPAN_EVENT_END_CONSTRUCT:
    pass_construct(reader, team);
    break;
  default:
    team->leg.is_plain &= tag == PARSPAN_EVENT_PLACE || tag == PARSPAN_EVENT_TICK;
  }
}

static bool matters(uint8_t tag) {
  static const bool tags[256] = {
      [PARSPAN_EVENT_PLACE] = true,         [PARSPAN_EVENT_RANK] = true,
      [PARSPAN_EVENT_FORK] = true,          [PARSPAN_EVENT_ENTER_TEAM] = true,
      [PARSPAN_EVENT_LEAVE_TEAM] = true,    [PARSPAN_EVENT_BARRIER] = true,
      [PARSPAN_EVENT_JOIN_BARRIER] = true,  [PARSPAN_EVENT_EXPLICIT_BARRIER] = true,
      [PARSPAN_EVENT_CONSTRUCT] = true,     [PARSPAN_EVENT_SOLO] = true,
      [PARSPAN_EVENT_PIECE] = true,         [PARSPAN_EVENT_SHARE] = true,
      [PARSPAN_EVENT_END_CONSTRUCT] = true, [PARSPAN_EVENT_TICK] = true};
  return tags[tag];
}

static void pass(Reader *reader) {
  ParspanScout *scout = reader->scout;
  const ParspanEvent *event = &scout->event;
  const ParspanPart *part = reader->pools->part;
  ParspanScoutedTeam *team = top_of(scout);
  scout->now_ns = reader->event_ns =
      MAX(parspan_part_ticks_to_ns(part, event->ticks), scout->now_ns);
  reader->work_end_ns =
      scout->wait_ticks ? parspan_part_ticks_to_ns(part, scout->wait_ticks) : reader->event_ns;
  if (event->tag == PARSPAN_EVENT_PLACE)
    scout->place = event->operands[0];
  if (event->tag == PARSPAN_EVENT_RANK)
    scout->rank = (uint32_t)event->operands[0];
  if (event->tag == PARSPAN_EVENT_FORK)
    scout->forks_serially =
        event->operands[1] == PARSPAN_TEAM_SERIAL || event->operands[1] == PARSPAN_TEAM_UNSURE;
  if (team && !team->is_serial)
    pass_in_team(reader, team);
  if (event->tag == PARSPAN_EVENT_ENTER_TEAM) {
    enter_team(reader);
    scout->forks_serially = false;
  } else if (event->tag == PARSPAN_EVENT_LEAVE_TEAM && team) {
    parspan_scout_catch_up(scout, reader->samples, reader->event_ns);
    scout->teams.count--;
  }
}

/* As in the builder, the whole shortfall of CPU time belongs to the last interval. */
static void read_clock(const Reader *reader) {
  ParspanScout *scout = reader->scout;
  const ParspanEvent *event = &scout->event;
  double wall_ns = (double)(event->ticks - scout->asked_ticks) * reader->pools->part->ns_per_tick;
  double absent_ns = CLAMP(wall_ns - (double)event->cpu_ns, 0, PARSPAN_LONGEST_NS);
  for (uint32_t i = 0; scout->asked_ticks && i < MIN(scout->teams.count, DEEPEST_TEAM); i++)
    scout->teams.at[i].leg.absent_ns += (uint64_t)absent_ns;
  scout->asked_ticks = event->resume_ticks;
}

static void forget_legs(ParspanScout *scout) {
  uint32_t done = scout->next_leg - 1;
  memmove(scout->legs.at, scout->legs.at + done, (scout->legs.count - done) * sizeof(ParspanLeg));
  scout->legs.count -= done;
  scout->next_leg -= done;
  scout->first_leg += done;
}

void parspan_scout_read(ParspanScout *scout, ParspanLegPools *pools, const ParspanChunk *chunk,
                        GArray *samples) {
  Reader reader = {.scout = scout, .pools = pools, .samples = samples};
  if (scout->next_leg > LEGS_BETWEEN_SWEEPS + scout->legs.count / 2)
    forget_legs(scout);
  parspan_decoder_start(&scout->decoder, chunk);
  while (parspan_decoder_next(&scout->decoder, &scout->event)) {
    if (G_UNLIKELY(scout->event.has_clock))
      read_clock(&reader);
    if (G_UNLIKELY(matters(scout->event.tag)))
      pass(&reader);
    else if (scout->teams.count)
      top_of(scout)->leg.is_plain = false;
    scout->wait_ticks = scout->event.tag == PARSPAN_EVENT_WAIT ? scout->event.ticks : 0;
  }
}

uint64_t parspan_scout_next_ns(const ParspanScout *scout) {
  return scout->next_leg < scout->legs.count ? scout->legs.at[scout->next_leg].start_ns
                                             : UINT64_MAX;
}

const ParspanLeg *parspan_scout_take(ParspanScout *scout, uint64_t now_ns) {
  const ParspanLeg *leg = NULL;
  while (parspan_scout_next_ns(scout) < now_ns)
    leg = &scout->legs.at[scout->next_leg++];
  return leg;
}

const ParspanLeg *parspan_scout_current(const ParspanScout *scout) {
  return &scout->legs.at[scout->next_leg - 1];
}

void parspan_scout_clear(ParspanScout *scout) {
  g_free(scout->teams.at);
  g_free(scout->legs.at);
}
