#include "client/consumer.h"

#define RENEW_PERIOD (CONSUMER_LEASE / 5)
#define LOOK_PERIOD (CONSUMER_LEASE / 10)

void consumer_start(struct consumer *consumer, struct control *control, struct msg_bookmark join,
                    uint64_t timeout)
{
    *consumer = (struct consumer){
        .control = control, .join = join, .timeout = timeout, .claim = consumer_claim(join.name)};
    consumer->claim_name = consumer->claim.text;
    consumer->join.action = BOOKMARK_JOIN;
}

static void ask(struct consumer *consumer, struct message message)
{
    bool is_active = consumer->state == CONSUMER_ACTIVE;
    consumer->question =
        (struct question){.message = message, .timeout = is_active ? NEVER : consumer->timeout};
    consumer->is_asking = true;
    control_ask(consumer->control, &consumer->question);
}

static struct message claim_command(struct consumer *consumer, struct claim_change change)
{
    consumer->change = change;
    return *MESSAGE(MSG_CLAIM, .claim = {.changes = {&consumer->change, 1},
                                         .names = {&consumer->claim_name, 1}});
}

static void on_checked(struct consumer *consumer, const struct msg_answer *claim)
{
    if (consumer->state == CONSUMER_ACTIVE && claim->epoch != consumer->epoch) {
        consumer->state = CONSUMER_ENDED;
        error_set(&consumer->error, ERROR_CONFLICT,
                  "this is no longer the active member of the consumer \"%s\"",
                  consumer->join.name);
    } else if (consumer->state != CONSUMER_ACTIVE) {
        if (claim->epoch == 0 || claim->idle >= CONSUMER_LEASE)
            ask(consumer, claim_command(consumer, (struct claim_change){claim->epoch}));
        else
            consumer->state = CONSUMER_STANDING_BY;
    }
}

static void on_answer(struct consumer *consumer)
{
    struct question question = consumer->question;
    consumer->is_asking = false;
    if (question.error.code == ERROR_CONFLICT) { /* Another member was quicker. */
        consumer->state = CONSUMER_STANDING_BY;
        consumer->epoch = 0;
    } else if (question.error.code) {
        consumer->state = CONSUMER_ENDED;
        consumer->error = question.error;
    } else if (question.message.type == MSG_CHECK_CLAIM) {
        on_checked(consumer, &question.answer);
    } else if (question.message.type == MSG_CLAIM) {
        consumer->epoch = consumer->join.epoch = question.answer.epoch;
        ask(consumer, *MESSAGE(MSG_BOOKMARK, .bookmark = consumer->join));
    } else {
        consumer->state = CONSUMER_ACTIVE;
        consumer->joined = question.answer;
    }
}

void consumer_advance(struct consumer *consumer)
{
    struct clock *clock = &consumer->control->link.network->clock;
    if (consumer->is_asking && consumer->question.done) {
        on_answer(consumer);
        consumer->ask_at =
            clock->now + (consumer->state == CONSUMER_ACTIVE ? RENEW_PERIOD : LOOK_PERIOD);
    }
    if (!consumer->is_asking && consumer->state != CONSUMER_ENDED &&
        clock_due(clock, consumer->ask_at))
        ask(consumer,
            *MESSAGE(MSG_CHECK_CLAIM, .check_claim = {consumer->claim_name, consumer->epoch}));
}

void consumer_stop(struct consumer *consumer)
{
    if (consumer->is_asking)
        control_withdraw(consumer->control, &consumer->question);
    consumer->is_asking = false;
    consumer->state = CONSUMER_ENDED;
}

struct message consumer_commit(const struct consumer *consumer, uint64_t position)
{
    return *MESSAGE(MSG_BOOKMARK, .bookmark = {.action = BOOKMARK_COMMIT,
                                               .name = consumer->join.name,
                                               .position = position,
                                               .epoch = consumer->epoch});
}

struct message consumer_resignation(struct consumer *consumer)
{
    return claim_command(consumer, (struct claim_change){consumer->epoch, .retires = true});
}
