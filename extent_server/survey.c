/* Finds the garbage. When a trim or drop touches an extent, its first holder that is up compares
 * its table of topics with what is left. That an extent is dead is exact; that it is mostly dead is
 * an estimate, and at worst costs a rewrite. */
#include "extent_server/load.h"

#define REST MILLISECOND
#define ASK_AGAIN_AFTER (2 * SECOND)
/* With more than this many live bytes for each dead one, an extent is not worth rewriting. */
#define LIVE_FOR_DEAD_MAX 15

static bool is_ours(const struct extent_server *server, const struct extent_facts *extent)
{
    uint32_t missing = extent_missing(extent, server->network->layout);
    unsigned first = (unsigned)__builtin_ctz(~missing);
    return extent->id &&
           extent->holders[first < code_pieces(extent->code) ? first : 0] == server->network->self;
}

static void schedule(struct surveyor *surveyor, struct due_survey survey)
{
    size_t at = vector_search(&surveyor->due, due, due->position < survey.position);
    if (at < surveyor->due.count && surveyor->due.items[at].position == survey.position)
        surveyor->due.items[at].due_at = MIN(surveyor->due.items[at].due_at, survey.due_at);
    else
        vector_insert(&surveyor->due, at, survey);
    struct due_survey *due = &surveyor->due.items[at];
    due->touched_at = MAX(due->touched_at, survey.touched_at);
    surveyor->look_at = MIN(surveyor->look_at, survey.due_at);
}

void survey_touch(struct extent_server *server, struct range range)
{
    const struct archive *archive = server->archive;
    uint64_t now = server->network->clock.now;
    for (size_t at = archive_search(archive, range.first);
         at < archive->extents.count && ranges_overlap(archive->extents.items[at].range, range);
         at++)
        if (is_ours(server, &archive->extents.items[at]))
            schedule(&server->surveyor,
                     (struct due_survey){archive->extents.items[at].range.first, now, now});
}

/* How many positions of the range have been dropped from the topic since the extent was written. */
static uint64_t count_dropped(const struct trims *trims, const struct extent_facts *extent,
                              const char *topic, struct range range)
{
    uint64_t count = 0;
    for (const struct drop *drop; (drop = drops_from(&trims->drops, topic, range.first)) &&
                                  ranges_overlap(drop->facts.range, range);
         range.first = drop->facts.range.end) {
        struct range part = range_within(drop->facts.range, range);
        count += drop->facts.version > extent->purged_as_of ? part.end - part.first : 0;
    }
    return count;
}

struct remains {
    bool has_any, has_dropped;
    double bytes;
};

static struct remains measure(const struct trims *trims, const struct extent_facts *extent,
                              struct slice shares)
{
    struct remains remains = {0};
    struct topic_share share;
    const char *topic;
    while (strip_next_share(&shares, &share, &topic)) {
        uint64_t kept = trims_count_kept(trims, topic, share.tally.range);
        uint64_t dropped = count_dropped(trims, extent, topic, share.tally.range);
        double part = MIN((double)kept / (double)MAX(share.kept, 1),
                          1 - (double)dropped / (double)share.tally.records);
        remains.has_any |= kept > 0;
        remains.has_dropped |= dropped > 0;
        remains.bytes += MAX(part, 0) * (double)share.tally.bytes;
    }
    return remains;
}

static bool has_new_drops(const struct trims *trims, const struct extent_facts *extent)
{
    vector_each (drop, &trims->drops.ranges)
        if (drop->facts.version > extent->purged_as_of &&
            ranges_overlap(drop->facts.range, extent->range))
            return true;
    return false;
}

/* The finding may be lost, so the extent is looked at again. */
static void report(struct extent_server *server, const struct extent_facts *extent,
                   enum finding finding)
{
    struct due_survey again = server->surveyor.current;
    again.due_at = server->network->clock.now + ASK_AGAIN_AFTER;
    schedule(&server->surveyor, again);
    link_send(server->to_leader,
              MESSAGE(MSG_SURVEY, .survey = {extent->id, extent->range.first, finding,
                                             server->network->self, server->version}));
}

