#include "consumers/partition/manager.h"

#include "base/memory.h"
#include "consumers/partition/plan.h"

/* A discard that the catalogue refuses is not asked for again at once. */
#define DISCARD_PERIOD (2 * SECOND)

struct partition_manager {
    struct host *host;
    struct ordering *ordering;
    const struct warden *warden;
    struct partition_options options;
    VECTOR(struct server_news) news; /* By node. */
    uint64_t ballot, awaited_slot, layout_version, discard_at;
    bool has_news, has_tags;
};

static void forget(struct server_news *news)
{
    vector_each (point, &news->split_points)
        free(*point);
    vector_free(&news->split_points);
    vector_free(&news->reports);
    news->room = 0;
}

static void follow_layout(struct partition_manager *manager)
{
    uint64_t ballot = paxos_ballot(ordering_paxos(manager->ordering));
    if (manager->ballot != ballot) {
        vector_each (news, &manager->news)
            forget(news);
        manager->ballot = ballot;
        manager->awaited_slot = manager->layout_version = 0;
    }
    while (manager->news.count < manager->host->network.layout->nodes.count)
        vector_push(&manager->news, (struct server_news){0});
}

static void on_pulse(void *owner, uint32_t node, const struct msg_pulse *pulse)
{
    struct partition_manager *manager = owner;
    follow_layout(manager);
    struct server_news *news = &manager->news.items[node];
    forget(news);
    manager->has_tags |= pulse->has_tags;
    manager->has_news = true;
    news->room = pulse->room;
    for (size_t i = 0; i < MIN(pulse->partitions.count, pulse->split_points.count); i++) {
        vector_push(&news->reports, pulse->partitions.items[i]);
        vector_push(&news->split_points, copy_string(pulse->split_points.items[i]));
    }
}

struct partition_manager *partition_manager_create(struct host *host, struct ordering *ordering,
                                                   struct warden *warden,
                                                   const struct partition_options *options)
{
    struct partition_manager *manager = NEW(struct partition_manager);
    *manager = (struct partition_manager){host, ordering, warden, *options};
    warden_share_pulses(warden, on_pulse, manager);
    return manager;
}

void partition_manager_destroy(struct partition_manager *manager)
{
    vector_each (news, &manager->news)
        forget(news);
    vector_free(&manager->news);
    free(manager);
}

static bool tidy_checkpoints(struct partition_manager *manager, const struct catalogue *catalogue,
                             struct msg_partition *command)
{
    const struct partition_map *map = &catalogue->layout.map;
    const struct bookmark *hold = registry_lowest_hold(&catalogue->registry, CHECKPOINTS_TOPIC);
    uint64_t now = manager->host->network.clock.now;
    vector_each (checkpoint, &map->checkpoints) {
        const struct node_facts *writer =
            layout_node(&catalogue->layout, (uint32_t)checkpoint->writer);
        if (!checkpoint->range.end &&
            (writer->health == HEALTH_DOWN || writer->standing >= NODE_LOST)) {
            *command = (struct msg_partition){.action = PARTITION_END_CHECKPOINT,
                                              .checkpoint = {checkpoint, 1}};
            return true;
        }
        if (checkpoint->range.end && !map_uses_checkpoint(map, checkpoint->id) &&
            now >= manager->discard_at &&
            (!hold || hold->facts.position >= checkpoint->range.end)) {
            *command = (struct msg_partition){.action = PARTITION_DISCARD_CHECKPOINT,
                                              .id = checkpoint->id};
            manager->discard_at = now + DISCARD_PERIOD;
            return true;
        }
    }
    return false;
}

static bool choose(struct partition_manager *manager, const struct catalogue *catalogue,
                   struct msg_partition *command)
{
    const struct layout *layout = &catalogue->layout;
    if (manager->has_tags && !map_route(&layout->map, TABLE_TAGS, "")) {
        *command = (struct msg_partition){.action = PARTITION_CREATE, .table = TABLE_TAGS};
        return true;
    }
    if (layout->map.partitions.count == 0)
        return false;
    for (uint32_t node = 0; node < layout->nodes.count; node++)
        manager->news.items[node].is_overdue = warden_is_overdue(manager->warden, node);
    return partitions_plan(layout, manager->news.items, &manager->options, command) ||
           tidy_checkpoints(manager, catalogue, command);
}

static void report(struct host *host, const struct layout *layout,
                   const struct msg_partition *command)
{
    const struct partition_facts *facts = map_partition(&layout->map, command->id);
    if (command->action == PARTITION_SPLIT || command->action == PARTITION_MERGE)
        host->note(host, "%s the table %s at \"%s\"",
                   command->action == PARTITION_SPLIT ? "splitting" : "merging",
                   table_facts[command->table].name, command->name);
    else if (command->action == PARTITION_ASSIGN && command->owner != facts->owner)
        host->note(host, "node %u is to own the partition of %s from \"%s\"",
                   layout_node(layout, command->owner)->number, table_facts[facts->table].name,
                   map_names(&layout->map, facts).low);
}

void partition_manager_advance(struct partition_manager *manager)
{
    const struct catalogue *catalogue = ordering_catalogue(manager->ordering);
    struct msg_partition command;
    if (!ordering_can_propose(manager->ordering))
        return;
    follow_layout(manager);
    if (ordering_applied(manager->ordering) < manager->awaited_slot ||
        (!manager->has_news && manager->layout_version == catalogue->layout.version))
        return;
    manager->has_news = false;
    manager->layout_version = catalogue->layout.version;
    if (!choose(manager, catalogue, &command))
        return;
    report(manager->host, &catalogue->layout, &command);
    manager->awaited_slot =
        ordering_propose(manager->ordering, MESSAGE(MSG_PARTITION, .partition = command));
}
