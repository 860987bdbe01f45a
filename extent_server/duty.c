#include "extent_server/duty.h"

#include <inttypes.h>

#define PATIENCE (30 * SECOND)
#define TELL_PERIOD (500 * MILLISECOND)
/* A holder syncs and reads back at least this fast. */
#define SEALING_RATE_MIN (8 * MIB)

const struct task *duty_find(const struct extent_server *server, enum task_kind kind)
{
    vector_each (task, &server->archive->tasks)
        if (task->worker == server->network->self && task->kind == kind)
            return task;
    return NULL;
}

void duty_begin(struct duty *duty, struct extent_server *server, const struct task *task)
{
    *duty = (struct duty){server, *task, .progress_at = server->network->clock.now};
    if (task->id <= server->first_version)
        duty_fail(duty, "this node has restarted since it was given the task");
}

void duty_end(struct duty *duty)
{
    for (struct upload *upload = duty->uploads; upload < duty->uploads + PIECES_MAX; upload++) {
        if (upload->connection)
            connection_abandon(upload->connection);
        upload->connection = NULL;
    }
}

static void report(struct duty *duty)
{
    duty->step = DUTY_REPORTING;
    duty_end(duty);
    network_advance_again(duty->server->network);
}

void duty_fail(struct duty *duty, const char *cause)
{
    static const char *const deeds[TASK_KINDS] = {"archive", "rewrite", "code", "repair"};
    if (duty->step == DUTY_REPORTING)
        return;
    error_set(&duty->failure, ERROR_UNAVAILABLE,
              "cannot %s the records from position %" PRIu64 ": %s", deeds[duty->task.kind],
              duty->task.range.first, cause);
    report(duty);
}

static void fail_upload(struct upload *upload, const char *cause)
{
    struct duty *duty = upload->duty;
    struct error error;
    uint32_t node = duty->task.holders[upload - duty->uploads];
    error_set(&error, ERROR_UNAVAILABLE, "node %u: %s",
              layout_node(duty->server->network->layout, node)->number, cause);
    duty_fail(duty, error.message);
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)connection, (void)body;
    struct upload *upload = owner;
    if (message->type == MSG_ANSWER && upload->duty->step == DUTY_SEALING)
        upload->is_stored = true;
    else
        fail_upload(upload, message->type == MSG_FAILURE ? message->failure.text
                                                         : "its answer makes no sense");
}

static void on_closed(void *owner, struct connection *connection)
{
    struct upload *upload = owner;
    upload->connection = NULL;
    if (!upload->is_stored)
        fail_upload(upload, connection->reason.code ? connection->reason.message : "it hung up");
}

/* New records must keep moving, and so are not held to the rate of repair. */
static bool is_paced(const struct duty *duty)
{
    const struct extent_facts *source =
        archive_extent_at(duty->server->archive, duty->task.range.first);
    return source && (duty->task.kind != TASK_CODE || source->code.data > 1);
}

bool duty_can_send(struct duty *duty)
{
    for (const struct upload *upload = duty->uploads; upload < duty->uploads + PIECES_MAX; upload++)
        if (upload->connection && upload->connection->outbox.bytes >=
                                      duty->server->options.chapter_bytes / duty->task.code.data)
            return false;
    return clock_due(&duty->server->network->clock, duty->send_at);
}

void duty_send(struct duty *duty, const struct slice *pages)
{
    static const struct handler handler = {.message = on_message, .closed = on_closed};
    struct extent_server *server = duty->server;
    size_t size = 0, step = 4 * server->options.cell_bytes;
    for (unsigned piece = 0; piece < PIECES_MAX; piece++) {
        struct upload *upload = &duty->uploads[piece];
        if (!task_writes(&duty->task, piece) || pages[piece].size == 0)
            continue;
        if (!upload->connection) {
            *upload = (struct upload){duty, network_dial(server->network, duty->task.holders[piece],
                                                         SERVICE_UPLOAD, &handler, upload)};
            connection_send(upload->connection,
                            MESSAGE(MSG_UPLOAD, .upload = {duty->task.id, piece}));
        }
        size = pages[piece].size;
        for (size_t at = 0; at < size; at += step) {
            struct slice part = slice_part(pages[piece], at, MIN(step, size - at));
            connection_send_with(upload->connection, MESSAGE(MSG_PAGES), &part, 1);
        }
    }
    duty->progress_at = duty->send_at = server->network->clock.now;
    if (is_paced(duty))
        duty->send_at += time_to_move(size, server->options.repair_rate);
}

void duty_seal(struct duty *duty, const struct extent_facts *outcome)
{
    duty->step = DUTY_SEALING;
    duty->outcome = *outcome;
    duty->send_at = duty->server->network->clock.now +
                    time_to_move(outcome->size / KIB, SEALING_RATE_MIN / KIB);
    for (unsigned piece = 0; piece < PIECES_MAX; piece++)
        if (duty->uploads[piece].connection)
            connection_send(duty->uploads[piece].connection,
                            MESSAGE(MSG_PIECE_END, .piece_end = {outcome->digests[piece]}));
    network_advance_again(duty->server->network);
}

static bool is_stored(const struct duty *duty)
{
    for (unsigned piece = 0; duty->outcome.size > 0 && piece < PIECES_MAX; piece++)
        if (task_writes(&duty->task, piece) && !duty->uploads[piece].is_stored)
            return false;
    return true;
}

bool duty_advance(struct duty *duty)
{
    struct extent_server *server = duty->server;
    struct clock *clock = &server->network->clock;
    if (!archive_task(server->archive, duty->task.id))
        return false;
    if (duty->step == DUTY_SEALING && is_stored(duty))
        report(duty);
    if (duty->step != DUTY_REPORTING &&
        clock_waited(clock, MAX(duty->progress_at, duty->send_at), PATIENCE))
        duty_fail(duty, "it makes no progress");
    if (duty->step != DUTY_REPORTING)
        return true;
    if (duty->tell_at == 0 && duty->failure.code)
        server->host->note(server->host, "%s", duty->failure.message);
    if (clock_every(clock, &duty->tell_at, TELL_PERIOD))
        link_send(server->to_leader,
                  MESSAGE(MSG_TASK_END, .task_end = {duty->task.id,
                                                     {&duty->outcome, !duty->failure.code},
                                                     duty->failure.message}));
    return true;
}
