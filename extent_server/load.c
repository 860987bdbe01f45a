#include "extent_server/load.h"

#include <inttypes.h>

#include "base/checksum.h"

enum { CACHED_CHAPTERS = 2, CACHED_TABLES_MAX = 256 };

void reading_start_piece(struct reading *reading, struct extent_server *server,
                         const struct extent_facts *extent, unsigned piece, struct range place)
{
    reading->size += place.end - place.first;
    vector_push(&reading->gathers, gather_start(server, extent, piece, place, reading->is_hasty));
}

void reading_start(struct reading *reading, struct extent_server *server,
                   const struct extent_facts *extent, struct range place)
{
    if (place.first >= place.end)
        return;
    uint64_t length = piece_bytes(extent->size, extent->code);
    uint64_t end = round_up(place.end, PAGE_BYTES), lead = place.first % PAGE_BYTES;
    for (uint64_t at = place.first - lead, size; at < end; at += size) {
        size = MIN(end - at, length - at % length);
        reading_start_piece(reading, server, extent, (unsigned)(at / length),
                            (struct range){at % length, at % length + size});
    }
    reading->lead = lead;
    reading->size = place.end - place.first;
}

/* Each piece may have rotted in another page, and then every page can still be had. */
static bool try_halves(struct reading *reading, size_t at)
{
    struct gather *whole = reading->gathers.items[at];
    uint64_t pages = (whole->place.end - whole->place.first) / PAGE_BYTES;
    uint64_t middle = whole->place.first + pages / 2 * PAGE_BYTES;
    if (whole->error.code != ERROR_DAMAGED || pages == 1)
        return false;
    reading->gathers.items[at] =
        gather_start(whole->server, &whole->extent, whole->piece,
                     (struct range){middle, whole->place.end}, whole->is_hasty);
    struct gather *first =
        gather_start(whole->server, &whole->extent, whole->piece,
                     (struct range){whole->place.first, middle}, whole->is_hasty);
    vector_insert(&reading->gathers, at, first);
    gather_free(whole);
    return true;
}

bool reading_is_done(struct reading *reading, struct error *error)
{
    for (size_t at = 0; at < reading->gathers.count; at++) {
        const struct gather *gather = reading->gathers.items[at];
        if (!gather->is_done || try_halves(reading, at))
            return false;
        if (gather->error.code) {
            *error = gather->error;
            break;
        }
    }
    return true;
}

struct slice reading_join(const struct reading *reading, size_t size)
{
    if (reading->gathers.count == 1 && size == reading->size)
        return slice_keep(slice_part(reading->gathers.items[0]->bytes, reading->lead, size));
    byte_vector joined = {0};
    vector_reserve(&joined, reading->lead + size + PAGE_BYTES);
    vector_each (gather, &reading->gathers)
        append_bytes(&joined, (*gather)->bytes.data, (*gather)->bytes.size);
    memset(joined.items + reading->lead + reading->size, 0, size - reading->size);
    return slice_part(slice_take(&joined), reading->lead, size);
}

void reading_free(struct reading *reading)
{
    vector_each (gather, &reading->gathers)
        gather_free(*gather);
    vector_free(&reading->gathers);
    *reading = (struct reading){0};
}

static int compare_places(const void *left, const void *right)
{
    const struct placed_section *a = left, *b = right;
    return (a->place.position > b->place.position) - (a->place.position < b->place.position);
}

static bool list_sections(struct load *load)
{
    bool ok = true;
    vector_each (strip, &load->strips) {
        struct slice rest = *strip;
        for (struct placed_section placed; strip_next_section(&rest, &placed);)
            if (!*load->topic || strcmp(load->topic, placed.section.topic) == 0)
                vector_push(&load->sections, placed);
        ok &= rest.size == 0;
    }
    if (load->sections.count > 1)
        qsort(load->sections.items, load->sections.count, sizeof *load->sections.items,
              compare_places);
    return ok;
}

static void join_table(struct load *load)
{
    byte_vector table = {0};
    vector_each (strip, &load->strips)
        append_bytes(&table, strip->data, strip->size);
    load->table = slice_take(&table);
}

static bool run_unpack(struct job *job, struct host *host, struct error *error)
{
    (void)host, (void)error;
    struct load *load = CHORE_OWNER(job, struct load);
    struct slice blocks = reading_join(&load->reading, load->reading.size);
    if (!strips_unpack(blocks, load->extent.salt, &load->strips) ||
        (load->topic && !list_sections(load)))
        error_set(&load->error, ERROR_DAMAGED,
                  "a block of extent %" PRIu64 " after byte %" PRIu64 " fails its checksum",
                  load->extent.id, load->place.first);
    else if (!load->topic)
        join_table(load);
    slice_release(&blocks);
    return true;
}

