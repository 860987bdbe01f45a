/* Local cuts go through the aggregators' tally, become a cut, and are applied to the catalogue. */
#include "aggregator/tally.h"
#include "base/memory.h"
#include "base/random.h"
#include "ordering/cuts.h"
#include "ordering/history.h"
#include "ordering/snapshot.h"
#include "tests/unit/test.h"

struct cluster {
    struct tally leaf, root;
    struct catalogue catalogue;
    uint64_t slot;
    struct msg_answer answer;
    struct error error;
    uint8_t copies, quorum;
    uint64_t segments[2][3]; /* By shard and server. */
};

/* Through the encoding, as Paxos would carry it. */
static bool commit(struct cluster *cluster, const struct message *command)
{
    byte_vector value = {0};
    struct message decoded;
    message_encode(command, &value);
    assert_true(message_decode(value.items, value.count, &decoded));
    bool applied = catalogue_apply(&cluster->catalogue, ++cluster->slot, &decoded, &cluster->answer,
                                   &cluster->error);
    message_release(&decoded);
    vector_free(&value);
    return applied;
}

static void start(struct cluster *cluster, uint8_t copies, uint8_t quorum)
{
    *cluster = (struct cluster){.slot = 1, .copies = copies, .quorum = quorum};
    struct layout layout = {1, 1, copies == 3 ? POLICY_MASK : POLICY_FINALIZE, 1, copies};
    uint32_t servers[] = {0, 1, 2, 3, 4, 5};
    for (uint32_t server = 0; server < 2U * copies; server++)
        layout_add_node(&layout, "", "", "", ROLE_STORAGE | ROLE_ORDERING);
    layout_add_shard(&layout, servers);
    layout_add_shard(&layout, servers + copies);
    catalogue_init(&cluster->catalogue, &layout);
    layout_free(&layout);
    tally_reset(&cluster->leaf, 2);
    tally_reset(&cluster->root, 2);
    /* Last first, so that the order of opening cannot stand in for the order of the servers. */
    for (uint32_t server = 2 * copies; server-- > 0;) {
        assert_true(commit(cluster, MESSAGE(MSG_OPEN, .open = {server / copies, server, 1})));
        cluster->segments[server / copies][server % copies] = cluster->slot;
    }
}

static void stop(struct cluster *cluster)
{
    tally_free(&cluster->leaf);
    tally_free(&cluster->root);
    catalogue_free(&cluster->catalogue);
}

static void report_synced(struct cluster *cluster, uint32_t shard, uint8_t server, uint64_t first,
                          uint64_t second, uint64_t synced)
{
    struct shard_report part = {synced, shard, 2, server, cluster->quorum};
    struct segment_count counts[] = {{cluster->segments[shard][0], first},
                                     {cluster->segments[shard][1], second}};
    assert_true(tally_add(&cluster->leaf, &part, counts));
}

/* A server's counts of the segments of its shard's first two servers. */
static void report(struct cluster *cluster, uint32_t shard, uint8_t server, uint64_t first,
                   uint64_t second)
{
    report_synced(cluster, shard, server, first, second, 0);
}

static void cut_at(struct cluster *cluster, int64_t time)
{
    struct msg_report merged;

    if (tally_collect(&cluster->leaf, &merged)) {
        size_t first = 0;
        vector_each (part, &merged.shards) {
            assert_true(tally_add(&cluster->root, part, merged.counts.items + first));
            first += part->segments;
        }
    }
    if (tally_collect(&cluster->root, &merged))
        assert_true(commit(cluster, MESSAGE(MSG_CUT, .cut = {time, SPAN_OF(&merged.shards),
                                                             SPAN_OF(&merged.counts)})));
}

static void cut(struct cluster *cluster)
{
    cut_at(cluster, 0);
}

/* Of a server's nth record, counting from 1, or 0 if it has none. */
static uint64_t position(const struct cluster *cluster, uint32_t shard, int server, uint64_t nth)
{
    run_vector runs = {0};
    uint64_t found = 0;
    history_list(&cluster->catalogue, (struct shard_offset){0, shard}, SIZE_MAX, &runs);
    vector_each (run, &runs)
        if (run->segment == cluster->segments[shard][server] && nth > run->index &&
            nth <= run->index + run->count)
            found = run->position + nth - 1 - run->index;
    vector_free(&runs);
    return found;
}

