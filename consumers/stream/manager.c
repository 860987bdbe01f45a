#include "consumers/stream/manager.h"

#include <inttypes.h>

#include "base/memory.h"
#include "consumers/stream/task_plan.h"

#define LOOK_PERIOD (500 * MILLISECOND)
#define BACKOFF_MIN (100 * MILLISECOND)
#define HOUR (3600 * SECOND)
/* The clock may gain this much on the monotonic one between two looks. */
#define DRIFT_MAX ((int64_t)(2 * SECOND))
#define DOUBT_MAX (24 * HOUR)

enum { DOUBLINGS_MAX = 7, SAMPLES_IN_A_DELAY = 32 };

struct tail_sample {
    uint64_t at, end;
};

/* What a leader knows beyond the catalogue. All zero when it is elected. */
struct term {
    uint64_t ballot, awaited_slot, version, look_at;
    VECTOR(struct tail_sample) samples;
    uint64_t ripe;
    uint32_t setbacks[TASK_KINDS];
    uint64_t retry_at[TASK_KINDS];
    uint64_t tidy_as_of[TASK_KINDS], layout_version, overdue;

    int64_t trusted; /* The time, as of `trusted_at`. */
    uint64_t trusted_at, doubted_at;
};

struct manager {
    struct host *host;
    struct ordering *ordering;
    const struct warden *warden;
    struct archive_options options;
    struct term term;
};

struct manager *manager_create(struct host *host, struct ordering *ordering,
                               const struct warden *warden, const struct archive_options *options)
{
    struct manager *manager = NEW(struct manager);
    *manager = (struct manager){host, ordering, warden, *options};
    return manager;
}

void manager_destroy(struct manager *manager)
{
    vector_free(&manager->term.samples);
    free(manager);
}

static bool propose(struct manager *manager, const struct message *command)
{
    manager->term.awaited_slot = ordering_propose(manager->ordering, command);
    return true;
}

/* A jump that the monotonic clock does not explain is believed only when it has lasted as long as
 * it is, or for a day. A new leader starts from the last tick, and so doubts any downtime too. */
static int64_t trusted_time(struct manager *manager, int64_t wall)
{
    struct term *term = &manager->term;
    const struct archive *archive = &ordering_catalogue(manager->ordering)->archive;
    int64_t ticked_at = archive->retention.rules.count > 0 ? archive->facts.ticked_at : 0;
    uint64_t now = manager->host->network.clock.now;
    int64_t explained = term->trusted_at ? term->trusted + (int64_t)(now - term->trusted_at)
                        : ticked_at      ? ticked_at
                                         : wall;
    int64_t jump = wall - explained;
    if (jump > DRIFT_MAX && !term->doubted_at) {
        term->doubted_at = now;
        if ((uint64_t)jump > 2 * HOUR)
            manager->host->note(manager->host,
                                "the time has jumped by %" PRIu64 " hours: retention will wait up "
                                "to a day before it goes by that",
                                (uint64_t)jump / HOUR);
    }
    bool is_believed =
        jump <= DRIFT_MAX || now - term->doubted_at >= MIN((uint64_t)jump, DOUBT_MAX);
    term->trusted = is_believed ? wall : explained;
    term->trusted_at = now;
    term->doubted_at = is_believed ? 0 : term->doubted_at;
    return term->trusted;
}

/* With nothing to trim, it still ticks each hour, so that the next leader has little to doubt. */
static bool tick_if_due(struct manager *manager)
{
    const struct catalogue *catalogue = ordering_catalogue(manager->ordering);
    int64_t wall = paxos_wall_time(ordering_paxos(manager->ordering));
    if (wall <= 0)
        return false;
    int64_t time = trusted_time(manager, wall);
    return catalogue->archive.retention.rules.count > 0 &&
           (time - catalogue->archive.facts.ticked_at >= (int64_t)HOUR ||
            catalogue_has_expired(catalogue, time)) &&
           propose(manager, MESSAGE(MSG_TICK, .tick = {time}));
}

/* By the monotonic clock, as the log's time may have jumped ahead, and never goes back. */
static void ripen(struct manager *manager)
{
    struct term *term = &manager->term;
    uint64_t now = manager->host->network.clock.now, delay = manager->options.delay;
    uint64_t end = ordering_catalogue(manager->ordering)->tail + 1;
    if (term->samples.count == 0
            ? end > term->ripe
            : end > vector_last(&term->samples).end &&
                  now - vector_last(&term->samples).at >= delay / SAMPLES_IN_A_DELAY)
        vector_push(&term->samples, (struct tail_sample){now, end});
    for (; term->samples.count > 0 && now - term->samples.items[0].at >= delay;
         vector_shift(&term->samples))
        term->ripe = term->samples.items[0].end;
}

