/* Finds the garbage. When a trim or drop touches an extent, its first holder that is up reads its
 * tables, and tells the catalogue if it is to be deleted or rewritten. */
#include "extent_server/garbage.h"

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

/* A touch has no estimate, and leaves the last one as it is. */
static void schedule(struct surveyor *surveyor, struct due_survey survey)
{
    size_t at = vector_search(&surveyor->due, due, due->position < survey.position);
    if (at == surveyor->due.count || surveyor->due.items[at].position != survey.position)
        vector_insert(&surveyor->due, at, survey);
    struct due_survey *due = &surveyor->due.items[at];
    survey.due_at = MIN(survey.due_at, due->due_at);
    if (survey.dead_bytes)
        *due = survey;
    due->due_at = survey.due_at;
}

static void look_again(struct extent_server *server, uint64_t at)
{
    server->surveyor.current.due_at = at;
    schedule(&server->surveyor, server->surveyor.current);
}

void survey_touch(struct extent_server *server, struct range range)
{
    const struct archive *archive = server->archive;
    uint64_t now = server->network->clock.now;
    server->surveyor.look_at = 0;
    for (size_t at = archive_search(archive, range.first);
         at < archive->extents.count && ranges_overlap(archive->extents.items[at].range, range);
         at++)
        if (is_ours(server, &archive->extents.items[at]))
            schedule(&server->surveyor,
                     (struct due_survey){archive->extents.items[at].range.first, now});
}

/* The finding may be lost, so the extent is looked at again. */
static void report(struct extent_server *server, const struct extent_facts *extent,
                   enum finding finding)
{
    look_again(server, server->network->clock.now + ASK_AGAIN_AFTER);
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
                  struct garbage garbage)
{
    struct due_survey *current = &server->surveyor.current;
    uint64_t now = server->network->clock.now, live = extent->bytes - garbage.bytes;
    if (current->dead_bytes != garbage.bytes)
        *current = (struct due_survey){current->position, now, garbage.bytes, now};
    bool is_worth_it = live < LIVE_FOR_DEAD_MAX * garbage.bytes;
    uint64_t rewrite_at =
        garbage.has_dropped && server->surveyor.is_pressed ? now
        : is_worth_it ? current->since + rewrite_delay(server, (double)live, (double)garbage.bytes)
                      : NEVER;
    if (garbage.is_all)
        report(server, extent, FOUND_DEAD);
    else if (rewrite_at <= now && !extent->is_sparse)
        report(server, extent, FOUND_SPARSE);
    else if (!garbage.has_dropped && garbage_is_suspected(server->trims, extent))
        report(server, extent, FOUND_CLEAN);
    else if (rewrite_at != NEVER && !extent->is_sparse)
        look_again(server, rewrite_at);
}

/* One delete can touch every extent, so it rests for longer after a large table. */
static void take_tables(struct extent_server *server)
{
    struct surveyor *surveyor = &server->surveyor;
    const struct load *shares = surveyor->lookup->load, *strips = surveyor->strips;
    const struct extent_facts *extent =
        archive_extent_at(server->archive, surveyor->current.position);
    uint64_t now = server->network->clock.now;
    if (shares->error.code || (strips && strips->error.code)) {
        look_again(server, now + ASK_AGAIN_AFTER);
    } else if (extent->id == surveyor->lookup->extent.id) {
        struct garbage garbage =
            garbage_measure(server->trims, extent, shares->table,
                            strips_in(strips ? strips->table : (struct slice){0}));
        if (garbage.needs_strips && !strips) {
            surveyor->strips = load_table(server, extent, strips_place(extent));
            network_advance_again(server->network);
            return;
        }
        judge(server, extent, garbage);
    }
    surveyor->rest_until =
        now + REST + time_to_move(shares->table.size, server->options.repair_rate / 4 + 1);
    lookup_free(&surveyor->lookup);
    load_free(&surveyor->strips);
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
    surveyor->rest_until = now + REST;
    for (size_t at = 0; at < surveyor->due.count; at++) {
        surveyor->current = surveyor->due.items[at];
        surveyor->look_at = MIN(surveyor->look_at, surveyor->current.due_at);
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

    if (!surveyor->lookup && clock_due(clock, MAX(surveyor->look_at, surveyor->rest_until)))
        look(server);
    if (surveyor->lookup && lookup_is_done(surveyor->lookup) &&
        (!surveyor->strips || load_is_done(surveyor->strips)))
        take_tables(server);
    if (!surveyor->lookup)
        clock_wake_at(clock, MAX(surveyor->look_at, surveyor->rest_until));
}