static bool seal(struct cluster *cluster, uint32_t shard, int server)
{
    return commit(cluster, MESSAGE(MSG_SEAL, .seal = {shard, cluster->segments[shard][server]}));
}

static bool trim(struct cluster *cluster, const char *topic, uint64_t before)
{
    return commit(cluster, MESSAGE(MSG_TRIM, .trim = {topic, before}));
}

static bool change(struct cluster *cluster, enum change_kind kind, uint32_t shard, uint32_t node,
                   uint64_t value)
{
    return commit(cluster, MESSAGE(MSG_CHANGE, .change = {0, kind, node, shard, value}));
}

static void pass_through_snapshot(struct cluster *cluster)
{
    byte_vector snapshot = {0};
    catalogue_snapshot(&cluster->catalogue, &snapshot);
    catalogue_free(&cluster->catalogue);
    cluster->catalogue = (struct catalogue){0};
    assert_false(
        catalogue_restore(&cluster->catalogue, slice_borrow(snapshot.items, snapshot.count - 8)));
    assert_true(
        catalogue_restore(&cluster->catalogue, slice_borrow(snapshot.items, snapshot.count)));
    vector_free(&snapshot);
}

/* The example in docs/architecture.md. Server 1 has a, b, c and h; server 2 has d, e, f and g. */
TEST(the_worked_example)
{
    struct cluster c;
    start(&c, 2, 2);
    report(&c, 0, 0, 3, 3);
    report(&c, 0, 1, 2, 4);
    report(&c, 1, 0, 8, 4);
    report(&c, 1, 1, 6, 5);
    cut(&c);
    assert_int_equal(c.catalogue.tail, 15);
    assert_int_equal(position(&c, 0, 0, 2), 2); /* b */
    assert_int_equal(position(&c, 0, 1, 3), 5); /* f */
    assert_int_equal(position(&c, 0, 0, 3), 0); /* c waits for its copy, */
    assert_int_equal(position(&c, 0, 1, 4), 0); /* and so does g. */
    assert_int_equal(position(&c, 1, 0, 1), 6);
    assert_int_equal(position(&c, 1, 1, 4), 15);

    report(&c, 0, 0, 3, 4);
    report(&c, 0, 1, 3, 4);
    cut(&c);
    assert_int_equal(position(&c, 0, 0, 3), 16); /* c */
    assert_int_equal(position(&c, 0, 1, 4), 17); /* g */

    /* Server 1 takes h, server 2 fails, and the shard is finalized. h is resent to server 3. */
    report(&c, 0, 0, 4, 4);
    assert_true(change(&c, CHANGE_FINALIZE, 0, NO_NODE, 0));
    report(&c, 1, 0, 9, 6);
    report(&c, 1, 1, 9, 6);
    cut(&c);
    assert_int_equal(position(&c, 1, 0, 7), 18); /* p7 */
    assert_int_equal(position(&c, 1, 0, 9), 20); /* h */
    assert_int_equal(position(&c, 1, 1, 5), 21); /* q5 */
    assert_int_equal(c.catalogue.tail, 22);

    /* Had server 2 copied h before it failed, its late report still could not order h twice. */
    report(&c, 0, 1, 4, 4);
    cut(&c);
    assert_int_equal(position(&c, 0, 0, 4), 0);
    assert_int_equal(c.catalogue.tail, 22);
    stop(&c);
}

TEST(with_three_servers_the_median_is_durable)
{
    struct cluster c;
    start(&c, 3, 2);
    report(&c, 0, 0, 9, 0);
    cut(&c);
    assert_int_equal(c.catalogue.tail, 0);
    report(&c, 0, 1, 2, 0);
    report(&c, 0, 2, 5, 0);
    cut(&c);
    assert_int_equal(c.catalogue.tail, 5);
    stop(&c);
}

TEST(a_stale_cut_orders_nothing_and_time_does_not_go_back)
{
    struct cluster c;
    start(&c, 2, 1);
    report(&c, 0, 0, 5, 0);
    cut_at(&c, 100);
    struct shard_report part = {.segments = 2};
    struct segment_count counts[] = {{c.segments[0][0], 3}, {c.segments[0][1], 1}};
    assert_true(commit(&c, MESSAGE(MSG_CUT, .cut = {50, {&part, 1}, {counts, 2}})));
    assert_int_equal(c.catalogue.tail, 6);
    assert_int_equal(vector_last(&c.catalogue.cuts).items[0].time, 100);
    stop(&c);
}

