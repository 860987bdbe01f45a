#include "extent_server/gather.h"

#include <inttypes.h>
#include <utlist.h>

#define SLOW_AFTER (150 * MILLISECOND)
#define GIVE_UP_AFTER (5 * SECOND)
#define SHUN_FOR SECOND
#define HANG_UP_AFTER (3 * SECOND)

struct peer {
    struct extent_server *server;
    uint32_t node;
    struct connection *connection; /* NULL for a while after one has failed. */
    size_t unanswered;
    uint64_t since; /* Its last answer or failure, or the first question after that. */
};

static void settle_part(struct gather *gather, struct part *part, const struct error *error,
                        struct slice bytes)
{
    part->state = !error ? PART_HERE : error->code == ERROR_DAMAGED ? PART_DAMAGED : PART_FAILED;
    if (error)
        gather->error = *error;
    else
        part->bytes = slice_keep(bytes);
    gather->plan_at = 0;
}

/* Request 0 stands for all of the peer's. */
static void settle_requests(const struct peer *peer, uint64_t request, const struct error *error,
                            struct slice bytes)
{
    struct gather *gather;
    DL_FOREACH (peer->server->gathers, gather) {
        int piece = extent_piece_on(&gather->extent, peer->node);
        struct part *part = piece >= 0 && !gather->recipe ? &gather->parts[piece] : NULL;
        if (part && part->state == PART_ASKED && (!request || part->request == request) &&
            (error || bytes.size == gather->place.end - gather->place.first))
            settle_part(gather, part, error, bytes);
    }
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    struct peer *peer = owner;
    struct error error;
    if (message->type == MSG_PAGES && peer->unanswered > 0) {
        settle_requests(peer, message->pages.request, NULL, body);
    } else if (message->type == MSG_FAILURE && message->failure.request && peer->unanswered > 0) {
        error_set(&error, message->failure.code, "%s", message->failure.text);
        settle_requests(peer, message->failure.request, &error, body);
    } else {
        connection_lost(connection, message->type == MSG_FAILURE ? message->failure.text
                                                                 : "its answer makes no sense");
        return;
    }
    peer->unanswered--;
    peer->since = connection->network->clock.now;
}

static void on_closed(void *owner, struct connection *connection)
{
    struct peer *peer = owner;
    struct error error;
    error_set(&error, ERROR_UNAVAILABLE, "node %u: %s",
              layout_node(connection->network->layout, peer->node)->number,
              connection->reason.message);
    settle_requests(peer, 0, &error, (struct slice){0});
    *peer = (struct peer){peer->server, peer->node, .since = connection->network->clock.now};
}

static struct peer *find_peer(const struct extent_server *server, uint32_t node)
{
    vector_each (peer, &server->peers)
        if ((*peer)->node == node)
            return *peer;
    return NULL;
}

static void ask_peer(struct extent_server *server, uint32_t node, struct msg_read_piece request)
{
    static const struct handler handler = {.message = on_message, .closed = on_closed};
    struct peer *peer = find_peer(server, node);
    if (!peer) {
        peer = NEW(struct peer);
        *peer = (struct peer){server, node};
        vector_push(&server->peers, peer);
    }
    if (!peer->connection)
        peer->connection = network_dial(server->network, node, SERVICE_PIECES, &handler, peer);
    if (peer->unanswered++ == 0)
        peer->since = server->network->clock.now;
    connection_send(peer->connection, MESSAGE(MSG_READ_PIECE, .read_piece = request));
}

static bool is_prompt(const struct extent_server *server, uint32_t node)
{
    const struct peer *peer = find_peer(server, node);
    return !peer || (peer->connection && (peer->unanswered == 0 ||
                                          server->network->clock.now - peer->since < SLOW_AFTER));
}

/* False once there is nothing about it to remember. */
static bool tend_peer(struct peer *peer)
{
    struct clock *clock = &peer->server->network->clock;
    if (!peer->connection)
        return !clock_due(clock, peer->since + SHUN_FOR);
    if (peer->unanswered > 0 && clock_waited(clock, peer->since, GIVE_UP_AFTER))
        connection_lost(peer->connection, "no answer");
    if (peer->unanswered > 0 || !clock_due(clock, peer->since + HANG_UP_AFTER))
        return true;
    connection_abandon(peer->connection);
    return false;
}

