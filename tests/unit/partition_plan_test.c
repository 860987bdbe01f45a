/* What the Partition Manager decides, with the catalogue applying each decision. */
#include "base/memory.h"
#include "consumers/partition/plan.h"
#include "ordering/catalogue.h"
#include "ordering/snapshot.h"
#include "tests/unit/test.h"

enum { NODES = 4 };

static const struct partition_options options = {
    .split_bytes = 1000, .split_load = 100, .merge_delay = 60 * SECOND, .room_bytes = 100};

/* A store's load and size. Every server is level with the log, and has been for a while. */
struct store {
    const char *name;
    uint64_t load, bytes;
};

struct rig {
    struct catalogue catalogue;
    struct layout *layout;
    struct partition_map *map;
    struct server_news news[NODES];
    struct store stores[2];
    uint64_t slot, idle_for, target_lag;
    uint32_t stuck; /* A node that has nothing, and does not catch up. */
    struct error error;
};

static bool commit(struct rig *rig, const struct message *command)
{
    struct msg_answer answer;
    return catalogue_apply(&rig->catalogue, ++rig->slot, command, &answer, &rig->error);
}

static bool change(struct rig *rig, struct msg_partition command)
{
    command.name = command.name ? command.name : "";
    return commit(rig, MESSAGE(MSG_PARTITION, .partition = command));
}

static void forget_news(struct rig *rig)
{
    for (size_t node = 0; node < NODES; node++) {
        vector_free(&rig->news[node].reports);
        vector_free(&rig->news[node].split_points);
    }
}

static void report(struct rig *rig, const struct partition_facts *facts, uint32_t node)
{
    struct partition_report made = {facts->id, facts->version, 10 * SECOND,
                                    node == facts->target ? rig->target_lag : 0, rig->idle_for};
    const char *point = "";
    for (const struct store *store = rig->stores; store < rig->stores + LENGTH(rig->stores);
         store++) {
        if (!name_range_has(map_names(rig->map, facts), store->name))
            continue;
        bool is_worth_it =
            (made.load && store->load) || made.bytes + store->bytes > options.split_bytes;
        point = store > rig->stores && is_worth_it ? store->name : point;
        made.load += store->load;
        made.bytes += store->bytes;
    }
    made.position = rig->catalogue.tail;
    if (node == rig->stuck)
        made = (struct partition_report){made.id, made.version, made.age, NEVER};
    struct server_news *news = &rig->news[node];
    size_t at = vector_search(&news->reports, other, other->id < made.id);
    vector_insert(&news->reports, at, made);
    vector_insert(&news->split_points, at, (char *)point);
}

/* Returns how many changes it took to come to rest. */
static unsigned settle(struct rig *rig)
{
    for (unsigned changes = 0;; changes++) {
        struct msg_partition command;
        forget_news(rig);
        vector_each (facts, &rig->map->partitions)
            for (uint32_t node = 0; node < NODES; node++)
                if (partition_is_on(facts, node))
                    report(rig, facts, node);
        if (!partitions_plan(rig->layout, rig->news, &options, &command))
            return changes;
        assert_true(change(rig, command));
        assert_in_range(changes, 0, 20);
    }
}

/* Nodes 0 and 1 fail together. */
static void set_up(struct rig *rig)
{
    struct layout layout = {1, 1, POLICY_MASK, 1, 3};
    for (int node = 0; node < NODES; node++)
        layout_add_node(&layout, "address", "", node < 2 ? "rack" : "",
                        ROLE_STORAGE | ROLE_ORDERING);
    layout_add_shard(&layout, (uint32_t[]){0, 2, 3});
    *rig = (struct rig){.slot = 1, .stores = {{"a"}, {"b"}}, .stuck = NO_NODE};
    for (int node = 0; node < NODES; node++)
        rig->news[node].room = 100 * options.split_bytes;
    catalogue_init(&rig->catalogue, &layout);
    layout_free(&layout);
    rig->layout = &rig->catalogue.layout;
    rig->map = &rig->layout->map;
    rig->catalogue.tail = 10;
    assert_true(change(rig, (struct msg_partition){.action = PARTITION_CREATE}));
    settle(rig);
}

static void tear_down(struct rig *rig)
{
    forget_news(rig);
    catalogue_free(&rig->catalogue);
}

static const struct partition_facts *partition_of(const struct rig *rig, const char *name)
{
    return map_route(rig->map, TABLE_EVENTS, name);
}

static bool take(struct rig *rig, struct partition_facts facts)
{
    return change(rig, (struct msg_partition){0, PARTITION_TAKE, .id = facts.id,
                                              .version = facts.version, .owner = facts.owner});
}

