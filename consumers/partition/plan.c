#include "consumers/partition/plan.h"

#include "base/memory.h"

/* A move pauses its partition for about as long as the target lags. One that never gets close is
 * given this much more for each second that it has tried. */
#define HANDOVER_LAG (40 * MILLISECOND)
#define HANDOVER_SLACK (2 * MILLISECOND)
#define READY_LAG SECOND
/* By then an owner has measured its load, or has had time to be ready. */
#define SETTLED_AFTER (2 * SECOND)
/* A move must leave the busier of its two servers with at most this share of what the busier had.
 */
#define WORTH_MOVING 0.85
enum { SMALL_SHARE = 4 };

struct burden {
    uint64_t load, bytes, roles;
    uint64_t owed; /* Bytes that its copies have yet to take. */
};

struct planner {
    const struct layout *layout;
    const struct server_news *news;
    const struct partition_options *options;
    struct burden *burdens; /* By node. */
    bool is_settled;        /* Every partition stays where it is, and has been measured there. */
    struct msg_partition *command;
};

static size_t report_index(const struct planner *planner, const struct partition_facts *facts,
                           uint32_t node)
{
    if (node == NO_NODE)
        return SIZE_MAX;
    const struct server_news *news = &planner->news[node];
    size_t at = vector_search(&news->reports, report, report->id < facts->id);
    return at < news->reports.count && news->reports.items[at].id == facts->id &&
                   news->reports.items[at].version == facts->version
               ? at
               : SIZE_MAX;
}

static struct partition_report report_of(const struct planner *planner,
                                         const struct partition_facts *facts, uint32_t node)
{
    size_t at = report_index(planner, facts, node);
    return at == SIZE_MAX ? (struct partition_report){.lag = NEVER}
                          : planner->news[node].reports.items[at];
}

static bool is_up(const struct planner *planner, uint32_t node)
{
    return node != NO_NODE && layout_node(planner->layout, node)->standing < NODE_LOST &&
           layout_node(planner->layout, node)->health != HEALTH_DOWN;
}

static bool is_fit(const struct planner *planner, uint32_t node)
{
    return can_take_partition(planner->layout, node);
}

static bool is_full(const struct planner *planner, uint32_t node)
{
    return node != NO_NODE && layout_node(planner->layout, node)->health == HEALTH_FULL;
}

static uint64_t size_of(const struct planner *planner, const struct partition_facts *facts)
{
    return MAX(report_of(planner, facts, facts->owner).bytes,
               report_of(planner, facts, facts->standby).bytes);
}

static bool is_measured(const struct planner *planner, const struct partition_facts *facts)
{
    return report_of(planner, facts, facts->owner).age >= SETTLED_AFTER;
}

/* A copy that is given up for one that cannot be built may never be built again, as the log takes
 * the room that it leaves. One that is being built is not compact, so it counts twice. */
static bool can_hold(const struct planner *planner, const struct partition_facts *facts,
                     uint32_t node)
{
    return is_fit(planner, node) &&
           (partition_is_on(facts, node) ||
            planner->news[node].room >=
                2 * (size_of(planner, facts) + planner->burdens[node].owed) +
                    planner->options->room_bytes / 2);
}

static bool is_leaving(const struct planner *planner, uint32_t node)
{
    return node != NO_NODE && layout_node(planner->layout, node)->standing != NODE_ACTIVE;
}

static bool fail_together(const struct layout *layout, uint32_t one, uint32_t other)
{
    const char *domain = layout->nodes.items[one].domain;
    return other != NO_NODE && *domain && strcmp(domain, layout->nodes.items[other].domain) == 0;
}

/* The node with the fewest partitions that can hold this one, and if possible in another domain. */
static uint32_t choose_beside(const struct planner *planner, const struct partition_facts *facts,
                              uint32_t other)
{
    uint32_t best = NO_NODE;
    uint64_t best_cost = UINT64_MAX;
    for (uint32_t node = 0; node < planner->layout->nodes.count; node++) {
        uint64_t cost = planner->burdens[node].roles +
                        (fail_together(planner->layout, node, other) ? 4 * PARTITIONS_MAX : 0);
        if (node != other && cost < best_cost && can_hold(planner, facts, node)) {
            best = node;
            best_cost = cost;
        }
    }
    return best;
}

static bool assign(const struct planner *planner, const struct partition_facts *facts,
                   uint32_t owner, uint32_t standby, uint32_t target)
{
    *planner->command = (struct msg_partition){.action = PARTITION_ASSIGN,
                                               .id = facts->id,
                                               .version = facts->version,
                                               .old_target = facts->target,
                                               .owner = owner,
                                               .standby = standby,
                                               .target = target};
    return true;
}

static bool move(const struct planner *planner, const struct partition_facts *facts,
                 uint32_t target)
{
    return assign(planner, facts, facts->owner, facts->standby, target);
}