static void ask(struct gather *gather, unsigned piece)
{
    struct extent_server *server = gather->server;
    const struct extent_facts *extent = &gather->extent;
    struct part *part = &gather->parts[piece];
    if (part->state != PART_UNASKED)
        return;
    *part = (struct part){PART_ASKED, ++server->last_request, server->network->clock.now};
    struct msg_read_piece request = {part->request,
                                     extent->id,
                                     piece,
                                     piece_bytes(extent->size, extent->code),
                                     gather->place.first,
                                     gather->place.end - gather->place.first,
                                     gather->is_hasty};
    if (extent->holders[piece] == server->network->self)
        part->local = piece_read_start(server, request);
    else
        ask_peer(server, extent->holders[piece], request);
}

/* A bit for each piece. */
struct outlook {
    uint32_t here, begun, likely, open, sound;
};

static struct outlook look(struct gather *gather)
{
    const struct extent_server *server = gather->server;
    const struct network *network = server->network;
    uint32_t missing = extent_missing(&gather->extent, network->layout);
    struct outlook outlook = {0};
    for (unsigned piece = 0; piece < code_pieces(gather->extent.code); piece++) {
        struct part *part = &gather->parts[piece];
        uint32_t node = gather->extent.holders[piece], bit = 1U << piece;
        if (part->state == PART_UNASKED &&
            layout_node(network->layout, node)->standing >= NODE_LOST)
            part->state = PART_DAMAGED;
        bool is_likely =
            part->state == PART_UNASKED
                ? !(missing & bit) && is_prompt(server, node)
                : part->state == PART_ASKED && network->clock.now - part->asked_at < SLOW_AFTER;
        outlook.here |= part->state == PART_HERE ? bit : 0;
        outlook.begun |= part->state != PART_UNASKED || node == network->self ? bit : 0;
        outlook.likely |= is_likely || part->state == PART_HERE ? bit : 0;
        outlook.open |= part->state <= PART_HERE ? bit : 0;
        outlook.sound |= part->state != PART_DAMAGED ? bit : 0;
    }
    return outlook;
}

static bool run_rebuild(struct job *job, struct host *host, struct error *error)
{
    (void)host, (void)error;
    struct gather *gather = CHORE_OWNER(job, struct gather);
    const uint8_t *pieces[PIECES_MAX];
    for (size_t piece = 0; piece < PIECES_MAX; piece++)
        pieces[piece] = gather->parts[piece].bytes.data;
    size_t size = gather->place.end - gather->place.first;
    uint8_t *rebuilt = reallocate(NULL, size);
    recipe_apply(gather->recipe, pieces, &rebuilt, size);
    gather->bytes = slice_adopt(rebuilt, size);
    return true;
}

static void drop_parts(struct gather *gather)
{
    for (struct part *part = gather->parts; part < gather->parts + PIECES_MAX; part++) {
        if (part->local)
            chore_drop(&part->local->chore);
        part->local = NULL;
        slice_release(&part->bytes);
    }
}

static void unlist(struct gather *gather)
{
    if (gather->is_listed)
        DL_DELETE(gather->server->gathers, gather);
    gather->is_listed = false;
}

static void finish(struct gather *gather)
{
    drop_parts(gather);
    unlist(gather);
    gather->is_done = true;
    network_advance_again(gather->server->network);
}

static void use(struct gather *gather, const struct recipe *recipe)
{
    gather->error.code = ERROR_NONE;
    if (recipe->is_copy) {
        gather->bytes = slice_keep(gather->parts[recipe->sources[0]].bytes);
        finish(gather);
        return;
    }
    gather->recipe = memcpy(NEW(struct recipe), recipe, sizeof *recipe);
    chore_start(&gather->chore, gather->server->host, LANE_COMPUTE, run_rebuild);
}

static bool find_recipe(const struct gather *gather, struct recipe *recipe, uint32_t available,
                        uint32_t preferred)
{
    return recipe_for_piece(recipe, gather->extent.code, gather->piece, available, preferred);
}