static bool is_overdue(const void *warden, uint32_t node)
{
    return warden_is_overdue(warden, node);
}

static uint64_t room_of(const void *warden, uint32_t node)
{
    return warden_room(warden, node);
}

static struct prospect survey(struct manager *manager)
{
    const struct catalogue *catalogue = ordering_catalogue(manager->ordering);
    const struct archive_options *options = &manager->options;
    struct prospect prospect = {.catalogue = catalogue,
                                .is_overdue = is_overdue,
                                .room_of = room_of,
                                .context = manager->warden,
                                .random = &manager->host->network.random,
                                .extent_bytes = options->extent_bytes,
                                .bytes_a_position = warden_bytes_a_position(manager->warden),
                                .due = catalogue->archive.facts.wanted};
    if (options->is_on_demand)
        return prospect;
    ripen(manager);
    int64_t aged =
        paxos_wall_time(ordering_paxos(manager->ordering)) - (int64_t)options->extent_age;
    prospect.ripe = manager->term.ripe;
    prospect.due = MAX(prospect.due,
                       MIN(prospect.ripe, timeline_position(&catalogue->archive.retention, aged)));
    return prospect;
}

static bool may_try(struct manager *manager, enum task_kind kind)
{
    struct term *term = &manager->term;
    uint64_t now = manager->host->network.clock.now;
    uint32_t setbacks = ordering_catalogue(manager->ordering)->archive.facts.setbacks[kind];
    if (setbacks != term->setbacks[kind])
        term->retry_at[kind] =
            setbacks ? now + (BACKOFF_MIN << MIN(setbacks - 1, DOUBLINGS_MAX)) : 0;
    term->setbacks[kind] = setbacks;
    return now >= term->retry_at[kind];
}

/* What was in order may no longer be, once the layout has changed or a node has become overdue. */
static void watch_nodes(struct manager *manager, const struct layout *layout)
{
    struct term *term = &manager->term;
    uint64_t overdue = 0;
    for (uint32_t node = 0; node < ordering_catalogue(manager->ordering)->archive.loads.count;
         node++)
        overdue += warden_is_overdue(manager->warden, node);
    if (term->layout_version != layout->version || term->overdue != overdue)
        memset(term->tidy_as_of, 0, sizeof term->tidy_as_of);
    term->layout_version = layout->version;
    term->overdue = overdue;
}

static bool assign(struct manager *manager)
{
    static const enum task_kind by_urgency[] = {TASK_REPAIR, TASK_ARCHIVE, TASK_REWRITE, TASK_CODE};
    const struct task *stranded = plan_abandonment(ordering_catalogue(manager->ordering));
    if (stranded)
        return propose(manager,
                       MESSAGE(MSG_TASK_END,
                               .task_end = {stranded->id, .trouble = "a node is down or leaving"}));
    struct prospect prospect = survey(manager);
    struct task task;
    watch_nodes(manager, &prospect.catalogue->layout);
    for (const enum task_kind *kind = by_urgency; kind < by_urgency + LENGTH(by_urgency); kind++) {
        uint64_t *tidy_as_of = &manager->term.tidy_as_of[*kind];
        enum verdict verdict =
            may_try(manager, *kind) ? plan_task(&prospect, *kind, *tidy_as_of, &task) : MUST_WAIT;
        if (verdict == TASK_PLANNED)
            return propose(manager, MESSAGE(MSG_ASSIGN, .assign = {{&task, 1}}));
        if (verdict == NOTHING_TO_DO)
            *tidy_as_of = prospect.catalogue->archive.facts.version;
    }
    return false;
}

void manager_advance(struct manager *manager)
{
    const struct paxos *paxos = ordering_paxos(manager->ordering);
    const struct catalogue *catalogue = ordering_catalogue(manager->ordering);
    struct term *term = &manager->term;
    if (!ordering_can_propose(manager->ordering))
        return;
    if (term->ballot != paxos_ballot(paxos)) {
        vector_free(&term->samples);
        *term = (struct term){.ballot = paxos_ballot(paxos)};
    }
    if (ordering_applied(manager->ordering) < term->awaited_slot)
        return;
    uint64_t version = MAX(catalogue->archive.facts.version, catalogue->layout.version);
    bool is_time = clock_every(&manager->host->network.clock, &term->look_at, LOOK_PERIOD);
    if (is_time && tick_if_due(manager))
        term->version = 0;
    else if (is_time || term->version != version) {
        term->version = version;
        assign(manager);
    }
}