/* The old owner stays on as the standby, since it has the keys. */
static bool hand_over(const struct planner *planner, const struct partition_facts *facts,
                      uint32_t heir)
{
    bool keeps_standby = heir != facts->standby && facts->standby != NO_NODE &&
                         (is_leaving(planner, facts->owner) ||
                          (!is_fit(planner, facts->owner) && is_fit(planner, facts->standby)));
    return assign(planner, facts, heir, keeps_standby ? facts->standby : facts->owner,
                  heir == facts->target ? NO_NODE : facts->target);
}

/* A standby that is full does not follow the log, but it may lack less than a full owner does. */
static bool is_outdone(const struct planner *planner, const struct partition_facts *facts)
{
    struct partition_report owner = report_of(planner, facts, facts->owner),
                            standby = report_of(planner, facts, facts->standby);
    if (owner.lag <= READY_LAG || owner.age <= SETTLED_AFTER ||
        table_facts[facts->table].is_derived)
        return false;
    return (is_fit(planner, facts->standby) && standby.lag < READY_LAG) ||
           (is_full(planner, facts->owner) && is_up(planner, facts->standby) &&
            standby.position > owner.position);
}

static uint32_t roomiest(const struct planner *planner)
{
    uint32_t best = NO_NODE;
    for (uint32_t node = 0; node < planner->layout->nodes.count; node++)
        if (is_up(planner, node) && layout_can_store(planner->layout, node) &&
            !layout_is_emulated(planner->layout, node) &&
            (best == NO_NODE || planner->news[node].room > planner->news[best].room))
            best = node;
    return best;
}

static bool fail_over(const struct planner *planner, const struct partition_facts *facts)
{
    if (is_up(planner, facts->owner))
        return is_outdone(planner, facts) && hand_over(planner, facts, facts->standby);
    uint32_t heir = is_up(planner, facts->standby)  ? facts->standby
                    : is_up(planner, facts->target) ? facts->target
                                                    : choose_beside(planner, facts, NO_NODE);
    /* A node that may lack the room is better than none. */
    if (heir == NO_NODE)
        heir = roomiest(planner);
    return heir != NO_NODE && hand_over(planner, facts, heir);
}

/* A full owner first has to say how large the partition is. */
static uint32_t refuge_for(const struct planner *planner, const struct partition_facts *facts)
{
    if (is_fit(planner, facts->standby))
        return facts->standby;
    return is_full(planner, facts->owner) && !is_measured(planner, facts)
               ? NO_NODE
               : choose_beside(planner, facts, facts->owner);
}

static bool see_move_through(const struct planner *planner, const struct partition_facts *facts)
{
    if (facts->target == NO_NODE) {
        uint32_t refuge = refuge_for(planner, facts);
        return is_up(planner, facts->owner) && !is_fit(planner, facts->owner) &&
               refuge != NO_NODE && move(planner, facts, refuge);
    }
    if (!is_fit(planner, facts->target))
        return move(planner, facts, NO_NODE);
    struct partition_report target = report_of(planner, facts, facts->target);
    return target.lag < HANDOVER_LAG + target.age / SECOND * HANDOVER_SLACK &&
           hand_over(planner, facts, facts->target);
}

/* Not while its copy may be the only whole one, or a move may yet leave a better one. */
static bool can_spare_standby(const struct planner *planner, const struct partition_facts *facts)
{
    return facts->target == NO_NODE && is_measured(planner, facts) &&
           (table_facts[facts->table].is_derived ||
            report_of(planner, facts, facts->owner).lag < READY_LAG);
}

static bool has_heard_from_all(const struct planner *planner)
{
    for (uint32_t node = 0; node < planner->layout->nodes.count; node++)
        if (is_fit(planner, node) && planner->news[node].room == 0)
            return false;
    return true;
}

static bool find_standby(const struct planner *planner, const struct partition_facts *facts)
{
    uint32_t standby = facts->standby;
    bool must_go = is_leaving(planner, standby);
    bool is_wanted =
        is_up(planner, standby)
            ? (must_go || is_full(planner, standby)) && can_spare_standby(planner, facts)
            : standby == NO_NODE || must_go || planner->news[standby].is_overdue;
    if (facts->owner == NO_NODE || !is_wanted || !has_heard_from_all(planner))
        return false;
    uint32_t chosen = choose_beside(planner, facts, facts->owner);
    return (chosen != NO_NODE || must_go) &&
           assign(planner, facts, facts->owner, chosen, facts->target);
}

static bool is_worth_moving(uint64_t part, uint64_t from, uint64_t to)
{
    return (double)MAX(to + part, from - part) < WORTH_MOVING * (double)from;
}

static uint64_t burden_on(const struct planner *planner, uint32_t node, bool by_load)
{
    return by_load ? planner->burdens[node].load : planner->burdens[node].bytes;
}

