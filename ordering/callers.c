/* The leader's answers to clients and storage servers. A caller has one question open at a time.
 * Reads wait for a round that confirms the leadership, and commands for their slot. */
#include <utlist.h>

#include "base/memory.h"
#include "ordering/archive_excerpt.h"
#include "ordering/internal.h"
#include "wire/names.h"

enum { COMMANDS_IN_FLIGHT_MAX = 256, RUNS_IN_AN_ANSWER_MAX = 4096 };

struct caller {
    struct ordering *ordering;
    struct connection *connection;
    enum message_type question; /* MSG_NONE while there is none. */
    uint64_t slot;              /* For a command, */
    uint64_t round;             /* or for a read. */

    bool has_synced; /* A node also calls as a client, which expects only answers. */
    uint64_t known_version;
    uint32_t parts; /* Of an inquiry. */
    VECTOR(struct shard_offset) shards;
    char *claim;
    uint64_t epoch;
    struct caller *prev, *next;
};

static void stop_waiting(struct caller *caller)
{
    struct ordering *ordering = caller->ordering;
    for (size_t i = 0; i < ordering->waiting.count; i++)
        if (ordering->waiting.items[i] == caller)
            vector_remove(&ordering->waiting, i);
    caller->question = MSG_NONE;
}

/* A storage server's own business. It learns the outcome when the version moves. */
static bool is_from_its_subject(const struct message *message, uint32_t peer)
{
    return peer != NO_NODE &&
           (message->type == MSG_SEAL || message->type == MSG_TASK_END ||
            (message->type == MSG_SURVEY && message->survey.node == peer) ||
            (message->type == MSG_OPEN && message->open.writer == peer) ||
            (message->type == MSG_CHANGE && message->change.kind == CHANGE_HAS_WHOLE &&
             message->change.node == peer));
}

static bool is_for_clients(const struct message *command, uint32_t peer)
{
    struct error error;
    switch (command->type) {
    case MSG_TRIM:
        return !*command->trim.topic || topic_is_writable(command->trim.topic, &error);
    case MSG_PARTITION:
        return command->partition.action <=
               (peer == NO_NODE ? PARTITION_MOVE : PARTITION_END_CHECKPOINT);
    case MSG_CHANGE:
        return command->change.kind <= CHANGE_FINALIZE;
    default:
        return command->type == MSG_CLAIM || command->type == MSG_BOOKMARK ||
               command->type == MSG_TOPIC;
    }
}

static bool note_read(struct caller *caller, const struct message *message)
{
    if (message->type == MSG_SYNC) {
        const struct msg_sync *sync = &message->sync;
        caller->has_synced = true;
        caller->known_version = sync->version;
        caller->shards.count = 0;
        vector_append(&caller->shards, sync->shards.items, sync->shards.count);
        return sync->shards.count <= caller->connection->network->layout->shards.count;
    }
    if (message->type == MSG_CHECK_CLAIM) {
        free(caller->claim);
        caller->claim = copy_string(message->check_claim.name);
        caller->epoch = message->check_claim.epoch;
        return strlen(caller->claim) < sizeof(struct claim_name);
    }
    if (message->type == MSG_INQUIRE)
        caller->parts = message->inquire.parts;
    return message->type == MSG_TAIL || message->type == MSG_LIST_BOOKMARKS ||
           message->type == MSG_INQUIRE;
}

static bool on_question(struct caller *caller, const struct message *message)
{
    struct ordering *ordering = caller->ordering;
    caller->slot = 0;
    if (is_for_clients(message, caller->connection->peer))
        caller->slot = ordering_propose(ordering, message);
    else if (note_read(caller, message))
        caller->round = paxos_request_round(ordering->paxos);
    else
        return false;
    caller->question = message->type;
    vector_push(&ordering->waiting, caller);
    return true;
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)body;
    struct caller *caller = owner;
    if (!ordering_can_propose(caller->ordering)) /* A large frame was admitted before that. */
        connection_close(connection);
    else if (is_from_its_subject(message, connection->peer))
        ordering_propose(caller->ordering, message);
    else if (caller->question || !on_question(caller, message))
        connection_refuse_unexpected(connection);
}

static void on_closed(void *owner, struct connection *connection)
{
    (void)connection;
    struct caller *caller = owner;
    stop_waiting(caller);
    DL_DELETE(caller->ordering->callers, caller);
    vector_free(&caller->shards);
    free(caller->claim);
    free(caller);
}

static bool has_room(void *owner)
{
    const struct ordering *ordering = ((const struct caller *)owner)->ordering;
    return ordering_can_propose(ordering) &&
           paxos_in_flight(ordering->paxos) < COMMANDS_IN_FLIGHT_MAX;
}

void callers_accept(struct ordering *ordering, struct connection *connection)
{
    static const struct handler handler = {on_message, on_closed, has_room};
    struct caller *caller = NEW(struct caller);
    caller->ordering = ordering;
    caller->connection = connection;
    DL_APPEND(ordering->callers, caller);
    connection_adopt(connection, &handler, caller);
}

static void send_refusal(struct caller *caller, uint64_t request, const struct error *refusal)
{
    connection_send(caller->connection,
                    MESSAGE(MSG_FAILURE, .failure = {request, refusal->code, 0, refusal->message}));
}

static struct msg_answer current(const struct catalogue *catalogue)
{
    return (struct msg_answer){.tail = catalogue->tail,
                               .version = catalogue->version,
                               .archived = catalogue->archive.facts.end};
}

