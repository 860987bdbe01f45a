#include "wire/link.h"

#include "base/check.h"

#define BACKOFF_MIN MILLISECOND
#define BACKOFF_MAX (200 * MILLISECOND)
/* A connection that is answered and lasts this long was a success, and resets the backoff. */
#define STABLE_AFTER SECOND
#define ECHO_PATIENCE (SUSPECT_AFTER - QUIET_BRIEFLY)
#define BROKEN_AFTER (2 * SECOND)
#define DOUBT_LAYOUT_AFTER SECOND
#define SCOUT_PERIOD (200 * MILLISECOND)
enum { DOUBLINGS_MAX = 4 };

struct candidates {
    uint32_t nodes[VOTERS_MAX + 1];
    size_t count;
};
_Static_assert(COPIES_MAX <= VOTERS_MAX + 1, "a shard's servers fit");

/* The target and the next few, of however many there are. */
static size_t list_stores(const struct link *link, uint32_t nodes[VOTERS_MAX + 1])
{
    const struct layout *layout = link->network->layout;
    size_t total = layout->nodes.count, count = 0;
    size_t first =
        link->target < total ? link->target : random_below(&link->network->random, total);
    for (size_t i = 0; i < total && count <= VOTERS_MAX; i++) {
        uint32_t node = (uint32_t)((first + i) % total);
        const struct node_facts *facts = layout_node(layout, node);
        if ((facts->roles & ROLE_STORAGE) && facts->standing < NODE_LOST)
            nodes[count++] = node;
    }
    return count;
}

static struct candidates candidates_of(const struct link *link)
{
    const struct layout *layout = link->network->layout;
    struct candidates candidates = {{link->target}, 1};
    if (link->kind == LINK_TO_VOTERS) {
        candidates.count = layout_voters(layout, candidates.nodes);
    } else if (link->kind == LINK_TO_STORAGE) {
        candidates.count = list_stores(link, candidates.nodes);
    } else if (link->kind == LINK_TO_SHARD) {
        candidates.count = layout->copies;
        memcpy(candidates.nodes, layout_shard(layout, link->shard)->servers,
               layout->copies * sizeof *candidates.nodes);
    }
    return candidates;
}

static bool is_down(const struct link *link, uint32_t node)
{
    return layout_node(link->network->layout, node)->health == HEALTH_DOWN;
}

static bool has_failed_for(const struct link *link, uint64_t duration)
{
    return link->failing_since != NEVER &&
           link->network->clock.now - link->failing_since >= duration;
}

/* Our layout may be stale, so nodes that it calls down get their turn once the others keep
 * failing. */
static uint32_t choose(const struct link *link, size_t skipped)
{
    struct candidates candidates = candidates_of(link);
    CHECK(candidates.count > 0);
    size_t at = 0;
    while (at < candidates.count && candidates.nodes[at] != link->target)
        at++;
    if (at == candidates.count)
        at = random_below(&link->network->random, candidates.count);
    at += skipped;
    for (size_t i = 0; i < candidates.count && !has_failed_for(link, DOUBT_LAYOUT_AFTER); i++)
        if (!is_down(link, candidates.nodes[(at + i) % candidates.count]))
            return candidates.nodes[(at + i) % candidates.count];
    return candidates.nodes[at % candidates.count];
}

void link_init(struct link *link, struct network *network, enum service service,
               const struct handler *handler, void *owner, enum link_kind kind, uint32_t subject)
{
    *link = (struct link){.network = network,
                          .service = service,
                          .handler = handler,
                          .owner = owner,
                          .kind = kind,
                          .shard = subject,
                          .target = kind == LINK_TO_NODE ? subject : NO_NODE,
                          .failing_since = NEVER,
                          .heard_at = network->clock.now};
}

void link_hurry(struct link *link)
{
    link->retry_at = link->backoff = 0;
    link->failing_since = NEVER;
}

static void on_welcome(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)owner, (void)message, (void)body;
    connection_close(connection);
}

static bool is_worth_scouting(const struct link *link, uint32_t node)
{
    struct candidates candidates = candidates_of(link);
    for (size_t i = 0; i < candidates.count; i++)
        if (candidates.nodes[i] == node)
            return false;
    return layout_node(link->network->layout, node)->standing < NODE_LOST;
}