TEST(a_writer_has_one_shared_segment_at_a_time)
{
    struct cluster c;
    start(&c, 2, 1);
    struct message reopen = *MESSAGE(MSG_OPEN, .open = {0, 0, 2});
    assert_false(commit(&c, &reopen));
    assert_true(seal(&c, 0, 0));
    assert_true(commit(&c, &reopen));
    assert_null(catalogue_find_segment(&c.catalogue, 0, c.segments[0][0]));
    stop(&c);
}

static bool claim(struct cluster *cluster, uint64_t request, const char *name, uint64_t expected)
{
    return commit(
        cluster,
        MESSAGE(MSG_CLAIM, .claim = {request, {&(struct claim_change){expected}, 1}, {&name, 1}}));
}

TEST(one_of_racing_claims_wins_and_its_retry_gets_the_first_answer)
{
    struct cluster c;
    start(&c, 2, 1);
    assert_true(claim(&c, 1, "name", 0));
    uint64_t epoch = c.answer.epoch;
    for (uint64_t request = 2; request <= 20; request++)
        assert_false(claim(&c, request, "name", 0));

    report(&c, 0, 0, 5, 0);
    cut(&c);
    pass_through_snapshot(&c);
    assert_true(claim(&c, 1, "name", 0));
    assert_int_equal(c.answer.epoch, epoch);
    assert_int_equal(c.answer.tail, 0);
    stop(&c);
}

TEST(a_takeover_seals_the_private_segment_and_no_other)
{
    struct cluster c;
    start(&c, 2, 1);
    assert_true(claim(&c, 1, "name", 0));
    struct message open = *MESSAGE(MSG_OPEN, .open = {0, 0, 7, "name", c.answer.epoch});
    assert_true(commit(&c, &open));
    uint64_t shared = c.segments[0][0];
    c.segments[0][0] = c.slot;
    report(&c, 0, 0, 3, 0);
    cut(&c);

    assert_true(claim(&c, 2, "name", open.open.epoch));
    assert_int_equal(c.answer.tail, 3);
    report(&c, 0, 0, 9, 0);
    cut(&c);
    assert_int_equal(c.catalogue.tail, 3);
    assert_false(commit(&c, &open));
    assert_non_null(catalogue_find_segment(&c.catalogue, 0, shared));
    stop(&c);
}

TEST(a_split_changes_all_of_its_names_or_none)
{
    struct cluster c;
    start(&c, 2, 1);
    assert_true(claim(&c, 1, "whole", 0));
    const char *names[] = {"left", "right", "whole"};
    struct claim_change changes[] = {{0}, {0}, {c.answer.epoch + 1, .retires = true}};
    struct message split = *MESSAGE(MSG_CLAIM, .claim = {2, {changes, 3}, {names, 3}});
    assert_false(commit(&c, &split));
    assert_null(registry_claim(&c.catalogue.registry, "left"));

    changes[2].expected--;
    assert_false(commit(&c, &split)); /* A request that was refused stays refused. */
    split.claim.request++;
    assert_true(commit(&c, &split));
    assert_int_equal(registry_claim(&c.catalogue.registry, "right")->epoch, c.slot);
    assert_null(registry_claim(&c.catalogue.registry, "whole"));
    stop(&c);
}

TEST(a_hold_stops_the_trims_that_would_take_its_records)
{
    struct cluster c;
    start(&c, 2, 1);
    report(&c, 0, 0, 10, 0);
    cut(&c);
    assert_true(commit(&c, MESSAGE(MSG_BOOKMARK, .bookmark = {1, BOOKMARK_HOLD, "audit", "a", 4})));
    pass_through_snapshot(&c);
    assert_false(trim(&c, "a", 5));
    assert_non_null(strstr(c.error.message, "\"audit\""));
    assert_false(trim(&c, "", 5));
    assert_true(trim(&c, "b", 9));
    assert_true(trim(&c, "", 4));
    assert_false(commit(&c, MESSAGE(MSG_BOOKMARK, .bookmark = {2, BOOKMARK_HOLD, "late", "b", 8})));
    assert_true(commit(&c, MESSAGE(MSG_BOOKMARK, .bookmark = {3, BOOKMARK_RELEASE, "audit"})));
    assert_true(trim(&c, "a", 5));
    stop(&c);
}

