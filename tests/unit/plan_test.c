/* What the leader decides, with the catalogue applying each decision. */
#include "base/memory.h"
#include "ordering/catalogue.h"
#include "reconfig/placement.h"
#include "reconfig/plan.h"
#include "tests/unit/test.h"

struct rig {
    struct catalogue catalogue;
    const struct layout *layout;
    struct observation seen[16];
    uint64_t slot;
};

/* A node for each letter, which is its domain, or a dot for none. One shard, with a record. */
static void set_up(struct rig *rig, enum policy policy, uint32_t f, const char *domains)
{
    struct layout layout = {1, 1, policy, f, policy_copies(policy, f)};
    uint32_t servers[COPIES_MAX];
    *rig = (struct rig){.layout = &rig->catalogue.layout, .slot = 1};
    for (uint32_t node = 0; domains[node]; node++) {
        char domain[] = {(char)(domains[node] == '.' ? 0 : domains[node]), 0};
        layout_add_node(&layout, "", "", domain,
                        ROLE_STORAGE | (node <= 2 * f ? ROLE_ORDERING : 0));
    }
    for (size_t node = 0; node < LENGTH(rig->seen); node++)
        rig->seen[node].address = "";
    assert_true(placement_choose(&layout, NULL, servers));
    layout_add_shard(&layout, servers);
    catalogue_init(&rig->catalogue, &layout);
    layout_free(&layout);
    rig->catalogue.tail = rig->catalogue.shards.items[0].ordered = 1;
}

static bool commit(struct rig *rig, struct msg_change change)
{
    struct msg_answer answer;
    struct error error;
    change.address = change.address ? change.address : "";
    change.directory = change.domain = "";
    return catalogue_apply(&rig->catalogue, ++rig->slot, MESSAGE(MSG_CHANGE, .change = change),
                           &answer, &error);
}

/* Returns how many changes it took to come to rest. */
static unsigned settle(struct rig *rig)
{
    unsigned changes = 0;
    for (struct plan plan; plan_next(rig->layout, rig->seen, &plan); changes++) {
        assert_true(commit(rig, plan.change));
        assert_in_range(changes, 0, 20);
    }
    return changes;
}

static const struct layout_shard *newest(const struct rig *rig)
{
    return &vector_last(&rig->layout->shards);
}

static bool newest_has(const struct rig *rig, uint32_t node)
{
    return layout_column(rig->layout, (uint32_t)rig->layout->shards.count - 1, node) >= 0;
}

TEST(each_policy_survives_f_failures_in_its_own_way)
{
    for (uint32_t f = 1; f <= COPIES_MAX / 2; f++) {
        for (enum policy policy = 0; policy < POLICY_COUNT; policy++) {
            struct rig rig;
            set_up(&rig, policy, f, &"......."[6 - 2 * f]);
            for (uint32_t node = 0; node < f; node++)
                rig.seen[node].health = HEALTH_DOWN;
            settle(&rig);
            uint32_t last = (uint32_t)rig.layout->shards.count - 1;
            assert_true(layout_is_writable(rig.layout, last));
            assert_int_equal(last, policy != POLICY_MASK);
            assert_int_equal(newest(&rig)->number, policy == POLICY_FINALIZE);
            catalogue_free(&rig.catalogue);
        }
    }
}

TEST(with_no_server_to_spare_it_waits)
{
    struct rig rig;
    set_up(&rig, POLICY_REPLACE, 1, "...");
    rig.seen[0] = rig.seen[2] = (struct observation){HEALTH_DOWN, true, .address = ""};
    assert_int_equal(settle(&rig), 2);
    assert_false(layout_is_writable(rig.layout, 0));

    rig.seen[2] = rig.seen[1];
    settle(&rig);
    assert_true(layout_is_writable(rig.layout, 1));
    assert_int_equal(layout_shard(rig.layout, 0)->joiner, 2);
    catalogue_free(&rig.catalogue);
}

TEST(copies_wait_for_the_repair_delay_and_stop_if_the_node_returns)
{
    struct rig rig;
    set_up(&rig, POLICY_MASK, 1, "....");
    rig.seen[1].health = HEALTH_DOWN;
    assert_int_equal(settle(&rig), 1);

    rig.seen[1].is_overdue = true;
    settle(&rig);
    assert_true(newest_has(&rig, 3));
    assert_int_equal(layout_shard(rig.layout, 0)->joiner, 3);

    rig.seen[1] = rig.seen[0];
    settle(&rig);
    assert_int_equal(layout_shard(rig.layout, 0)->joiner, NO_NODE);
    catalogue_free(&rig.catalogue);
}

