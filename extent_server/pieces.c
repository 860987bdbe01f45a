/* Reading a piece's file: its pages, and then their checksums. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "extent/digest.h"
#include "extent_server/server.h"

struct piece_name piece_name(uint64_t key)
{
    struct piece_name name;
    snprintf(name.text, sizeof name.text, "extent-%" PRIu64 "-%" PRIu64, key / PIECES_MAX,
             key % PIECES_MAX);
    return name;
}

struct piece_name piece_draft_name(uint64_t task, unsigned piece)
{
    struct piece_name name;
    snprintf(name.text, sizeof name.text, "extent-%" PRIu64 "-%u.new", task, piece);
    return name;
}

static bool read_exactly(struct disk *disk, int file, void *data, size_t size, uint64_t offset,
                         struct error *error)
{
    int64_t count = disk->read(disk, file, data, size, offset);
    return count == (int64_t)size ||
           FAIL(error, ERROR_DAMAGED, "%s", count < 0 ? strerror((int)-count) : "it is cut short");
}

static bool verify(struct disk *disk, int file, const struct msg_read_piece *request,
                   const uint8_t *pages, uint32_t *digest, struct error *error)
{
    size_t count = request->size / PAGE_BYTES, first = request->offset / PAGE_BYTES;
    size_t lead = first * sizeof(uint32_t) % PAGE_BYTES;
    size_t size = round_up(lead + count * sizeof(uint32_t), PAGE_BYTES);
    uint32_t *sums = disk_allocate(size);
    bool ok = read_exactly(disk, file, sums, size,
                           request->length + first * sizeof(uint32_t) - lead, error);
    for (size_t i = 0; ok && i < count; i++) {
        uint32_t sum = page_checksum(pages + i * PAGE_BYTES);
        *digest += digest_of_page(first + i, sum);
        ok = sum == sums[lead / sizeof *sums + i] ||
             FAIL(error, ERROR_DAMAGED, "the checksum does not match at byte %zu",
                  (first + i) * PAGE_BYTES);
    }
    free(sums);
    return ok;
}

bool piece_load(struct disk *disk, const char *name, const struct msg_read_piece *request,
                struct slice *bytes, uint32_t *digest, struct error *error)
{
    int file = disk->open(disk, name, DISK_DIRECT);
    if (!disk_check(file, "open", name, error))
        return false;
    struct slice pages = disk_buffer(request->size);
    bool ok = read_exactly(disk, file, (void *)pages.data, request->size, request->offset, error) &&
              (request->is_hasty || verify(disk, file, request, pages.data, digest, error));
    disk->close(disk, file);
    if (ok)
        *bytes = pages;
    else
        slice_release(&pages);
    return ok;
}

static uint64_t key_of(const struct piece_read *read)
{
    return piece_key(read->request.extent, read->request.piece);
}

static bool run_read(struct job *job, struct host *host, struct error *error)
{
    (void)error;
    struct piece_read *read = CHORE_OWNER(job, struct piece_read);
    (void)piece_load(host->disk, piece_name(key_of(read)).text, &read->request, &read->bytes,
                     &read->digest, &read->error);
    return true;
}

static void destroy(struct chore *chore)
{
    struct piece_read *read = CONTAINER_OF(chore, struct piece_read, chore);
    slice_release(&read->bytes);
    free(read);
}

struct piece_read *piece_read_start(struct extent_server *server, struct msg_read_piece request)
{
    struct piece_read *read = NEW(struct piece_read);
    read->chore.destroy = destroy;
    read->request = request;
    chore_start(&read->chore, server->host, LANE_READS, run_read);
    return read;
}

/* A file that the directory no longer names may be gone, and that is no damage. */
bool piece_read_succeeded(struct extent_server *server, struct piece_read *read)
{
    if (!read->error.code)
        return true;
    bool is_damage = read->error.code != ERROR_UNAVAILABLE && shelf_extent_of(server, key_of(read));
    if (is_damage)
        shelf_note_wound(server, key_of(read), read->error.message);
    error_set(&read->error, is_damage ? ERROR_DAMAGED : ERROR_UNAVAILABLE,
              "%s cannot be read on node %u: %s", piece_name(key_of(read)).text,
              layout_node(server->network->layout, server->network->self)->number,
              read->error.message);
    return false;
}