TEST(a_closed_shard_keeps_its_runs_until_enough_servers_have_it_whole)
{
    struct cluster c;
    start(&c, 2, 2);
    report(&c, 0, 0, 3, 0);
    report(&c, 0, 1, 3, 0);
    cut(&c);
    assert_true(change(&c, CHANGE_FINALIZE, 0, NO_NODE, 0));
    assert_false(change(&c, CHANGE_FINALIZE, 1, NO_NODE, 0));
    assert_true(change(&c, CHANGE_HAS_WHOLE, 0, 0, 0));
    assert_true(change(&c, CHANGE_SET_JOINER, 0, 3, 1));
    assert_int_equal(position(&c, 0, 0, 1), 1);
    assert_int_equal(layout_server(&c.catalogue.layout, 0, 1), 1);

    assert_true(change(&c, CHANGE_HAS_WHOLE, 0, 3, 0));
    assert_int_equal(position(&c, 0, 0, 1), 0);
    assert_int_equal(layout_server(&c.catalogue.layout, 0, 1), 3);
    assert_true(trim(&c, "", 3));
    assert_true(layout_needs_node(&c.catalogue.layout, 0));
    assert_true(trim(&c, "", 4));
    assert_int_equal(layout_shard(&c.catalogue.layout, 0)->state, SHARD_RELEASED);
    stop(&c);
}

TEST(runs_are_kept_until_enough_replicas_have_synced_them)
{
    struct cluster c;
    start(&c, 2, 2);
    report(&c, 0, 0, 3, 0);
    report(&c, 0, 1, 3, 0);
    cut(&c);
    report_synced(&c, 0, 0, 4, 0, 3);
    report_synced(&c, 0, 1, 4, 0, 0);
    cut(&c);
    assert_int_equal(position(&c, 0, 0, 1), 1);
    report_synced(&c, 0, 0, 5, 0, 4);
    report_synced(&c, 0, 1, 5, 0, 3);
    cut(&c);
    assert_int_equal(position(&c, 0, 0, 1), 0);
    assert_int_equal(position(&c, 0, 0, 4), 4);
    stop(&c);
}

TEST(trims_only_rise_and_never_pass_the_tail)
{
    struct cluster c;
    start(&c, 2, 1);
    report(&c, 0, 0, 10, 0);
    cut(&c);
    assert_false(trim(&c, "", 12));
    assert_true(trim(&c, "a", 8));
    assert_true(trim(&c, "a", 3));
    assert_true(trim(&c, "", 5));
    assert_int_equal(trims_first(&c.catalogue.trims, "a"), 8);
    assert_int_equal(trims_first(&c.catalogue.trims, "b"), 5);
    assert_true(trim(&c, "", 11));
    assert_int_equal(trims_first(&c.catalogue.trims, "a"), 11);
    assert_int_equal(c.catalogue.trims.topics.count, 1);
    stop(&c);
}

TEST(a_snapshot_carries_on_where_the_original_was)
{
    struct cluster c;
    start(&c, 2, 1);
    report(&c, 0, 0, 4, 2);
    cut_at(&c, 77);
    assert_true(seal(&c, 0, 1));
    assert_true(trim(&c, "a", 3));

    pass_through_snapshot(&c);

    report(&c, 0, 0, 5, 9);
    cut(&c);
    assert_int_equal(position(&c, 0, 1, 2), 6);
    assert_int_equal(position(&c, 0, 0, 5), 7);
    assert_int_equal(c.catalogue.tail, 7);
    assert_int_equal(c.catalogue.time, 77);
    assert_int_equal(trims_first(&c.catalogue.trims, "a"), 3);
    stop(&c);
}

TEST(a_malformed_report_changes_nothing)
{
    struct cluster c;
    start(&c, 2, 1);
    struct segment_count count = {c.segments[0][0], 1};
    struct shard_report bad[] = {{0, 2, 1, 0, 1}, {0, 0, 1, COLUMN_MERGED + 1, 1}, {0, 0, 1, 0, 0}};
    for (size_t i = 0; i < LENGTH(bad); i++)
        assert_false(tally_add(&c.leaf, &bad[i], &count));
    assert_false(report_is_well_formed(
        &(struct msg_report){{&(struct shard_report){0, 0, 2, 0, 1}, 1}, {&count, 1}}, 2));
    cut(&c);
    assert_int_equal(c.catalogue.tail, 0);
    stop(&c);
}

