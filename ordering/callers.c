/* The leader's answers to clients and storage servers. A caller has one question open at a time.
 * Reads wait for a round that confirms the leadership, and commands for their slot. */
#include <utlist.h>

#include "base/memory.h"
#include "ordering/internal.h"
#include "wire/names.h"

enum { COMMANDS_IN_FLIGHT_MAX = 256, RUNS_IN_AN_ANSWER_MAX = 4096 };

struct caller {
    struct ordering *ordering;
    struct connection *connection;
    enum message_type question; /* MSG_NONE while there is none. */
    uint64_t awaited;           /* A slot for a trim, otherwise a round. */
    uint64_t known_version;
    VECTOR(struct shard_offset) shards;
    struct caller *prev, *next;
};

static void await(struct caller *caller, enum message_type question, uint64_t awaited)
{
    caller->question = question;
    caller->awaited = awaited;
    vector_push(&caller->ordering->waiting, caller);
}

static void stop_waiting(struct caller *caller)
{
    struct ordering *ordering = caller->ordering;
    for (size_t i = 0; i < ordering->waiting.count; i++)
        if (ordering->waiting.items[i] == caller)
            vector_remove(&ordering->waiting, i);
    caller->question = MSG_NONE;
}

static bool on_sync(struct caller *caller, const struct msg_sync *sync)
{
    size_t shard_count = caller->ordering->catalogue.shards.count;
    vector_each (shard, &sync->shards)
        if (shard->shard >= shard_count || sync->shards.count > shard_count)
            return false;
    caller->known_version = sync->version;
    caller->shards.count = 0;
    vector_append(&caller->shards, sync->shards.items, sync->shards.count);
    await(caller, MSG_SYNC, paxos_request_round(caller->ordering->paxos));
    return true;
}

static bool on_open(struct caller *caller, const struct message *open)
{
    const struct layout *layout = caller->connection->network->layout;
    if (open->open.writer != caller->connection->peer || open->open.shard >= layout->shards.count ||
        layout_column(layout, open->open.shard, open->open.writer) < 0)
        return false;
    /* The writer learns the outcome when the version moves. */
    ordering_propose(caller->ordering, open);
    return true;
}

static bool on_question(struct caller *caller, const struct message *message)
{
    struct error error;
    switch (message->type) {
    case MSG_TAIL:
        await(caller, MSG_TAIL, paxos_request_round(caller->ordering->paxos));
        return true;
    case MSG_SYNC:
        return on_sync(caller, &message->sync);
    case MSG_TRIM:
        if (*message->trim.topic && !topic_is_writable(message->trim.topic, &error))
            return false;
        await(caller, MSG_TRIM, ordering_propose(caller->ordering, message));
        return true;
    default:
        return false;
    }
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)body;
    struct caller *caller = owner;
    bool ok = message->type == MSG_OPEN ? on_open(caller, message)
                                        : !caller->question && on_question(caller, message);
    if (!ok)
        connection_refuse_unexpected(connection);
}

static void on_closed(void *owner, struct connection *connection)
{
    struct caller *caller = owner;
    struct ordering *ordering = caller->ordering;
    if (connection->peer != NO_NODE && --ordering->presence[connection->peer].connections == 0)
        ordering->presence[connection->peer].absent_since = connection->network->clock.now;
    stop_waiting(caller);
    DL_DELETE(ordering->callers, caller);
    vector_free(&caller->shards);
    free(caller);
}

static bool has_room(void *owner)
{
    const struct caller *caller = owner;
    return paxos_in_flight(caller->ordering->paxos) < COMMANDS_IN_FLIGHT_MAX;
}

void callers_accept(struct ordering *ordering, struct connection *connection)
{
    static const struct handler handler = {on_message, on_closed, has_room};
    struct caller *caller = NEW(struct caller);
    caller->ordering = ordering;
    caller->connection = connection;
    DL_APPEND(ordering->callers, caller);
    if (connection->peer != NO_NODE)
        ordering->presence[connection->peer].connections++;
    connection_adopt(connection, &handler, caller);
}

static void answer(struct caller *caller)
{
    const struct catalogue *catalogue = &caller->ordering->catalogue;
    connection_send(caller->connection,
                    MESSAGE(MSG_ANSWER, .answer = {catalogue->tail, catalogue->version}));
}

static void answer_sync(struct caller *caller)
{
    const struct catalogue *catalogue = &caller->ordering->catalogue;
    struct excerpt excerpt = {0};
    vector_each (shard, &caller->shards)
        excerpt_add_shard(&excerpt, catalogue, (uint32_t)shard->shard, shard->offset,
                          RUNS_IN_AN_ANSWER_MAX);
    excerpt_add_trims(&excerpt, catalogue, caller->known_version);
    connection_send(caller->connection,
                    MESSAGE(MSG_ORDERED, .ordered = excerpt_message(&excerpt, catalogue)));
    excerpt_free(&excerpt);
}

void callers_on_applied(struct ordering *ordering, uint64_t slot, const struct message *command,
                        const struct error *refusal)
{
    if (command->type != MSG_TRIM)
        return;
    vector_each (item, &ordering->waiting) {
        struct caller *caller = *item;
        if (caller->question != MSG_TRIM || caller->awaited != slot)
            continue;
        if (refusal)
            connection_send(
                caller->connection,
                MESSAGE(MSG_FAILURE, .failure = {.code = refusal->code, .text = refusal->message}));
        else
            answer(caller);
        stop_waiting(caller);
        return;
    }
}

void callers_answer_reads(struct ordering *ordering)
{
    uint64_t confirmed = paxos_confirmed_round(ordering->paxos);
    size_t kept = 0;
    vector_each (item, &ordering->waiting) {
        struct caller *caller = *item;
        if (caller->question == MSG_TRIM || caller->awaited > confirmed) {
            ordering->waiting.items[kept++] = caller;
            continue;
        }
        if (caller->question == MSG_SYNC)
            answer_sync(caller);
        else
            answer(caller);
        caller->question = MSG_NONE;
    }
    ordering->waiting.count = kept;
}

void callers_dismiss(struct ordering *ordering)
{
    struct caller *caller;
    DL_FOREACH (ordering->callers, caller)
        connection_close(caller->connection);
}