/* Those whom we keep failing to reach may have been replaced. Any other node's greeting would say
 * so. */
static void scout(const struct link *link)
{
    static const struct handler handler = {.message = on_welcome};
    struct network *network = link->network;
    size_t count = network->layout->nodes.count;
    if (network->clock.now < network->scout_at)
        return;
    network->scout_at = network->clock.now + SCOUT_PERIOD;
    for (size_t i = 0, first = random_below(&network->random, count); i < count; i++) {
        uint32_t node = (uint32_t)((first + i) % count);
        if (is_worth_scouting(link, node)) {
            network_dial(network, node, SERVICE_INFO, &handler, NULL);
            return;
        }
    }
}

static void on_closed(void *owner, struct connection *connection)
{
    struct link *link = owner;
    uint64_t now = link->network->clock.now;
    if (connection->reason.code)
        error_set(&link->last_error, connection->reason.code, "%s: %s",
                  link->network->layout->nodes.items[link->target].address,
                  connection->reason.message);
    if (connection->was_answered) {
        link->heard_at = connection->heard_at;
        link->silences = 0;
    }
    if (connection->was_answered && now - link->dialled_at >= STABLE_AFTER)
        link->backoff = 0;
    link->failing_since = MIN(link->failing_since, now);
    link->retry_at = now + link->backoff;
    link->backoff = MIN(MAX(2 * link->backoff, BACKOFF_MIN), BACKOFF_MAX);

    link->connection = NULL;
    if (link->handler->closed)
        link->handler->closed(link->owner, connection);
    link->target = choose(link, 1);
}

void link_end(struct link *link)
{
    struct connection *connection = link->connection;
    if (!connection)
        return;
    connection_abandon(connection);
    on_closed(link, connection);
}

void link_point_at(struct link *link, uint32_t node)
{
    if (link->target != node) {
        link_end(link);
        link->target = node;
        link->heard_at = link->network->clock.now;
        link->silences = 0;
    }
    link_hurry(link);
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    struct link *link = owner;
    if (message->type == MSG_REDIRECT && link->kind != LINK_TO_STORAGE) {
        error_set(&connection->reason, ERROR_UNAVAILABLE, "not the ordering leader");
        link_end(link);
        if (link->kind == LINK_TO_VOTERS && message->redirect.leader != NO_NODE)
            link->target = message->redirect.leader;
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
    if (link->connection || (link->kind == LINK_TO_NODE && link->target == NO_NODE) ||
        !clock_due(&network->clock, link->retry_at))
        return false;
    if (link->kind != LINK_TO_NODE && has_failed_for(link, SCOUT_PERIOD))
        scout(link);
    link->target = choose(link, 0);
    link->target_was_down = is_down(link, link->target);
    link->dialled_at = network->clock.now;
    link->connection = network_dial(network, link->target, link->service, &handler, link);
    return true;
}

void link_watch(struct link *link, uint64_t quiet)
{
    struct connection *connection = link->connection;
    struct clock *clock = &link->network->clock;
    if (!connection || connection->state != CONNECTION_OPEN || connection->local ||
        connection->stalled)
        return;
    if (link->kind >= LINK_TO_SHARD && !link->target_was_down && is_down(link, link->target))
        connection_lost(connection, "it is down");

    if (!connection->awaits_echo && clock_due(clock, connection->heard_at + quiet))
        connection_ask_for_echo(connection);
    uint64_t patience = MAX(ECHO_PATIENCE << link->silences, 2 * connection->echo_time);
    if (connection->awaits_echo && clock_waited(clock, connection->asked_at, patience)) {
        link->silences = MIN(link->silences + 1, DOUBLINGS_MAX);
        connection_lost(connection, "no answer");
    }
    if (connection->was_answered)
        link->silences = 0;
}

bool link_is_broken(struct link *link)
{
    const struct connection *connection = link->connection;
    if (link->target == NO_NODE || (connection && connection->was_answered))
        return false;
    return clock_waited(&link->network->clock, link->heard_at, BROKEN_AFTER);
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