TEST(a_standby_in_another_domain_takes_over_and_the_old_owner_is_fenced)
{
    struct rig rig;
    set_up(&rig);
    struct partition_facts before = *partition_of(&rig, "a");
    assert_int_equal(before.owner, 0);
    assert_int_equal(before.standby, 2);
    assert_true(take(&rig, before));
    assert_int_equal(rig.catalogue.registry.claims.count, 1);

    rig.layout->nodes.items[0].facts.health = HEALTH_DOWN;
    assert_int_equal(settle(&rig), 1);
    assert_int_equal(partition_of(&rig, "a")->owner, 2);
    assert_int_equal(rig.catalogue.registry.claims.count, 0);
    assert_false(take(&rig, before));

    /* The old owner has the keys, so it is waited for as the standby. */
    assert_int_equal(partition_of(&rig, "a")->standby, 0);
    rig.news[0].is_overdue = true;
    settle(&rig);
    assert_int_equal(partition_of(&rig, "a")->standby, 1);
    tear_down(&rig);
}

TEST(a_move_waits_until_its_target_is_level)
{
    struct rig rig;
    set_up(&rig);
    rig.target_lag = SECOND;
    assert_true(change(&rig, (struct msg_partition){.action = PARTITION_MOVE, .target = 3}));
    assert_int_equal(settle(&rig), 0);
    rig.target_lag = MILLISECOND;
    settle(&rig);
    assert_int_equal(partition_of(&rig, "a")->owner, 3);
    tear_down(&rig);
}

TEST(a_plan_that_a_move_overtakes_does_not_call_it_off)
{
    struct rig rig;
    struct msg_partition planned;
    set_up(&rig);
    rig.map->partitions.items[0].standby = NO_NODE;
    assert_true(partitions_plan(rig.layout, rig.news, &options, &planned));
    assert_true(change(&rig, (struct msg_partition){.action = PARTITION_MOVE, .target = 3}));
    assert_false(change(&rig, planned));
    settle(&rig);
    assert_int_equal(partition_of(&rig, "a")->owner, 3);
    tear_down(&rig);
}

TEST(busy_stores_are_parted_and_merged_again_when_idle)
{
    struct rig rig;
    set_up(&rig);
    rig.stores[0].load = 5000;
    assert_int_equal(settle(&rig), 0);
    rig.stores[1].load = 2000;
    settle(&rig);
    assert_int_not_equal(partition_of(&rig, "a")->owner, partition_of(&rig, "b")->owner);

    rig.stores[0].load = rig.stores[1].load = 0;
    assert_int_equal(settle(&rig), 0);
    rig.idle_for = options.merge_delay;
    settle(&rig);
    assert_int_equal(rig.map->partitions.count, 1);
    tear_down(&rig);
}

TEST(large_stores_are_parted_and_stay_so)
{
    struct rig rig;
    set_up(&rig);
    rig.stores[0].bytes = rig.stores[1].bytes = 600;
    rig.idle_for = options.merge_delay;
    settle(&rig);
    assert_int_not_equal(partition_of(&rig, "a")->owner, partition_of(&rig, "b")->owner);
    tear_down(&rig);
}

TEST(a_draining_node_gives_up_its_partitions)
{
    struct rig rig;
    set_up(&rig);
    rig.layout->nodes.items[0].facts.standing = NODE_DRAINING;
    settle(&rig);
    assert_false(partition_is_on(partition_of(&rig, "a"), 0));
    assert_int_not_equal(partition_of(&rig, "a")->standby, NO_NODE);
    tear_down(&rig);
}

/* The owner is node 0 and the standby node 2. */
static void fill_owner_and_standby(struct rig *rig)
{
    rig->stores[0].bytes = 500;
    rig->layout->nodes.items[0].facts.health = HEALTH_FULL;
    rig->layout->nodes.items[2].facts.health = HEALTH_FULL;
    rig->news[1].room = rig->news[3].room = 600;
}

TEST(full_nodes_give_up_their_copies_only_for_nodes_that_can_hold_them)
{
    struct rig rig;
    set_up(&rig);
    fill_owner_and_standby(&rig);
    assert_int_equal(settle(&rig), 0);
    rig.news[3].room = 1100;
    settle(&rig);
    assert_int_equal(partition_of(&rig, "a")->owner, 3);
    assert_int_equal(partition_of(&rig, "a")->standby, 0);
    tear_down(&rig);
}

TEST(a_node_is_not_given_more_than_it_can_hold_while_it_catches_up)
{
    struct rig rig;
    set_up(&rig);
    assert_true(change(&rig, (struct msg_partition){.action = PARTITION_SPLIT, .name = "b"}));
    fill_owner_and_standby(&rig);
    rig.stores[1].bytes = rig.stores[0].bytes;
    rig.news[3].room = 1100;
    rig.stuck = 3;
    settle(&rig);
    assert_int_equal(partition_is_on(partition_of(&rig, "a"), 3) +
                         partition_is_on(partition_of(&rig, "b"), 3),
                     1);
    tear_down(&rig);
}

TEST(a_full_owner_that_cannot_catch_up_yields_to_a_full_standby_that_has_more)
{
    struct rig rig;
    set_up(&rig);
    fill_owner_and_standby(&rig);
    rig.stuck = 0;
    assert_int_equal(settle(&rig), 1);
    assert_int_equal(partition_of(&rig, "a")->owner, 2);
    tear_down(&rig);
}