/* Where a part of the owner's burden would be better off, or NO_NODE. The standby needs no copy. */
static uint32_t relief_for(const struct planner *planner, const struct partition_facts *facts,
                           uint64_t part, bool by_load)
{
    uint64_t from = burden_on(planner, facts->owner, by_load);
    uint32_t best = NO_NODE;
    for (uint32_t node = 0; node < planner->layout->nodes.count; node++) {
        uint64_t to = burden_on(planner, node, by_load);
        if (!is_worth_moving(part, from, to) || !can_hold(planner, facts, node))
            continue;
        if (node == facts->standby)
            return node;
        if (best == NO_NODE || to < burden_on(planner, best, by_load))
            best = node;
    }
    return best;
}

static bool change_range(const struct planner *planner, enum partition_action action,
                         const struct partition_facts *facts, const char *name)
{
    *planner->command =
        (struct msg_partition){.action = action, .table = facts->table, .name = name};
    return true;
}

static bool split(const struct planner *planner, const struct partition_facts *facts)
{
    struct partition_report report = report_of(planner, facts, facts->owner);
    const char *point =
        planner->news[facts->owner].split_points.items[report_index(planner, facts, facts->owner)];
    struct name_range names = map_names(&planner->layout->map, facts);
    return planner->layout->map.partitions.count < PARTITIONS_MAX && name_range_has(names, point) &&
           strcmp(point, names.low) != 0 &&
           (report.bytes > planner->options->split_bytes ||
            relief_for(planner, facts, report.load / 2, true) != NO_NODE) &&
           change_range(planner, PARTITION_SPLIT, facts, point);
}

/* Busy partitions move for their load alone, and quiet ones for their size, so that neither undoes
 * the other. Those that are small and quiet are left to merge. */
static bool balance(const struct planner *planner, const struct partition_facts *facts)
{
    const struct partition_options *options = planner->options;
    struct partition_report report = report_of(planner, facts, facts->owner);
    struct burden burden = planner->burdens[facts->owner];
    uint32_t target = NO_NODE;
    if (report.load * SMALL_SHARE >= options->split_load)
        target = burden.load >= options->split_load ? relief_for(planner, facts, report.load, true)
                                                    : NO_NODE;
    else if (report.bytes * SMALL_SHARE >= options->split_bytes &&
             burden.bytes >= options->split_bytes)
        target = relief_for(planner, facts, report.bytes, false);
    return target != NO_NODE && move(planner, facts, target);
}

static bool merge(const struct planner *planner, const struct partition_facts *upper)
{
    const char *low = map_names(&planner->layout->map, upper).low;
    if (!*low)
        return false;
    const struct partition_facts *lower = upper - 1;
    struct partition_report above = report_of(planner, upper, upper->owner),
                            below = report_of(planner, lower, lower->owner);
    if (MIN(above.idle_for, below.idle_for) < planner->options->merge_delay ||
        (above.bytes + below.bytes) * SMALL_SHARE >= planner->options->split_bytes ||
        !can_hold(planner, upper, lower->owner))
        return false;
    return upper->owner == lower->owner ? change_range(planner, PARTITION_MERGE, upper, low)
                                        : move(planner, upper, lower->owner);
}

static void count_owed(struct planner *planner, const struct partition_facts *facts, uint32_t node)
{
    struct partition_report report = report_of(planner, facts, node);
    if (node != NO_NODE && report.lag > READY_LAG)
        planner->burdens[node].owed += MAX(size_of(planner, facts), report.bytes) - report.bytes;
}

static void weigh(struct planner *planner)
{
    vector_each (facts, &planner->layout->map.partitions) {
        struct partition_report report = report_of(planner, facts, facts->owner);
        planner->is_settled &= facts->target == NO_NODE && is_measured(planner, facts);
        count_owed(planner, facts, facts->owner);
        count_owed(planner, facts, facts->standby);
        if (facts->target != facts->standby)
            count_owed(planner, facts, facts->target);
        if (facts->standby != NO_NODE)
            planner->burdens[facts->standby].roles++;
        if (facts->owner == NO_NODE)
            continue;
        planner->burdens[facts->owner].roles += 2;
        planner->burdens[facts->owner].load += report.load;
        planner->burdens[facts->owner].bytes += report.bytes;
    }
}

typedef bool rule(const struct planner *planner, const struct partition_facts *facts);

static bool follow(const struct planner *planner, rule *const *rules)
{
    for (; *rules; rules++)
        vector_each (facts, &planner->layout->map.partitions)
            if ((*rules)(planner, facts))
                return true;
    return false;
}

bool partitions_plan(const struct layout *layout, const struct server_news *news,
                     const struct partition_options *options, struct msg_partition *command)
{
    static rule *const needs[] = {fail_over, see_move_through, find_standby, NULL};
    static rule *const wishes[] = {balance, split, merge, NULL};
    struct planner planner = {
        layout, news,   options, allocate_zeroed(layout->nodes.count, sizeof *planner.burdens),
        true,   command};
    weigh(&planner);
    bool found = follow(&planner, needs) || (planner.is_settled && follow(&planner, wishes));
    free(planner.burdens);
    return found;
}
