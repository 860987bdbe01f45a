#include "tests/sim/users.h"

static void advance(void *owner)
{
    struct writing_user *user = owner;
    producer_advance(&user->producer);
    vector_each (batch, &user->producer.finished)
        outgoing_complete(batch);
    user->producer.finished.count = 0;
}

void writing_user_init(struct writing_user *user, struct oracle *oracle, uint32_t number,
                       uint64_t timeout)
{
    struct world *world = oracle->world;
    *user = (struct writing_user){.oracle = oracle, .number = number};
    actor_boot(&user->actor, world, &user->network, NO_NODE);
    user->network.advance = advance;
    user->network.owner = user;
    user->shard = (uint32_t)world_below(world, world->layout.shards.count);
    producer_init(&user->producer, &user->network, timeout, 256 << world_below(world, 7));
}

static void append_one(struct writing_user *user)
{
    struct world *world = user->oracle->world;
    uint32_t count = 1 + (uint32_t)world_below(world, RECORDS_IN_AN_APPEND_MAX);
    struct append *append = oracle_begin_append(user->oracle, user->number, count);
    uint8_t data[RECORDS_IN_AN_APPEND_MAX][RECORD_SIZE_MAX];
    cutlog_record records[RECORDS_IN_AN_APPEND_MAX];
    for (uint32_t i = 0; i < count; i++)
        records[i] = oracle_record(append, i, data[i]);
    if (world_one_in(world, 12))
        user->shard = (uint32_t)world_below(world, world->layout.shards.count);

    struct error error;
    REQUIRE(world,
            producer_append(&user->producer, user->shard, records,
                            (struct completion){oracle_on_outcome, append, count}, false, &error),
            "%s", error.message);
}

static void append_some(void *subject, uint64_t unused)
{
    (void)unused;
    struct writing_user *user = subject;
    struct world *world = user->oracle->world;
    uint64_t burst = 1 + world_below(world, 9);
    for (; burst > 0 && user->appends_left > 0; burst--, user->appends_left--) {
        actor_enter(&user->actor);
        append_one(user);
        if (producer_wants_advance(&user->producer))
            actor_leave(&user->actor);
    }
    if (user->appends_left > 0)
        world_schedule(world, world_below(world, 10 * user->pause), append_some, user, 0);
}

void writing_user_go(struct writing_user *user, uint64_t appends, uint64_t duration)
{
    user->appends_left = appends;
    user->pause = duration / appends;
    world_schedule(user->oracle->world, 0, append_some, user, 0);
}

void writing_user_free(struct writing_user *user)
{
    network_close(&user->network);
    producer_free(&user->producer);
}