/* Retention may be about to take the rest. The less there is to gain, the longer that is waited
 * for. */
static uint64_t rewrite_delay(const struct extent_server *server, double live, double dead)
{
    double cost = MAX(live / dead, 1);
    return (uint64_t)MIN((double)server->options.settle_time * cost * cost, (double)(NEVER / 4));
}

static void judge(struct extent_server *server, const struct extent_facts *extent,
                  struct slice shares)
{
    struct surveyor *surveyor = &server->surveyor;
    struct remains remains = measure(server->trims, extent, shares);
    struct due_survey settled = surveyor->current;
    double dead = (double)extent->bytes - remains.bytes;
    if (!remains.has_any) {
        report(server, extent, FOUND_DEAD);
    } else if (extent->is_sparse) {
        return;
    } else if (remains.has_dropped && surveyor->is_pressed) {
        report(server, extent, FOUND_SPARSE);
    } else if (remains.bytes < LIVE_FOR_DEAD_MAX * dead) {
        settled.due_at = settled.touched_at + rewrite_delay(server, remains.bytes, dead);
        if (settled.due_at > server->network->clock.now)
            schedule(surveyor, settled);
        else
            report(server, extent, FOUND_SPARSE);
    } else if (!remains.has_dropped && has_new_drops(server->trims, extent)) {
        report(server, extent, FOUND_CLEAN);
    }
}

static void finish(struct extent_server *server)
{
    struct surveyor *surveyor = &server->surveyor;
    const struct lookup *lookup = surveyor->lookup;
    const struct extent_facts *extent =
        archive_extent_at(server->archive, surveyor->current.position);
    struct due_survey again = surveyor->current;
    again.due_at = server->network->clock.now + ASK_AGAIN_AFTER;
    if (lookup->load->error.code)
        schedule(surveyor, again);
    else if (extent->id == lookup->extent.id)
        judge(server, extent, lookup->load->table);
    lookup_free(&surveyor->lookup);
    surveyor->look_at = server->network->clock.now + REST;
}

static void begin(struct extent_server *server)
{
    struct surveyor *surveyor = &server->surveyor;
    const struct extent_facts *extent =
        archive_extent_at(server->archive, surveyor->current.position);
    if (!is_ours(server, extent) || extent->range.first >= server->trims->highest)
        return;
    if (extent->range.end <= trims_floor(server->trims))
        report(server, extent, FOUND_DEAD);
    else
        surveyor->lookup = lookup_start(server, extent, "");
}

static void look(struct extent_server *server)
{
    struct surveyor *surveyor = &server->surveyor;
    uint64_t now = server->network->clock.now;
    surveyor->look_at = NEVER;
    for (size_t at = 0; at < surveyor->due.count; at++) {
        surveyor->current = surveyor->due.items[at];
        surveyor->look_at = MIN(surveyor->look_at, MAX(surveyor->current.due_at, now + REST));
        if (surveyor->current.due_at <= now) {
            vector_remove(&surveyor->due, at);
            begin(server);
            return;
        }
    }
}

void survey_advance(struct extent_server *server)
{
    struct surveyor *surveyor = &server->surveyor;
    struct clock *clock = &server->network->clock;
    /* A change of health changes whose they are. Drops are forgotten only by rewriting. */
    bool is_pressed = server->trims->drops.bytes > DROPS_BYTES_MAX / 2;
    if (surveyor->layout_version != server->network->layout->version ||
        is_pressed > surveyor->is_pressed)
        survey_touch(server, (struct range){1, server->trims->highest});
    surveyor->layout_version = server->network->layout->version;
    surveyor->is_pressed = is_pressed;

    if (!surveyor->lookup && clock->now >= surveyor->look_at)
        look(server);
    if (surveyor->lookup && lookup_is_done(surveyor->lookup))
        finish(server);
    if (!surveyor->lookup)
        clock_wake_at(clock, MAX(surveyor->look_at, clock->now + 1));
}
