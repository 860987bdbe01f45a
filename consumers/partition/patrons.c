/* Clients' connections, and the calls that come through them.
 *
 * Calls are served in turns that share the time equally between connections, however many each has
 * waiting. When calls fill their part of the memory, those with more than their share are not read
 * from until they have less. So overload slows the heaviest users first, and refuses nobody. */
#include "base/memory.h"
#include "consumers/partition/server.h"
#include "wire/names.h"

/* A read may be answered with this much, and any call costs about this much. */
#define READ_WEIGHT (32 * KIB)
#define CALL_WEIGHT (2 * KIB)
#define ANSWERS_QUEUED_MAX (2 * MIB)

static void charge(struct patron *patron, size_t weight)
{
    patron->server->busy_patrons += patron->weight == 0;
    patron->weight += weight;
    patron->server->weight += weight;
}

static void free_if_done(struct patron *patron)
{
    if (!patron->connection && patron->weight == 0)
        free(patron);
}

static void end_call(struct served_call *call)
{
    struct patron *patron = call->patron;
    patron->weight -= call->weight;
    patron->server->weight -= call->weight;
    patron->server->busy_patrons -= patron->weight == 0;
    free_if_done(patron);
    slice_release(&call->body);
    vector_free(&call->answer);
    free(call);
}

static void reply(struct connection *connection, const struct msg_call *call, enum error_code code,
                  struct slice body)
{
    connection_send_with(connection,
                         MESSAGE(MSG_REPLY, .reply = {call->sequence, call->slot, code}), &body, 1);
}

void call_answer(struct served_call *call)
{
    struct slice answer = slice_take(&call->answer);
    if (call->patron->connection)
        reply(call->patron->connection, &call->message, call->code, answer);
    slice_release(&answer);
    end_call(call);
}

void call_refuse(struct served_call *call, const struct error *error)
{
    call->code = error->code;
    call->answer.count = 0;
    append_bytes(&call->answer, error->message, strlen(error->message));
}

static void hang_up(struct connection *connection)
{
    if (connection && connection->state == CONNECTION_OPEN)
        connection_refuse(connection, ERROR_UNAVAILABLE, "it does not serve that partition now");
}

void calls_hang_up(served_calls *calls)
{
    vector_each (call, calls) {
        hang_up((*call)->patron->connection);
        end_call(*call);
    }
    vector_free(calls);
}

void call_conclude(struct partition *partition, struct served_call *call)
{
    struct partition_server *server = partition->server;
    server->rounds_wanted = MAX(server->rounds_wanted, call->round);
    if (call->round <= server->rounds_done) {
        call_answer(call);
        return;
    }
    charge(call->patron, call->answer.count);
    call->weight += call->answer.count;
    vector_push(&partition->unchecked, call);
}

void calls_conclude_checked(struct partition *partition)
{
    size_t kept = 0;
    vector_each (call, &partition->unchecked) {
        if ((*call)->round <= partition->server->rounds_done)
            call_answer(*call);
        else
            partition->unchecked.items[kept++] = *call;
    }
    partition->unchecked.count = kept;
}

void call_take_turn(struct served_call *call, served_calls *taken)
{
    struct patron *patron = call->patron;
    patron->server->turn = MAX(patron->server->turn, call->turn);
    if (patron->was_turned_away && call->message.kind == CALL_COMMAND)
        hang_up(patron->connection);
    if (patron->connection && patron->connection->state == CONNECTION_OPEN)
        vector_push(taken, call);
    else
        end_call(call);
}

bool call_can_be_answered(const struct served_call *call)
{
    const struct connection *connection = call->patron->connection;
    return !connection || connection->outbox.bytes < ANSWERS_QUEUED_MAX;
}

static struct served_call *create_call(struct patron *patron, const struct msg_call *message,
                                       struct slice body)
{
    struct partition_server *server = patron->server;
    struct served_call *call =
        reallocate(NULL, sizeof *call + strlen(message->name) + strlen(message->key) + 2);
    *call = (struct served_call){patron, *message, slice_keep(body),
                                 .weight = body.size +
                                           (message->kind == CALL_READ ? READ_WEIGHT : CALL_WEIGHT),
                                 .turn = MAX(patron->turn, server->turn)};
    char *key = stpcpy(call->names, message->name) + 1;
    stpcpy(key, message->key);
    call->message.name = call->names;
    call->message.key = key;
    patron->turn = call->turn + call->weight;
    charge(patron, call->weight);
    return call;
}

static void enqueue(struct partition *partition, struct served_call *call)
{
    struct partition_server *server = partition->server;
    bool is_read = call->message.kind == CALL_READ;
    served_calls *queue = is_read ? &partition->reads : &partition->tenure.commands;
    /* A subscriber may have seen what is in flight already, so a read must not miss it. */
    call->flight = partition->tenure.sent;
    call->round = partition_is_derived(partition) ? 0 : server_next_round(server);
    if (is_read)
        server->rounds_wanted = MAX(server->rounds_wanted, call->round);
    size_t at = vector_search(queue, other, (*other)->turn <= call->turn);
    vector_insert(queue, at, call);
    survey_note_call(partition, call->message.name);
}

static bool is_well_formed(const struct msg_call *call, struct slice body)
{
    struct error error;
    return call->table < TABLE_COUNT && call->slot < CALL_SLOTS && body.size <= CALL_BYTES_MAX &&
           (call->kind == CALL_READ ||
            (call->kind == CALL_COMMAND && !table_facts[call->table].is_derived)) &&
           table_takes_name(call->table, "name", call->name, &error) &&
           strlen(call->key) <= NAME_BYTES_MAX;
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    struct patron *patron = owner;
    struct partition_server *server = patron->server;
    const struct msg_call *call = &message->call;
    server_follow_map(server);
    if (message->type == MSG_CALL && call->kind == CALL_REPORT) {
        survey_report(server);
        reply(connection, call, ERROR_NONE,
              slice_borrow(server->reports.items,
                           server->reports.count * sizeof *server->reports.items));
        return;
    }
    if (message->type != MSG_CALL || !is_well_formed(call, body)) {
        connection_refuse_unexpected(connection);
        return;
    }
    const struct partition_facts *facts =
        map_route(&server->network->layout->map, call->table, call->name);
    if (facts && facts->owner == server->network->self)
        enqueue(server_partition(server, facts->id), create_call(patron, call, body));
    else
        hang_up(connection);
}

static void on_closed(void *owner, struct connection *connection)
{
    (void)connection;
    struct patron *patron = owner;
    patron->connection = NULL;
    free_if_done(patron);
}

static bool has_room(void *owner)
{
    const struct patron *patron = owner;
    const struct partition_server *server = patron->server;
    size_t budget = server_memory(server, FOR_CALLS) / 2;
    if (patron->connection->outbox.bytes >= ANSWERS_QUEUED_MAX || server->weight >= 2 * budget)
        return false;
    return server->weight < budget || patron->weight * (server->busy_patrons + 1) < budget;
}

void partitions_accept(struct partition_server *server, struct connection *connection)
{
    static const struct handler handler = {on_message, on_closed, has_room};
    struct patron *patron = NEW(struct patron);
    *patron = (struct patron){server, connection};
    connection_adopt(connection, &handler, patron);
}