/* Pieces may have moved since the read began. A node is removed only once they all have. */
static bool has_stale_holders(const struct gather *gather)
{
    const struct extent_server *server = gather->server;
    const struct extent_facts *then = &gather->extent;
    const struct extent_facts *now = archive_extent_at(server->archive, then->range.first);
    bool is_stale = !now || now->id != then->id;
    for (unsigned piece = 0; !is_stale && piece < code_pieces(then->code); piece++)
        is_stale =
            now->holders[piece] != then->holders[piece] ||
            layout_node(server->network->layout, then->holders[piece])->standing == NODE_REMOVED;
    return is_stale;
}

static void fail(struct gather *gather, bool is_lost)
{
    struct range range = gather->extent.range;
    error_set(&gather->error, is_lost ? ERROR_DAMAGED : ERROR_UNAVAILABLE,
              "too many pieces of the extent of positions %" PRIu64 " to %" PRIu64 " are %s (%s)",
              range.first, range.end - 1, is_lost ? "damaged or lost" : "out of reach",
              gather->error.code ? gather->error.message : "their nodes are gone");
    finish(gather);
}

/* When the likely pieces are too few, it asks for all. An error waits for every answer, as that
 * decides whether the pages are lost or only out of reach. */
static void plan(struct gather *gather)
{
    struct outlook outlook = look(gather);
    struct recipe recipe;
    gather->plan_at = gather->server->network->clock.now + SLOW_AFTER;
    if (outlook.here && find_recipe(gather, &recipe, outlook.here, 0)) {
        use(gather, &recipe);
    } else if (find_recipe(gather, &recipe, outlook.likely, outlook.begun)) {
        for (size_t i = 0; i < recipe.source_count; i++)
            ask(gather, recipe.sources[i]);
    } else if (outlook.open != outlook.here) {
        for (unsigned piece = 0; piece < code_pieces(gather->extent.code); piece++)
            ask(gather, piece);
    } else {
        fail(gather, !find_recipe(gather, &recipe, outlook.sound, 0) && !has_stale_holders(gather));
    }
}

static void advance(struct gather *gather)
{
    struct clock *clock = &gather->server->network->clock;
    if (gather->recipe) {
        if (!gather->chore.is_busy)
            finish(gather);
        return;
    }
    for (struct part *part = gather->parts; part < gather->parts + PIECES_MAX; part++) {
        struct piece_read *read = part->local;
        if (part->state == PART_ASKED && read && !read->chore.is_busy)
            settle_part(gather, part,
                        piece_read_succeeded(gather->server, read) ? NULL : &read->error,
                        read->bytes);
    }
    if (clock->now >= gather->plan_at)
        plan(gather);
    clock_wake_at(clock, gather->plan_at);
}

static void destroy(struct chore *chore)
{
    struct gather *gather = CONTAINER_OF(chore, struct gather, chore);
    drop_parts(gather);
    slice_release(&gather->bytes);
    free(gather->recipe);
    free(gather);
}

struct gather *gather_start(struct extent_server *server, const struct extent_facts *extent,
                            unsigned piece, struct range place, bool is_hasty)
{
    struct gather *gather = NEW(struct gather);
    *gather = (struct gather){.chore.destroy = destroy,
                              .server = server,
                              .extent = *extent,
                              .piece = piece,
                              .place = place,
                              .is_hasty = is_hasty,
                              .is_listed = true};
    DL_APPEND(server->gathers, gather);
    advance(gather);
    return gather;
}

void gather_free(struct gather *gather)
{
    unlist(gather);
    chore_drop(&gather->chore);
}

void gathers_advance(struct extent_server *server)
{
    struct gather *gather, *after;
    DL_FOREACH_SAFE (server->gathers, gather, after)
        advance(gather);

    size_t kept = 0;
    vector_each (peer, &server->peers) {
        if (tend_peer(*peer))
            server->peers.items[kept++] = *peer;
        else
            free(*peer);
    }
    server->peers.count = kept;
}

void gathers_free(struct extent_server *server)
{
    vector_each (peer, &server->peers)
        free(*peer);
    vector_free(&server->peers);
}
