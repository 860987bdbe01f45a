/* One voter of five, told things directly. These are the rules that random runs seldom reach. */
#include "base/limits.h"
#include "paxos/voter.h"
#include "tests/sim/fake_disk.h"
#include "tests/unit/test.h"

#define BALLOT(counter, node) ((uint64_t)(counter) << BALLOT_NODE_BITS | (node))

/* Slots in these tests are counted from the one that a cluster starts with. */
enum { GENESIS = 1 };

struct rig {
    struct host host;
    struct layout layout;
    struct fake_disk disk;
    struct job *job;
    struct paxos *paxos;
    char state[8];
    byte_vector applied; /* The first byte of each value. */
};

static void submit(struct host *host, enum lane lane, struct job *job)
{
    (void)lane;
    CONTAINER_OF(host, struct rig, host)->job = job;
}

static void apply(void *owner, uint64_t slot, struct slice value)
{
    (void)slot;
    struct rig *rig = owner;
    append_bytes(&rig->applied, value.data, value.size > 0);
    if (value.size > 0 && value.data[0] == '!')
        rig->layout.nodes.items[4].facts.votes = false;
}

static void ignore(void *owner)
{
    (void)owner;
}

static size_t voters(void *owner, uint32_t nodes[VOTERS_MAX + 1])
{
    return layout_voters(&((struct rig *)owner)->layout, nodes);
}

/* The value "!" takes the vote from the last node. */
static bool is_barrier(struct slice value)
{
    return value.size > 0 && value.data[0] == '!';
}

static bool restore(void *owner, struct slice snapshot)
{
    memcpy(((struct rig *)owner)->state, snapshot.data, snapshot.size);
    vector_each (node, &((struct rig *)owner)->layout.nodes)
        node->facts.votes = true;
    return true;
}

static void snapshot(void *owner, byte_vector *out)
{
    append_string(out, ((struct rig *)owner)->state);
}

static void boot(struct rig *rig)
{
    static const struct paxos_machine machine = {.apply = apply,
                                                 .snapshot = snapshot,
                                                 .restore = restore,
                                                 .voters = voters,
                                                 .is_barrier = is_barrier,
                                                 .leadership_changed = ignore};
    struct error error;
    rig->paxos = paxos_open(&rig->host, &(struct paxos_options){1, MIB}, &machine, rig, &error);
    assert_non_null(rig->paxos);
}

static void set_up(struct rig *rig)
{
    struct error error;
    *rig = (struct rig){
        .host = {.network.layout = &rig->layout, .disk = &rig->disk.disk, .submit = submit}};
    for (int i = 0; i < 5; i++)
        layout_add_node(&rig->layout, "", "", "", ROLE_ORDERING);
    fake_disk_init(&rig->disk);
    assert_true(paxos_create(&rig->disk.disk, slice_borrow("genesis", 8), &error));
    boot(rig);
}

static void tear_down(struct rig *rig)
{
    paxos_destroy(rig->paxos);
    fake_disk_free(&rig->disk);
    layout_free(&rig->layout);
    vector_free(&rig->applied);
}

static void advance(struct rig *rig)
{
    acceptor_advance(rig->paxos);
    election_advance(rig->paxos);
    leader_advance(rig->paxos);
}

static void sync_journal(struct rig *rig)
{
    struct error error;
    journal_advance(rig->paxos->journal);
    assert_true(rig->job->run(rig->job, &rig->host, &error));
    rig->job->done(rig->job);
    advance(rig);
}

static struct peer *peer(struct rig *rig, uint32_t node)
{
    return find_peer(rig->paxos, node);
}

static void accept_from(struct rig *rig, uint64_t ballot, uint64_t slot, const char *value)
{
    on_leader_message(rig->paxos, peer(rig, ballot_node(ballot)), NULL,
                      MESSAGE(MSG_ACCEPT, .accept = {ballot, GENESIS + slot}),
                      slice_borrow(value, 1));
}

static void campaign(struct rig *rig)
{
    rig->host.network.clock.now += 10 * SECOND;
    advance(rig);
    on_support(rig->paxos, peer(rig, 1), &(struct msg_support){rig->paxos->ballot});
    on_support(rig->paxos, peer(rig, 2), &(struct msg_support){rig->paxos->ballot});
    advance(rig);
    assert_int_equal(rig->paxos->stance, SYNCING_BALLOT);
    sync_journal(rig);
}

/* `values` has a letter for each vote, padded to eight bytes. */
static void promise_from(struct rig *rig, uint32_t node, const struct vote *votes,
                         const char *values)
{
    assert_true(on_promise(rig->paxos, peer(rig, node),
                           &(struct msg_promise){rig->paxos->ballot, {votes, strlen(values) / 8}},
                           slice_borrow(values, strlen(values))));
    advance(rig);
}

static void synced_by(struct rig *rig, uint32_t node, uint64_t slot)
{
    on_accepted(rig->paxos, peer(rig, node),
                &(struct msg_accepted){rig->paxos->ballot, GENESIS + slot, GENESIS + slot});
    advance(rig);
}