static void answer_sync(struct caller *caller)
{
    const struct catalogue *catalogue = &caller->ordering->catalogue;
    struct excerpt excerpt = {0};
    vector_each (shard, &caller->shards)
        if (shard->shard < catalogue->shards.count)
            excerpt_add_shard(&excerpt, catalogue, *shard, RUNS_IN_AN_ANSWER_MAX,
                              caller->connection->peer);
    excerpt_add_trims(&excerpt, catalogue, caller->known_version);
    /* In one frame, so that nobody knows of a trim and not of the snapshot before it. */
    byte_vector news = {0};
    if (catalogue->archive.facts.version > caller->known_version) {
        struct archive_excerpt archive = {0};
        struct message message = archive_changes(&archive, catalogue, caller->known_version, 0);
        message_encode(&message, &news);
        archive_excerpt_free(&archive);
    }
    struct slice body = slice_take(&news);
    connection_send_with(caller->connection,
                         MESSAGE(MSG_ORDERED, .ordered = excerpt_message(&excerpt, catalogue)),
                         &body, 1);
    slice_release(&body);
    excerpt_free(&excerpt);
    caller->known_version = catalogue->version;
}

static void answer_inquiry(struct caller *caller)
{
    struct archive_excerpt excerpt = {0};
    struct message message = archive_listing(&excerpt, &caller->ordering->catalogue, caller->parts);
    connection_send(caller->connection, &message);
    archive_excerpt_free(&excerpt);
}

/* A holder is given the benefit of the doubt from each election. */
static uint64_t idle_time(const struct ordering *ordering, const struct claim *claim)
{
    const struct clock *clock = &ordering->host->network.clock;
    return clock->now - MAX(MAX(claim->checked_at, ordering->elected_at), clock->resumed_at);
}

static void answer_claim(struct caller *caller)
{
    const struct ordering *ordering = caller->ordering;
    struct claim *claim = registry_claim(&ordering->catalogue.registry, caller->claim);
    struct msg_answer answer = current(&ordering->catalogue);
    if (claim && claim->epoch == caller->epoch)
        claim->checked_at = ordering->host->network.clock.now;
    if (claim) {
        answer.epoch = claim->epoch;
        answer.idle = idle_time(ordering, claim);
    }
    connection_send(caller->connection, MESSAGE(MSG_ANSWER, .answer = answer));
}

static void answer_bookmarks(struct caller *caller)
{
    const struct registry *registry = &caller->ordering->catalogue.registry;
    struct listing listing = {0};
    listing_add_bookmarks(&listing, registry);
    for (size_t i = 0; i < listing.bookmarks.count; i++) {
        const struct claim *claim =
            registry_claim(registry, consumer_claim(registry->bookmarks.items[i].name).text);
        listing.bookmarks.items[i].is_active =
            claim && idle_time(caller->ordering, claim) < CONSUMER_LEASE;
    }
    connection_send(caller->connection,
                    MESSAGE(MSG_REGISTRY, .registry = listing_message(&listing)));
    listing_free(&listing);
}

/* A private segment's writer must tell its producer that the claim has moved on. */
static void refuse_open(struct ordering *ordering, const struct msg_open *open,
                        const struct error *refusal)
{
    struct caller *caller;
    DL_FOREACH (ordering->callers, caller)
        if (caller->has_synced && caller->connection->peer == open->writer &&
            refusal->code != ERROR_UNAVAILABLE)
            send_refusal(caller, open->nonce, refusal);
}

static void start_leases(struct ordering *ordering, const struct msg_claim *command)
{
    vector_each (name, &command->names) {
        struct claim *claim = registry_claim(&ordering->catalogue.registry, *name);
        if (claim)
            claim->checked_at = ordering->host->network.clock.now;
    }
}

void callers_on_applied(struct ordering *ordering, uint64_t slot, const struct message *command,
                        const struct msg_answer *answer, const struct error *refusal)
{
    if (command->type == MSG_OPEN && refusal)
        refuse_open(ordering, &command->open, refusal);
    if (command->type == MSG_CLAIM && !refusal)
        start_leases(ordering, &command->claim);
    vector_each (item, &ordering->waiting) {
        struct caller *caller = *item;
        if (caller->slot != slot)
            continue;
        if (refusal)
            send_refusal(caller, 0, refusal);
        else
            connection_send(caller->connection, MESSAGE(MSG_ANSWER, .answer = *answer));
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
        if (caller->slot || caller->round > confirmed) {
            ordering->waiting.items[kept++] = caller;
            continue;
        }
        if (caller->question == MSG_SYNC)
            answer_sync(caller);
        else if (caller->question == MSG_CHECK_CLAIM)
            answer_claim(caller);
        else if (caller->question == MSG_LIST_BOOKMARKS)
            answer_bookmarks(caller);
        else if (caller->question == MSG_INQUIRE)
            answer_inquiry(caller);
        else
            connection_send(caller->connection,
                            MESSAGE(MSG_ANSWER, .answer = current(&ordering->catalogue)));
        caller->question = MSG_NONE;
    }
    ordering->waiting.count = kept;
}

void callers_announce_version(struct ordering *ordering)
{
    struct caller *caller;
    DL_FOREACH (ordering->callers, caller)
        if (caller->has_synced && !caller->question &&
            caller->known_version < ordering->catalogue.version)
            connection_send(caller->connection,
                            MESSAGE(MSG_ANSWER, .answer = current(&ordering->catalogue)));
}

void callers_dismiss(struct ordering *ordering)
{
    struct caller *caller;
    DL_FOREACH (ordering->callers, caller)
        connection_close(caller->connection);
}
