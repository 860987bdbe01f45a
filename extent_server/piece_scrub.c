/* Reads every piece now and then, slowly, against its pages' checksums and the catalogue's digest.
 */
#include "extent_server/server.h"

#define FIRST_PASS_AFTER (60 * SECOND)

void piece_scrub_init(struct extent_server *server)
{
    server->scrubber.act_at =
        server->network->clock.now + MIN(FIRST_PASS_AFTER, server->options.scrub_period);
}

static void pass_piece(struct piece_scrubber *scrubber)
{
    scrubber->key++;
    scrubber->offset = scrubber->digest = 0;
}

static void take_result(struct extent_server *server)
{
    struct piece_scrubber *scrubber = &server->scrubber;
    struct piece_read *read = scrubber->read;
    const struct extent_facts *extent = shelf_extent_of(server, scrubber->key);
    bool ok = piece_read_succeeded(server, read);
    scrubber->offset += read->request.size;
    scrubber->digest += read->digest;
    scrubber->act_at = server->network->clock.now +
                       time_to_move(read->request.size + PAGE_BYTES, server->options.scrub_rate);
    bool is_whole = scrubber->offset == read->request.length;
    if (ok && is_whole && extent && scrubber->digest != extent->digests[read->request.piece])
        shelf_note_wound(server, scrubber->key, "it is not the piece that was written");
    if (!ok || is_whole)
        pass_piece(scrubber);
    chore_drop(&read->chore);
    scrubber->read = NULL;
}

/* The first pass starts anywhere, or a node that often restarts would never reach its last piece.
 */
static void start_next_read(struct extent_server *server)
{
    struct piece_scrubber *scrubber = &server->scrubber;
    const struct shelf *shelf = &server->shelf;
    size_t at = vector_search(&shelf->holdings, holding, holding->key < scrubber->key);
    if (scrubber->passes == 0 && scrubber->key == 0)
        at = random_below(&server->network->random, shelf->holdings.count);
    for (; at < shelf->holdings.count; at++) {
        uint64_t key = shelf->holdings.items[at].key;
        const struct extent_facts *extent = shelf_extent_of(server, key);
        if (!extent)
            continue;
        if (key != scrubber->key)
            scrubber->offset = scrubber->digest = 0;
        scrubber->key = key;
        uint64_t length = piece_bytes(extent->size, extent->code);
        scrubber->read = piece_read_start(
            server,
            (struct msg_read_piece){0, extent->id, key % PIECES_MAX, length, scrubber->offset,
                                    MIN(server->options.cell_bytes, length - scrubber->offset)});
        return;
    }
    *scrubber =
        (struct piece_scrubber){.act_at = server->network->clock.now +
                                          (scrubber->passes ? server->options.scrub_period : 1),
                                .passes = scrubber->passes + 1};
}

void piece_scrub_advance(struct extent_server *server)
{
    struct piece_scrubber *scrubber = &server->scrubber;
    struct clock *clock = &server->network->clock;
    if (scrubber->read && !scrubber->read->chore.is_busy)
        take_result(server);
    if (!scrubber->read && clock_due(clock, scrubber->act_at))
        start_next_read(server);
    if (scrubber->act_at > clock->now)
        clock_wake_at(clock, scrubber->act_at);
}