static void expect_same_state(const struct cluster *one, const struct cluster *other)
{
    byte_vector first = {0}, second = {0};
    catalogue_snapshot(&one->catalogue, &first);
    catalogue_snapshot(&other->catalogue, &second);
    assert_int_equal(first.count, second.count);
    assert_memory_equal(first.items, second.items, first.count);
    vector_free(&first);
    vector_free(&second);
}

TEST(a_cut_as_growth_orders_what_its_counts_would)
{
    struct cluster by_counts, by_growth;
    struct random random = {5};
    start(&by_counts, 2, 2);
    start(&by_growth, 2, 2);
    for (uint64_t round = 1; round <= 200; round++) {
        struct shard_report parts[2];
        struct segment_count counts[4];
        for (uint32_t i = 0; i < 4; i++) {
            parts[i / 2] = (struct shard_report){random_below(&random, 3 * round), i / 2, 2};
            counts[i] = (struct segment_count){by_counts.segments[i / 2][1 - i % 2],
                                               2 * round + random_below(&random, 8)};
        }
        struct msg_report report = {{parts, 2}, {counts, 4}};
        assert_true(commit(&by_counts, MESSAGE(MSG_CUT, .cut = {0, {parts, 2}, {counts, 4}})));
        assert_true(commit(&by_growth,
                           MESSAGE(MSG_CUT, .cut = cut_as_growth(&by_growth.catalogue, &report))));
        if (round == 100)
            assert_true(seal(&by_counts, 0, 0) && seal(&by_growth, 0, 0));
        expect_same_state(&by_counts, &by_growth);
    }
    assert_in_range(by_growth.catalogue.tail, 1400, 1432);
    stop(&by_counts);
    stop(&by_growth);
}

TEST(a_straggling_shard_keeps_every_run_and_holds_back_no_other)
{
    struct cluster c;
    start(&c, 2, 2);
    for (uint64_t count = 1; count <= 100; count++) {
        for (uint8_t server = 0; server < 2; server++) {
            report_synced(&c, 0, server, count, 0, 3);
            report_synced(&c, 1, server, count, 0, count - 1);
        }
        cut(&c);
    }
    assert_in_range(c.catalogue.cuts.count, 1, 20);
    for (uint64_t nth = 1; nth <= 100; nth++) {
        assert_int_equal(position(&c, 0, 0, nth), nth > 3 ? 2 * nth - 1 : 0);
        assert_int_equal(position(&c, 1, 0, nth), nth == 100 ? 200 : 0);
    }
    stop(&c);
}

TEST(a_report_of_a_shard_that_the_catalogue_lacks_adds_no_growth)
{
    struct cluster c;
    start(&c, 2, 2);
    struct shard_report parts[] = {{.shard = 1, .segments = 1}, {.shard = 1000000, .segments = 1}};
    struct segment_count counts[] = {{c.segments[1][0], 3}, {99, 5}};
    struct msg_cut cut = cut_as_growth(&c.catalogue, &(struct msg_report){{parts, 2}, {counts, 2}});
    assert_true(commit(&c, MESSAGE(MSG_CUT, .cut = cut)));
    assert_int_equal(c.catalogue.tail, 3);
    stop(&c);
}

RUN_TESTS(cmocka_unit_test(a_report_of_a_shard_that_the_catalogue_lacks_adds_no_growth),
          cmocka_unit_test(a_cut_as_growth_orders_what_its_counts_would),
          cmocka_unit_test(a_straggling_shard_keeps_every_run_and_holds_back_no_other),
          cmocka_unit_test(the_worked_example),
          cmocka_unit_test(with_three_servers_the_median_is_durable),
          cmocka_unit_test(a_stale_cut_orders_nothing_and_time_does_not_go_back),
          cmocka_unit_test(a_writer_has_one_shared_segment_at_a_time),
          cmocka_unit_test(one_of_racing_claims_wins_and_its_retry_gets_the_first_answer),
          cmocka_unit_test(a_takeover_seals_the_private_segment_and_no_other),
          cmocka_unit_test(a_split_changes_all_of_its_names_or_none),
          cmocka_unit_test(a_hold_stops_the_trims_that_would_take_its_records),
          cmocka_unit_test(a_closed_shard_keeps_its_runs_until_enough_servers_have_it_whole),

          cmocka_unit_test(runs_are_kept_until_enough_replicas_have_synced_them),
          cmocka_unit_test(trims_only_rise_and_never_pass_the_tail),
          cmocka_unit_test(a_snapshot_carries_on_where_the_original_was),
          cmocka_unit_test(a_malformed_report_changes_nothing))
