/* Serves peers' requests for ordered batches: to catch up, to take over a copy, or to mend one. */
#include "storage_server/scan.h"

void on_fetch(struct replica *replica, uint32_t node, const struct msg_fetch *fetch)
{
    struct storage_server *server = replica->server;
    vector_each (errand, &server->errands)
        if (errand->replica == replica && errand->node == node && errand->mends == fetch->mends)
            return;
    if (!server->has_catalogue || fetch->position >= replica->mark.position ||
        !link_has_room(peer_link(server, node), 2 * server->options.window_bytes))
        return;
    struct errand errand = {replica, node, fetch->position, fetch->mends, replica->mark};
    if (fetch->mends)
        errand.end.position = fetch->position + 1;
    errand.scan = scan_start(
        replica, &(struct scan_query){.from = fetch->position, .end = errand.end.position});
    vector_push(&server->errands, errand);
}

static void send_fetched(const struct errand *errand, struct link *link)
{
    const struct scan *scan = errand->scan;
    const struct replica *replica = errand->replica;
    run_vector runs = {0};
    VECTOR(struct slice) batches = {0};
    vector_each (found, &scan->found) {
        vector_push(&runs, found->entry.run);
        vector_push(&batches, found->batch);
    }
    /* The peer may have the bytes that we lack, and need only their place. */
    bool is_damaged = scan->error.code != ERROR_NONE, is_done = scan->next >= errand->end.position;
    if (is_damaged)
        vector_push(&runs, scan->damaged.run);
    else if (is_done && !errand->mends)
        vector_push(&runs, (struct run){.offset = errand->end.offset,
                                        .position = errand->end.position,
                                        .shard = replica->shard});
    link_send_with(link,
                   MESSAGE(MSG_FETCHED, .fetched = {replica->shard, replica->server->version,
                                                    errand->from, errand->mends, SPAN_OF(&runs),
                                                    !is_done && !is_damaged, is_damaged}),
                   batches.items, batches.count);
    vector_free(&runs);
    vector_free(&batches);
}

static void serve(struct errand *errand)
{
    while (errand->scan && errand->scan->ready) {
        const struct scan *scan = errand->scan;
        struct scan_query rest = {.from = scan->next, .end = errand->end.position};
        struct link *link = peer_link(errand->replica->server, errand->node);
        /* A stretch that is wholly trimmed gives the peer nothing to move on with. */
        bool goes_on = scan->found.count == 0 && !scan->error.code && rest.from < rest.end;
        if (link && !goes_on)
            send_fetched(errand, link);
        scan_free(&errand->scan);
        if (link && goes_on)
            errand->scan = scan_start(errand->replica, &rest);
    }
}

void supply_advance(struct storage_server *server)
{
    size_t kept = 0;
    vector_each (errand, &server->errands) {
        serve(errand);
        if (errand->scan)
            server->errands.items[kept++] = *errand;
    }
    server->errands.count = kept;
}
