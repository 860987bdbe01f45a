/* A member of the one named consumer, which holds the log. It commits now and then, and is killed
 * or frozen now and then, without a word to anyone. */
#include <inttypes.h>

#include "tests/sim/users.h"

static void begin_life(struct consuming_user *user)
{
    struct world *world = user->oracle->world;
    user->is_reading = user->was_refused = false;
    user->floor = user->oracle->consumer.committed;
    user->dies_at = world->now + world_below(world, 6 * SECOND);
    consumer_start(&user->consumer, &user->control,
                   (struct msg_bookmark){.name = "consumer", .holds = true}, NEVER);
}

static void end_life(struct consuming_user *user)
{
    consumer_stop(&user->consumer);
    reader_stop(&user->reader);
    if (user->is_committing)
        control_withdraw(&user->control, &user->commit);
    user->is_committing = false;
}

static void start_reading(struct consuming_user *user)
{
    struct oracle *oracle = user->oracle;
    struct consumer_history *history = &oracle->consumer;
    struct msg_answer joined = user->consumer.joined;
    uint64_t ceiling = MAX(history->reached, MAX(oracle->requested.before[ALL_TOPICS], 1));
    REQUIRE(oracle->world, joined.position >= user->floor && joined.position <= ceiling,
            "a consumer went on from %" PRIu64 ", not from its last commit", joined.position);
    oracle->world->milestones[SAW_TAKEOVER] += history->epoch > 0;
    history->epoch = MAX(history->epoch, user->consumer.epoch);
    user->is_reading = true;
    reader_start(&user->reader, &(struct reader_plan){.query.from = joined.position,
                                                      .end = UINT64_MAX,
                                                      .version = joined.version});
}

static void read_some(struct consuming_user *user)
{
    struct oracle *oracle = user->oracle;
    cutlog_record record;
    struct error error;
    cutlog_status status;
    while ((status = reader_next(&user->reader, &record, &error)) == CUTLOG_OK ||
           status == CUTLOG_GAP)
        if (status == CUTLOG_OK)
            oracle_on_record(oracle, &record, &user->reader.plan.query, &(struct trim_points){0});
    /* Only a successor's commit can move the hold past a member. */
    REQUIRE(oracle->world,
            status == CUTLOG_TIMEOUT ||
                (status == CUTLOG_TRIMMED && user->reader.next < oracle->consumer.reached),
            "a consumer that holds the log cannot read it: %s", error.message);
}

static void commit(struct consuming_user *user)
{
    struct world *world = user->oracle->world;
    struct consumer_history *history = &user->oracle->consumer;
    if (user->is_committing && user->commit.done) {
        bool is_refused = user->commit.error.code == ERROR_CONFLICT;
        REQUIRE(world, is_refused || !user->was_deposed, "a deposed member's commit was taken");
        world->milestones[is_refused ? SAW_COMMIT_REFUSED : SAW_COMMIT]++;
        user->was_refused = is_refused;
        if (!is_refused)
            history->committed = MAX(history->committed, user->commit.message.bookmark.position);
        user->is_committing = false;
        user->commit_at = world->now + 1 + world_below(world, 500 * MILLISECOND);
    }
    if (user->is_committing || !clock_due(&user->network.clock, user->commit_at))
        return;
    uint64_t position = reader_position(&user->reader);
    history->reached = MAX(history->reached, position);
    user->commit = (struct question){consumer_commit(&user->consumer, position), NEVER};
    user->was_deposed = user->consumer.epoch < history->epoch;
    user->is_committing = true;
    control_ask(&user->control, &user->commit);
}

static void advance(void *owner)
{
    struct consuming_user *user = owner;
    struct world *world = user->oracle->world;
    if (world->now >= user->dies_at && world_one_in(world, 2)) {
        actor_pause(&user->actor, 2 * CONSUMER_LEASE);
        user->dies_at = world->now + 3 * CONSUMER_LEASE;
    }
    /* A member that knows it is deposed still commits, to see that refused. */
    if ((user->consumer.state == CONSUMER_ENDED && (!user->is_reading || user->was_refused)) ||
        clock_due(&user->network.clock, user->dies_at)) {
        end_life(user);
        begin_life(user);
        network_advance_again(&user->network);
    }
    consumer_advance(&user->consumer);
    if (user->consumer.state == CONSUMER_ACTIVE && !user->is_reading)
        start_reading(user);
    if (user->is_reading) {
        read_some(user);
        commit(user);
        reader_advance(&user->reader);
    }
    control_advance(&user->control);
}

void consuming_user_init(struct consuming_user *user, struct oracle *oracle)
{
    *user = (struct consuming_user){.oracle = oracle};
    actor_boot_client(&user->actor, oracle->world, &user->network, advance, user);
    control_init(&user->control, &user->network, NO_NODE);
    reader_init(&user->reader, &user->network);
    begin_life(user);
    actor_leave(&user->actor);
}

void consuming_user_free(struct consuming_user *user)
{
    if (!user->actor.network)
        return;
    actor_shut_down(&user->actor);
    control_free(&user->control);
    reader_free(&user->reader);
}
