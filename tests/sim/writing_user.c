#include "tests/sim/users.h"

static const char *const claim_name[] = {"claim"};

static uint32_t any_shard(struct writing_user *user)
{
    struct world *world = user->oracle->world;
    return world_one_in(world, 4)
               ? NO_SHARD
               : (uint32_t)world_below(world, layout_shard_numbers(user->network.layout));
}

static void ask(struct writing_user *user, const struct message *message)
{
    user->question = (struct question){*message, NEVER};
    user->is_claiming = true;
    control_ask(&user->control, &user->question);
}

static void on_claim_answer(struct writing_user *user)
{
    struct question question = user->question;
    user->is_claiming = false;
    if (question.message.type == MSG_CHECK_CLAIM) {
        user->change = (struct claim_change){question.answer.epoch, TOPIC_COUNT};
        ask(user,
            MESSAGE(MSG_CLAIM,
                    .claim = {0, {&user->change, 1}, {claim_name, 1}, {topic_names, TOPIC_COUNT}}));
        return;
    }
    user->oracle->world->milestones[question.error.code ? SAW_CLAIM_LOST : SAW_CLAIM]++;
    if (question.error.code)
        return;
    oracle_on_takeover(user->oracle, (struct takeover){user->change.expected, question.answer.epoch,
                                                       question.answer.tail});
    user->producer.claim_epoch = question.answer.epoch;
    user->has_lost_claim = false;
}

static void advance(void *owner)
{
    struct writing_user *user = owner;
    if (user->is_claiming && user->question.done)
        on_claim_answer(user);
    control_advance(&user->control);
    producer_advance(&user->producer);
    vector_each (batch, &user->producer.finished) {
        user->has_lost_claim |= batch->code == ERROR_CONFLICT;
        outgoing_complete(batch);
        network_advance_again(&user->network);
    }
    user->producer.finished.count = 0;
}

void writing_user_init(struct writing_user *user, struct oracle *oracle, uint32_t number,
                       bool claims)
{
    struct world *world = oracle->world;
    *user = (struct writing_user){.oracle = oracle, .number = number, .has_lost_claim = claims};
    actor_boot_client(&user->actor, world, &user->network, advance, user);
    control_init(&user->control, &user->network, NO_NODE);
    user->shard = any_shard(user);
    producer_init(&user->producer, &user->network, NEVER, 256 << world_below(world, 7));
    user->producer.claim = claims ? claim_name[0] : NULL;
}

static void append_one(struct writing_user *user)
{
    struct world *world = user->oracle->world;
    uint32_t count = 1 + (uint32_t)world_below(world, RECORDS_IN_AN_APPEND_MAX);
    struct append *append = oracle_begin_append(user->oracle, user->number, count);
    append->epoch = user->producer.claim_epoch;
    uint8_t data[RECORDS_IN_AN_APPEND_MAX][RECORD_SIZE_MAX];
    cutlog_record records[RECORDS_IN_AN_APPEND_MAX];
    for (uint32_t i = 0; i < count; i++)
        records[i] = oracle_record(append, i, data[i]);
    if (world_one_in(world, 12))
        user->shard = any_shard(user);

    struct error error;
    REQUIRE(world,
            producer_append(&user->producer, user->shard, records,
                            (struct completion){oracle_on_outcome, append, count}, false, &error),
            "%s", error.message);
}

/* Its appends so far must be settled first, or they would go under the new epoch. */
static void take_claim(struct writing_user *user)
{
    if (user->is_claiming || user->producer.queue.count > 0 || user->producer.builder.records > 0)
        return;
    actor_enter(&user->actor);
    ask(user, MESSAGE(MSG_CHECK_CLAIM, .check_claim.name = claim_name[0]));
    actor_leave(&user->actor);
}

static void append_some(void *subject, uint64_t unused)
{
    struct writing_user *user = subject;
    struct world *world = user->oracle->world;
    if (actor_defers(&user->actor, append_some, user, unused))
        return;
    if (user->has_lost_claim)
        take_claim(user);
    uint64_t burst = user->has_lost_claim ? 0 : 1 + world_below(world, 9);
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
    actor_shut_down(&user->actor);
    control_free(&user->control);
    producer_free(&user->producer);
}
