#include "wire/link.h"

#include "base/check.h"

#define BACKOFF_MIN (2 * MILLISECOND)
#define BACKOFF_MAX (200 * MILLISECOND)
/* A connection that lasts this long was a success, and resets the backoff. */
#define STABLE_AFTER SECOND

void link_init(struct link *link, struct network *network, enum service service,
               const struct handler *handler, void *owner, const uint32_t *targets,
               size_t target_count)
{
    CHECK(target_count > 0 && target_count <= LENGTH(link->targets));
    *link = (struct link){.network = network,
                          .service = service,
                          .handler = handler,
                          .owner = owner,
                          .target_count = target_count};
    memcpy(link->targets, targets, target_count * sizeof *targets);
}

uint32_t link_target(const struct link *link)
{
    return link->targets[link->turn];
}

void link_prefer(struct link *link, uint32_t node)
{
    for (size_t i = 0; i < link->target_count; i++)
        if (link->targets[i] == node)
            link->turn = i;
}

void link_hurry(struct link *link)
{
    link->retry_at = link->backoff = 0;
}

static void on_closed(void *owner, struct connection *connection)
{
    struct link *link = owner;
    uint64_t now = link->network->clock.now;
    if (connection->reason.code)
        error_set(&link->last_error, connection->reason.code, "%s: %s",
                  link->network->layout->nodes.items[link_target(link)].address,
                  connection->reason.message);
    if (now - link->dialled_at >= STABLE_AFTER)
        link->backoff = 0;
    link->retry_at = now + link->backoff;
    link->backoff = MIN(MAX(2 * link->backoff, BACKOFF_MIN), BACKOFF_MAX);
    link->connection = NULL;
    if (link->handler->closed)
        link->handler->closed(link->owner, connection);
    link->turn = (link->turn + 1) % link->target_count;
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    struct link *link = owner;
    if (message->type == MSG_REDIRECT) {
        error_set(&connection->reason, ERROR_UNAVAILABLE, "not the ordering leader");
        connection_abandon(connection);
        on_closed(link, connection);
        link_prefer(link, message->redirect.leader);
    } else if (message->type == MSG_FAILURE && (message->failure.code == ERROR_UNAVAILABLE ||
                                                message->failure.code == ERROR_NOT_FOUND)) {
        connection_fail(connection, message->failure.code, message->failure.text);
    } else if (link->handler->message) {
        link->handler->message(link->owner, connection, message, body);
    }
}

static bool has_room(void *owner)
{
    const struct link *link = owner;
    return !link->handler->has_room || link->handler->has_room(link->owner);
}

bool link_advance(struct link *link)
{
    static const struct handler handler = {on_message, on_closed, has_room};
    struct network *network = link->network;
    if (link->connection || !clock_due(&network->clock, link->retry_at))
        return false;
    link->dialled_at = network->clock.now;
    link->connection = network_dial(network, link_target(link), link->service, &handler, link);
    return true;
}

bool link_has_room(const struct link *link, size_t backlog_max)
{
    return link->connection && link->connection->outbox.bytes < backlog_max;
}

void link_send_with(struct link *link, const struct message *message, const struct slice *body,
                    size_t part_count)
{
    if (link->connection)
        connection_send_with(link->connection, message, body, part_count);
}

void link_send(struct link *link, const struct message *message)
{
    link_send_with(link, message, NULL, 0);
}

void link_close(struct link *link)
{
    if (link->connection)
        connection_close(link->connection);
}