TEST(a_shard_never_crowds_a_domain_to_stay_open)
{
    struct rig rig;
    set_up(&rig, POLICY_REPLACE, 1, "aaabb");
    assert_true(newest_has(&rig, 0) && newest_has(&rig, 3));
    rig.seen[3].health = HEALTH_DOWN;
    settle(&rig);
    assert_true(newest_has(&rig, 0) && newest_has(&rig, 4));
    rig.seen[4].health = HEALTH_DOWN;
    assert_int_equal(settle(&rig), 1);
    catalogue_free(&rig.catalogue);
}

TEST(shards_spread_again_when_a_domain_comes_back)
{
    struct rig rig;
    set_up(&rig, POLICY_REPLACE, 1, "aaab");
    assert_true(
        commit(&rig, (struct msg_change){.kind = CHANGE_DRAIN_NODE, .node = 3, .value = 1}));
    settle(&rig);
    assert_false(newest_has(&rig, 3));
    rig.catalogue.tail = rig.catalogue.shards.items[1].ordered = 2;
    assert_true(commit(&rig, (struct msg_change){.kind = CHANGE_DRAIN_NODE, .node = 3}));
    settle(&rig);
    assert_true(newest_has(&rig, 3));
    assert_int_equal(layout_shard(rig.layout, 1)->joiner, 3);
    catalogue_free(&rig.catalogue);
}

TEST(one_blocked_link_moves_a_shard_once)
{
    struct rig rig;
    set_up(&rig, POLICY_FINALIZE, 1, "...");
    rig.seen[0].unreachable.items = &(uint32_t){1};
    rig.seen[0].unreachable.count = 1;
    assert_int_equal(settle(&rig), 1);
    assert_false(newest_has(&rig, 0) && newest_has(&rig, 1));
    catalogue_free(&rig.catalogue);
}

TEST(a_lost_node_is_removed_only_when_its_successor_has_its_copies)
{
    struct rig rig;
    struct msg_change replace = {.kind = CHANGE_REPLACE_NODE, .node = 1, .address = "new"};
    set_up(&rig, POLICY_MASK, 1, "...");
    assert_false(commit(&rig, replace));
    assert_false(
        commit(&rig, (struct msg_change){.kind = CHANGE_DRAIN_NODE, .node = 1, .value = 1}));
    rig.seen[1].health = HEALTH_DOWN;
    settle(&rig);
    assert_true(commit(&rig, replace));
    rig.seen[3].address = "new";
    settle(&rig);
    assert_int_equal(layout_find_node(rig.layout, 1), 3);
    assert_true(layout_node(rig.layout, 3)->votes && !layout_node(rig.layout, 1)->votes);
    assert_int_equal(layout_node(rig.layout, 1)->standing, NODE_LOST);

    /* Until then, a second loss could take the last copy. */
    rig.seen[2].health = HEALTH_DOWN;
    settle(&rig);
    assert_false(commit(
        &rig, (struct msg_change){.kind = CHANGE_REPLACE_NODE, .node = 2, .address = "other"}));
    assert_true(commit(&rig, (struct msg_change){.kind = CHANGE_HAS_WHOLE, .node = 3}));
    settle(&rig);
    assert_int_equal(layout_node(rig.layout, 1)->standing, NODE_REMOVED);
    catalogue_free(&rig.catalogue);
}

RUN_TESTS(cmocka_unit_test(each_policy_survives_f_failures_in_its_own_way),
          cmocka_unit_test(with_no_server_to_spare_it_waits),
          cmocka_unit_test(copies_wait_for_the_repair_delay_and_stop_if_the_node_returns),
          cmocka_unit_test(a_shard_never_crowds_a_domain_to_stay_open),
          cmocka_unit_test(shards_spread_again_when_a_domain_comes_back),
          cmocka_unit_test(one_blocked_link_moves_a_shard_once),
          cmocka_unit_test(a_lost_node_is_removed_only_when_its_successor_has_its_copies))
