/* The public calls on claims, holds and consumers' positions. */

#include "base/packing.h"
#include "client/client.h"
#include "wire/names.h"

static bool ask_for_claim(cutlog *log, const cutlog_claim_change *changes, size_t count,
                          struct msg_answer *answer)
{
    VECTOR(struct claim_change) facts = {0};
    string_vector names = {0}, topics = {0};
    bool ok = true;
    for (const cutlog_claim_change *change = changes; ok && change < changes + count; change++) {
        uint32_t topic_count = change->retire ? 0 : (uint32_t)MIN(change->topic_count, UINT32_MAX);
        ok = is_users_claim(change->name, client_error());
        vector_push(&facts, (struct claim_change){change->expected, topic_count, change->retire});
        vector_push(&names, change->name);
        vector_append(&topics, change->topics, topic_count);
    }
    struct msg_claim claim = {0, SPAN_OF(&facts), SPAN_OF(&names), SPAN_OF(&topics)};
    ok = ok && claim_is_valid(&claim, client_error()) &&
         client_ask(log, MESSAGE(MSG_CLAIM, .claim = claim), answer);
    vector_free(&facts);
    vector_free(&names);
    vector_free(&topics);
    return ok;
}

cutlog_status cutlog_claim(cutlog *log, const cutlog_claim_change *changes, size_t count,
                           cutlog_claim_state *state)
{
    struct msg_answer answer;
    if (!ask_for_claim(log, changes, count, &answer))
        return client_failure();
    if (state)
        *state = (cutlog_claim_state){answer.epoch, answer.tail};
    return CUTLOG_OK;
}

cutlog_status cutlog_check_claim(cutlog *log, const char *name, uint64_t epoch,
                                 cutlog_claim_state *state)
{
    struct msg_answer answer;
    if (!is_users_claim(name, client_error()) ||
        !client_ask(log, MESSAGE(MSG_CHECK_CLAIM, .check_claim = {name, epoch}), &answer))
        return client_failure();
    if (state)
        *state = (cutlog_claim_state){answer.epoch, answer.tail, answer.idle / MILLISECOND};
    return !epoch || claim_is_at(name, answer.epoch, epoch, client_error()) ? CUTLOG_OK
                                                                            : client_failure();
}

static cutlog_status change_bookmark(cutlog *log, enum bookmark_action action, const char *name,
                                     const char *topic, uint64_t position)
{
    struct msg_bookmark command = {0, action, name, topic, position};
    bool ok = name_is_valid("name", name, client_error()) &&
              (!topic || name_is_valid("topic", topic, client_error())) &&
              client_ask(log, MESSAGE(MSG_BOOKMARK, .bookmark = command), NULL);
    return ok ? CUTLOG_OK : client_failure();
}

cutlog_status cutlog_hold(cutlog *log, const char *name, const char *topic, uint64_t position)
{
    return change_bookmark(log, BOOKMARK_HOLD, name, topic, position);
}

cutlog_status cutlog_release_hold(cutlog *log, const char *name)
{
    return change_bookmark(log, BOOKMARK_RELEASE, name, NULL, 0);
}

cutlog_status cutlog_seek_consumer(cutlog *log, const char *name, uint64_t position)
{
    return change_bookmark(log, BOOKMARK_SEEK, name, NULL, position);
}

cutlog_status cutlog_delete_consumer(cutlog *log, const char *name)
{
    return change_bookmark(log, BOOKMARK_DELETE, name, NULL, 0);
}

static cutlog_bookmark *pack(const struct msg_registry *listing)
{
    size_t count = listing->bookmarks.count;
    const char *const *names = listing->names.items;
    struct packing packing =
        packing_start(count * sizeof(cutlog_bookmark), names, listing->names.count);
    cutlog_bookmark *bookmarks = packing.items;
    for (size_t i = 0; i < count; i++) {
        const struct bookmark_facts *facts = &listing->bookmarks.items[i];
        const char *name = packing_add(&packing, names[2 * i]);
        const char *topic = packing_add(&packing, names[2 * i + 1]);
        bookmarks[i] = (cutlog_bookmark){name,         *topic ? topic : NULL, facts->position,
                                         facts->holds, facts->is_consumer,    facts->is_active};
    }
    return bookmarks;
}

cutlog_status cutlog_bookmarks(cutlog *log, cutlog_bookmark **bookmarks, size_t *count)
{
    struct question question = {.message.type = MSG_LIST_BOOKMARKS, .timeout = log->timeout};
    struct message reply = {0};
    *bookmarks = NULL;
    *count = 0;
    if (!client_pose(log, &question))
        return client_failure();
    if (message_decode(question.listing.items, question.listing.count, &reply) &&
        reply.registry.names.count == 2 * reply.registry.bookmarks.count) {
        *bookmarks = pack(&reply.registry);
        *count = reply.registry.bookmarks.count;
    }
    message_release(&reply);
    vector_free(&question.listing);
    if (*bookmarks)
        return CUTLOG_OK;
    error_set(client_error(), ERROR_UNAVAILABLE, "the leader's answer makes no sense");
    return CUTLOG_UNAVAILABLE;
}