TEST(a_new_leader_proposes_the_highest_vote_in_each_slot)
{
    struct rig rig;
    set_up(&rig);
    accept_from(&rig, BALLOT(1, 1), 1, "a");
    accept_from(&rig, BALLOT(3, 3), 1, "A");
    accept_from(&rig, BALLOT(3, 3), 2, "b");
    on_reject(rig.paxos, &(struct msg_reject){BALLOT(4, 4)});
    campaign(&rig);
    promise_from(&rig, 1, (struct vote[]){{BALLOT(1, 1), 1}, {BALLOT(4, 4), 1}, {BALLOT(2, 2), 1}},
                 "a       B       C       ");
    assert_int_equal(rig.paxos->stance, PREPARING);
    promise_from(&rig, 2, (struct vote[]){{BALLOT(2, 2), 1}, {BALLOT(2, 2), 1}, {BALLOT(1, 1), 1}},
                 "x       y       z       ");

    /* The leader's own vote counts only once it is synced. */
    synced_by(&rig, 1, 4);
    synced_by(&rig, 2, 4);
    assert_int_equal(rig.applied.count, 0);
    assert_false(paxos_is_leading(rig.paxos));
    sync_journal(&rig);
    assert_int_equal(rig.applied.count, 3);
    assert_memory_equal(rig.applied.items, "ABC", 3);
    assert_true(paxos_is_leading(rig.paxos));
    tear_down(&rig);
}

TEST(a_promise_waits_for_its_sync_and_survives_a_power_cut)
{
    struct rig rig;
    set_up(&rig);
    on_prepare(rig.paxos, peer(&rig, 2), &(struct msg_prepare){BALLOT(7, 2), GENESIS});
    advance(&rig);
    assert_true(rig.paxos->owes_promise);
    sync_journal(&rig);
    assert_false(rig.paxos->owes_promise);

    paxos_destroy(rig.paxos);
    fake_disk_cut_power(&rig.disk, &(struct random){1});
    boot(&rig);
    accept_from(&rig, BALLOT(5, 1), 1, "a");
    assert_int_equal(log_last(rig.paxos), GENESIS);
    accept_from(&rig, BALLOT(7, 2), 1, "b");
    assert_int_equal(log_last(rig.paxos), GENESIS + 1);
    tear_down(&rig);
}

TEST(a_change_of_voters_needs_the_old_majority_and_a_new_election)
{
    struct rig rig;
    set_up(&rig);
    accept_from(&rig, BALLOT(1, 1), 1, "!");
    accept_from(&rig, BALLOT(1, 1), 2, "a");
    campaign(&rig);
    promise_from(&rig, 1, NULL, "");
    promise_from(&rig, 2, NULL, "");
    /* The slot behind it may have been chosen by voters who have not been asked. */
    assert_int_equal(rig.paxos->received, GENESIS + 1);
    assert_false(paxos_can_propose(rig.paxos));

    sync_journal(&rig);
    synced_by(&rig, 1, 1);
    assert_int_equal(rig.paxos->voter_count, 5);
    synced_by(&rig, 2, 1);
    assert_int_equal(rig.paxos->voter_count, 4);
    assert_int_not_equal(rig.paxos->stance, PROPOSING);

    sync_journal(&rig);
    paxos_destroy(rig.paxos);
    fake_disk_cut_power(&rig.disk, &(struct random){1});
    boot(&rig);
    assert_int_equal(rig.paxos->voter_count, 4);
    tear_down(&rig);
}

static void snapshot_from_leader(struct rig *rig, uint64_t slot, const char *state)
{
    on_leader_message(rig->paxos, peer(rig, 1), NULL,
                      MESSAGE(MSG_SNAPSHOT, .snapshot = {BALLOT(1, 1), slot}),
                      slice_borrow(state, 8));
}

/* Runs the journal's jobs until there are none, or the disk stops. */
static bool finish_writing(struct rig *rig)
{
    struct error error;
    for (rig->job = NULL; paxos_flush(rig->paxos), rig->job; rig->job = NULL) {
        if (!rig->job->run(rig->job, &rig->host, &error))
            return false;
        rig->job->done(rig->job);
    }
    return true;
}

TEST(a_power_cut_at_any_step_of_installing_and_taking_a_snapshot_leaves_a_whole_one)
{
    bool has_finished = false;
    for (int steps = 0; !has_finished; steps++) {
        for (uint64_t seed = 0; seed < 20; seed++) {
            struct rig rig;
            set_up(&rig);
            rig.disk.changes_left = steps;
            snapshot_from_leader(&rig, 9, "at nine");
            has_finished = finish_writing(&rig);
            rig.paxos->options.compact_bytes = 0;
            has_finished = has_finished && finish_writing(&rig);
            assert_true(!has_finished || rig.paxos->snapshot_slot == 9);

            paxos_destroy(rig.paxos);
            fake_disk_cut_power(&rig.disk, &(struct random){seed});
            rig.disk.changes_left = -1;
            boot(&rig);
            assert_string_equal(rig.state, rig.paxos->chosen == GENESIS ? "genesis" : "at nine");
            assert_true(!has_finished || rig.paxos->chosen == 9);
            tear_down(&rig);
        }
    }
}

RUN_TESTS(cmocka_unit_test(
              a_power_cut_at_any_step_of_installing_and_taking_a_snapshot_leaves_a_whole_one),
          cmocka_unit_test(a_change_of_voters_needs_the_old_majority_and_a_new_election),
          cmocka_unit_test(a_new_leader_proposes_the_highest_vote_in_each_slot),
          cmocka_unit_test(a_promise_waits_for_its_sync_and_survives_a_power_cut))