static void clear(struct load *load)
{
    reading_free(&load->reading);
    vector_each (strip, &load->strips)
        slice_release(strip);
    vector_free(&load->strips);
    vector_free(&load->sections);
}

static void destroy(struct chore *chore)
{
    struct load *load = CONTAINER_OF(chore, struct load, chore);
    clear(load);
    slice_release(&load->table);
    free(load->topic);
    free(load);
}

static struct load *create(struct extent_server *server, const struct extent_facts *extent,
                           struct range place)
{
    struct load *load = NEW(struct load);
    *load = (struct load){.chore.destroy = destroy,
                          .server = server,
                          .extent = *extent,
                          .place = place,
                          .reading.is_hasty = true};
    return load;
}

struct load *load_sections(struct extent_server *server, const struct extent_facts *extent,
                           struct range place, const char *topic)
{
    struct load *load = create(server, extent, place);
    load->topic = copy_string(topic);
    reading_start(&load->reading, server, extent, place);
    return load;
}

static void cache_table(const struct load *load)
{
    struct extent_server *server = load->server;
    vector_push(&server->tables,
                (struct cached_table){load->extent.id, load->place, slice_keep(load->table)});
    server->table_bytes += load->table.size;
    while (server->tables.count > CACHED_TABLES_MAX ||
           server->table_bytes > CACHED_CHAPTERS * server->options.chapter_bytes) {
        server->table_bytes -= server->tables.items[0].bytes.size;
        slice_release(&server->tables.items[0].bytes);
        vector_shift(&server->tables);
    }
}

struct load *load_table(struct extent_server *server, const struct extent_facts *extent,
                        struct range place)
{
    struct load *load = create(server, extent, place);
    load->step = place.first < place.end ? LOAD_READING : LOAD_DONE;
    for (size_t at = server->tables.count; load->step != LOAD_DONE && at-- > 0;) {
        struct cached_table cached = server->tables.items[at];
        if (cached.extent != extent->id || memcmp(&cached.place, &place, sizeof place) != 0)
            continue;
        vector_remove(&server->tables, at);
        vector_push(&server->tables, cached);
        load->table = slice_keep(cached.bytes);
        load->step = LOAD_DONE;
    }
    if (load->step == LOAD_READING)
        reading_start(&load->reading, server, extent, place);
    return load;
}

/* Only when a block fails its checksum are the pages' needed, to say which piece is at fault. */
static void read_again_with_care(struct load *load)
{
    clear(load);
    load->error.code = ERROR_NONE;
    load->step = LOAD_READING;
    reading_start(&load->reading, load->server, &load->extent, load->place);
}

bool load_is_done(struct load *load)
{
    if (load->step == LOAD_UNPACKING && !load->chore.is_busy && load->error.code &&
        load->reading.is_hasty)
        read_again_with_care(load);
    if (load->step == LOAD_READING && reading_is_done(&load->reading, &load->error)) {
        load->step = load->error.code ? LOAD_DONE : LOAD_UNPACKING;
        if (load->step == LOAD_UNPACKING)
            chore_start(&load->chore, load->server->host, LANE_COMPUTE, run_unpack);
    }
    if (load->step == LOAD_UNPACKING && !load->chore.is_busy) {
        load->step = LOAD_DONE;
        reading_free(&load->reading);
        if (load->table.owner)
            cache_table(load);
    }
    return load->step == LOAD_DONE;
}

void load_free(struct load **load)
{
    if (*load)
        chore_drop(&(*load)->chore);
    *load = NULL;
}

struct lookup *lookup_start(struct extent_server *server, const struct extent_facts *extent,
                            const char *topic)
{
    struct lookup *lookup = NEW(struct lookup);
    *lookup = (struct lookup){
        load_table(server, extent, (struct range){strips_place(extent).end, extent->size}), *extent,
        *topic ? fingerprint(topic) : 0, *topic ? fingerprint(topic) : UINT64_MAX};
    return lookup;
}

bool lookup_is_done(struct lookup *lookup)
{
    if (!load_is_done(lookup->load))
        return false;
    if (lookup->has_pages || lookup->load->error.code)
        return true;
    strip_span pages = strips_in(lookup->load->table);
    size_t first = vector_search(&pages, page, page->high < lookup->low);
    size_t end = vector_search(&pages, page, page->low <= lookup->high);
    struct range place = {0};
    if (first < end)
        place = (struct range){pages.items[first].offset,
                               pages.items[end - 1].offset + pages.items[end - 1].stored};
    struct load *load = load_table(lookup->load->server, &lookup->extent, place);
    load_free(&lookup->load);
    lookup->load = load;
    lookup->has_pages = true;
    return load_is_done(load);
}

void lookup_free(struct lookup **lookup)
{
    if (*lookup)
        load_free(&(*lookup)->load);
    free(*lookup);
    *lookup = NULL;
}
