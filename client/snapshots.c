/* Reading a snapshot: each of its pointers in turn, as a read of one topic between two positions.
 */
#include "client/subscription.h"

bool snapshot_begin(cutlog_subscription *subscription, struct reader_plan plan,
                    const struct msg_archive *archive)
{
    const char *const *names = archive_pointer_names(archive);
    for (size_t i = 0; i < archive->pointers.count; i++)
        if (strcmp(names[2 * i], plan.query.topic) == 0)
            vector_push(&subscription->parts,
                        (struct snapshot_part){subscription_own(subscription, names[2 * i + 1]),
                                               archive->pointers.items[i]});
    plan.view = VIEW_SNAPSHOT;
    plan.version = archive->version;
    plan.archived = archive->facts.items[0].end;
    plan.query.follow = false;
    subscription->snapshot = plan;
    return snapshot_turn(subscription) ||
           FAIL(client_error(), ERROR_NOT_FOUND, "there is no snapshot \"%s\"", plan.query.topic);
}

bool snapshot_turn(cutlog_subscription *subscription)
{
    if (subscription->parts.count == 0)
        return false;
    struct snapshot_part part = subscription->parts.items[0];
    struct reader_plan plan = subscription->snapshot;
    vector_shift(&subscription->parts);
    plan.query.topic = part.topic;
    plan.query.from = MAX(plan.query.from, part.range.first);
    plan.end = part.range.end;
    reader_stop(&subscription->reader);
    subscription->is_settled = false;
    subscription_read(subscription, plan,
                      &(struct msg_answer){.version = plan.version, .archived = plan.archived});
    return true;
}
