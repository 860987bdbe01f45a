#include "consumers/follower.h"

#define COMMIT_PERIOD SECOND
#define REJOIN_AFTER (200 * MILLISECOND)

void follower_init(struct follower *follower, struct network *network, struct msg_bookmark join)
{
    *follower = (struct follower){.join = join};
    control_init(&follower->control, network, NO_NODE);
    reader_init(&follower->reader, network);
}

static void ask(struct follower *follower, struct message command)
{
    follower->commit = (struct question){command, NEVER};
    follower->is_committing = true;
    control_ask(&follower->control, &follower->commit);
}

static void leave(struct follower *follower)
{
    if (follower->is_member)
        consumer_stop(&follower->consumer);
    if (follower->is_committing)
        control_withdraw(&follower->control, &follower->commit);
    reader_stop(&follower->reader);
    reader_hang_up(&follower->reader);
    follower->is_member = follower->is_committing = false;
    follower->tenure = 0;
    follower->join_at = follower->reader.network->clock.now + REJOIN_AFTER;
}

bool follower_advance(struct follower *follower)
{
    struct consumer *consumer = &follower->consumer;
    if (follower->is_member)
        consumer_advance(consumer);
    if (follower->is_member && consumer->state == CONSUMER_ENDED)
        leave(follower);
    if (!follower->is_member && clock_due(&follower->reader.network->clock, follower->join_at)) {
        consumer_start(consumer, &follower->control, follower->join, NEVER);
        consumer_advance(consumer);
        follower->is_member = true;
    }
    if (!follower->is_member || consumer->state != CONSUMER_ACTIVE || follower->tenure)
        return false;
    follower->tenure = consumer->epoch;
    follower->committed = consumer->joined.position;
    return true;
}

void follower_checkpoint(struct follower *follower, uint64_t position)
{
    follower->is_committing &= !follower->commit.done;
    if (follower->is_committing || position <= follower->committed ||
        !clock_every(&follower->reader.network->clock, &follower->commit_at, COMMIT_PERIOD))
        return;
    follower->committed = position;
    ask(follower, consumer_commit(&follower->consumer, position));
}

void follower_flush(struct follower *follower)
{
    if (follower->tenure)
        reader_advance(&follower->reader);
    control_advance(&follower->control);
}

void follower_retire(struct follower *follower)
{
    bool was_active = follower_is_active(follower);
    if (follower->is_member)
        leave(follower);
    if (was_active)
        ask(follower,
            *MESSAGE(MSG_BOOKMARK, .bookmark = {0, BOOKMARK_DELETE, follower->join.name}));
}

void follower_free(struct follower *follower)
{
    control_free(&follower->control);
    reader_free(&follower->reader);
}