TEST(a_standby_stays_while_the_owner_has_no_whole_copy)
{
    struct rig rig;
    set_up(&rig);
    rig.stuck = 0;
    rig.layout->nodes.items[2].facts.health = HEALTH_FULL;
    assert_int_equal(settle(&rig), 0);
    rig.stuck = NO_NODE;
    assert_int_equal(settle(&rig), 1);
    assert_int_equal(partition_of(&rig, "a")->standby, 3);
    tear_down(&rig);
}

TEST(the_owners_copy_is_the_one_kept_when_both_are_down)
{
    struct rig rig;
    set_up(&rig);
    rig.layout->nodes.items[0].facts.health = rig.layout->nodes.items[2].facts.health = HEALTH_DOWN;
    assert_int_equal(settle(&rig), 1);
    assert_int_equal(partition_of(&rig, "a")->standby, 0);
    tear_down(&rig);
}

static uint64_t write_checkpoint(struct rig *rig, uint64_t partition)
{
    assert_true(change(rig, (struct msg_partition){.action = PARTITION_BEGIN_CHECKPOINT}));
    struct checkpoint_facts written = {rig->slot, .records = 5};
    assert_false(change(rig, (struct msg_partition){.action = PARTITION_BEGIN_CHECKPOINT}));
    rig->catalogue.tail += written.records;
    assert_true(change(rig, (struct msg_partition){.action = PARTITION_END_CHECKPOINT,
                                                   .id = partition,
                                                   .checkpoint = {&written, 1}}));
    return written.id;
}

TEST(a_checkpoint_is_kept_while_either_half_of_a_split_needs_it)
{
    struct rig rig;
    set_up(&rig);
    struct msg_partition discard = {.action = PARTITION_DISCARD_CHECKPOINT,
                                    .id = write_checkpoint(&rig, partition_of(&rig, "a")->id)};
    assert_true(change(&rig, (struct msg_partition){.action = PARTITION_SPLIT, .name = "b"}));
    write_checkpoint(&rig, partition_of(&rig, "a")->id);
    assert_false(change(&rig, discard));
    write_checkpoint(&rig, partition_of(&rig, "b")->id);
    assert_true(change(&rig, discard));
    assert_int_equal(
        trims_count_kept(&rig.catalogue.trims, CHECKPOINTS_TOPIC, (struct range){11, 26}), 10);
    assert_int_equal(rig.catalogue.archive.facts.dropped_to, 0);

    /* Neither half's has all of the whole. */
    assert_true(change(&rig, (struct msg_partition){.action = PARTITION_MERGE, .name = "b"}));
    assert_int_equal(partition_of(&rig, "a")->checkpoint, 0);
    tear_down(&rig);
}

TEST(a_trim_of_the_whole_log_spares_events_also_after_a_snapshot)
{
    struct rig rig;
    struct catalogue copy = {0};
    byte_vector snapshot = {0};
    set_up(&rig);
    rig.catalogue.tail = 100;
    assert_true(commit(&rig, MESSAGE(MSG_TRIM, .trim = {"", 90})));
    catalogue_snapshot(&rig.catalogue, &snapshot);
    assert_true(catalogue_restore(&copy, slice_of(&snapshot)));
    assert_int_equal(trims_first(&copy.trims, "plain"), 90);
    assert_int_equal(trims_first(&copy.trims, "events/a"), 11);
    assert_int_equal(trims_floor(&copy.trims), 11);
    assert_int_equal(copy.layout.map.partitions.count, 1);
    catalogue_free(&copy);
    vector_free(&snapshot);
    tear_down(&rig);
}

RUN_TESTS(
    cmocka_unit_test(a_standby_in_another_domain_takes_over_and_the_old_owner_is_fenced),
    cmocka_unit_test(a_move_waits_until_its_target_is_level),
    cmocka_unit_test(a_plan_that_a_move_overtakes_does_not_call_it_off),
    cmocka_unit_test(busy_stores_are_parted_and_merged_again_when_idle),
    cmocka_unit_test(large_stores_are_parted_and_stay_so),
    cmocka_unit_test(a_draining_node_gives_up_its_partitions),
    cmocka_unit_test(full_nodes_give_up_their_copies_only_for_nodes_that_can_hold_them),
    cmocka_unit_test(a_node_is_not_given_more_than_it_can_hold_while_it_catches_up),
    cmocka_unit_test(a_full_owner_that_cannot_catch_up_yields_to_a_full_standby_that_has_more),
    cmocka_unit_test(a_standby_stays_while_the_owner_has_no_whole_copy),
    cmocka_unit_test(the_owners_copy_is_the_one_kept_when_both_are_down),
    cmocka_unit_test(a_checkpoint_is_kept_while_either_half_of_a_split_needs_it),
    cmocka_unit_test(a_trim_of_the_whole_log_spares_events_also_after_a_snapshot))
