/* Recovery: finds the end of the journal, and tells a torn tail from damage. */
#include <inttypes.h>

#include "base/checksum.h"
#include "base/memory.h"
#include "runtime/journal_internal.h"

struct replay {
    struct journal *journal;
    journal_visitor *visit;
    void *context;
    uint64_t from; /* Entries that end by here are checked, but not visited. */
    uint64_t end;  /* Of the last good write. */
    bool chained;  /* The next write must name `end` as its predecessor. */
    bool has_marker;
    u32_vector found;
};

static bool damaged(const struct replay *replay, uint64_t location, struct error *error)
{
    return FAIL(error, ERROR_DAMAGED, "%s is damaged or incomplete at byte %" PRIu32,
                journal_file_name(replay->journal->options.name, location_file(location)).text,
                location_offset(location));
}

static bool missing(const struct replay *replay, uint32_t file, struct error *error)
{
    return FAIL(error, ERROR_DAMAGED, "%s is missing",
                journal_file_name(replay->journal->options.name, file).text);
}

static bool header_at(const struct replay *replay, struct slice file, uint64_t location,
                      struct write_header *header)
{
    size_t offset = location_offset(location);
    if (offset + sizeof *header > file.size)
        return false;
    memcpy(header, file.data + offset, sizeof *header);
    return header->salt == replay->journal->options.salt && header->location == location &&
           header->checksum == write_header_checksum(header);
}

static bool write_at(const struct replay *replay, struct slice file, uint64_t location,
                     struct write_header *header)
{
    size_t offset = location_offset(location);
    return header_at(replay, file, location, header) && header->size >= sizeof *header &&
           header->size <= file.size - offset &&
           header->entries_checksum ==
               checksum(0, file.data + offset + sizeof *header, header->size - sizeof *header);
}

static bool visit_entries(struct replay *replay, struct slice file,
                          const struct write_header *write, struct error *error)
{
    size_t at = location_offset(write->location) + sizeof *write;
    size_t end = location_offset(write->location) + write->size;
    while (at < end) {
        struct entry_header header;
        if (end - at < sizeof header)
            return damaged(replay, write->location, error);
        memcpy(&header, file.data + at, sizeof header);
        size_t head = at + sizeof header, body = head + header.head_size;
        at = body + round_up(header.body_size, 8);
        if (at > end)
            return damaged(replay, write->location, error);

        struct journal_entry entry = {header.type, slice_borrow(file.data + head, header.head_size),
                                      slice_borrow(file.data + body, header.body_size),
                                      location_at(location_file(write->location), body)};
        if (entry.location + entry.body.size > replay->from &&
            !replay->visit(replay->context, &entry, error))
            return false;
    }
    return true;
}

static bool replay_writes(struct replay *replay, struct slice file, struct file_extent *extent,
                          struct error *error)
{
    struct write_header header;
    uint64_t location = location_at(extent->number, 0);
    while (write_at(replay, file, location, &header)) {
        if (replay->chained && header.previous != replay->end)
            return damaged(replay, replay->end ? replay->end : header.previous, error);
        location += round_up(header.size, DISK_BLOCK);
        replay->journal->synced = replay->end = location;
        replay->chained = true;
        if (!visit_entries(replay, file, &header, error))
            return false;
    }
    extent->end = location_offset(location);

    for (uint64_t later = location + DISK_BLOCK; location_offset(later) < file.size;
         later += DISK_BLOCK)
        if (header_at(replay, file, later, &header))
            return damaged(replay, location, error);
    return true;
}

static bool replay_file(struct replay *replay, struct file_extent *extent, struct error *error)
{
    struct journal *journal = replay->journal;
    struct slice file;
    if (!disk_load(journal->host->disk,
                   journal_file_name(journal->options.name, extent->number).text, &file, error))
        return false;
    bool ok = replay_writes(replay, file, extent, error);
    slice_release(&file);
    return ok;
}

static void note_file(void *context, const char *name)
{
    struct replay *replay = context;
    const char *journal = replay->journal->options.name;
    const char *digits = strchr(name, '-');
    uint32_t number = digits ? (uint32_t)strtoul(digits + 1, NULL, 10) : 0;
    if (strcmp(name, journal_marker_name(journal, number).text) == 0) {
        replay->has_marker = true;
        replay->journal->writer.marked = MAX(replay->journal->writer.marked, number);
    }
    if (number == 0 || strcmp(name, journal_file_name(journal, number).text) != 0)
        return;
    size_t at = vector_search(&replay->found, other, *other < number);
    vector_insert(&replay->found, at, number);
}

/* Their neighbours may be released, so the checkpoint vouches for their lengths. */
static bool check_older_files(struct replay *replay, bool everything, struct error *error)
{
    vector_each (kept, &replay->journal->files) {
        size_t at = vector_search(&replay->found, other, *other < kept->number);
        if (at == replay->found.count || replay->found.items[at] != kept->number)
            return missing(replay, kept->number, error);
        if (!everything)
            continue;
        struct file_extent seen = {.number = kept->number};
        replay->chained = false;
        if (!replay_file(replay, &seen, error))
            return false;
        if (seen.end != kept->end)
            return damaged(replay, location_at(seen.number, seen.end), error);
    }
    return true;
}

static bool replay_newer_files(struct replay *replay, struct error *error)
{
    struct journal *journal = replay->journal;
    uint32_t first = MAX(location_file(journal->replay_from), 1);
    replay->end = 0;
    replay->chained = journal->replay_from == 0;
    journal->next_file = first;
    vector_each (number, &replay->found) {
        if (*number < first) {
            if (!journal_keeps(journal, *number))
                vector_push(&journal->spares, *number);
            continue;
        }
        if (*number != journal->next_file)
            return missing(replay, journal->next_file, error);
        struct file_extent extent = {.number = journal->next_file++};
        if (!replay_file(replay, &extent, error))
            return false;
        if (extent.number == first && extent.end < location_offset(journal->replay_from))
            return damaged(replay, location_at(first, extent.end), error);
        vector_push(&journal->files, extent);
    }
    if (!replay->has_marker)
        return FAIL(error, ERROR_DAMAGED, "the file %s-*.newest is missing", journal->options.name);
    if (MAX(location_file(journal->checkpoint_end), journal->writer.marked) >= journal->next_file)
        return missing(replay, journal->next_file, error);
    if (replay->end < journal->checkpoint_end)
        return damaged(replay, MAX(replay->end, location_at(first, 0)), error);
    journal->end = journal->synced = journal->sealed_end = replay->end;
    return true;
}

bool journal_replay(struct journal *journal, bool everything, journal_visitor *visit, void *context,
                    struct error *error)
{
    struct disk *disk = journal->host->disk;
    struct replay replay = {.journal = journal,
                            .visit = visit,
                            .context = context,
                            .from = everything ? 0 : journal->replay_from};
    bool ok =
        disk_check(disk->list(disk, note_file, &replay), "list", "the data directory", error) &&
        check_older_files(&replay, everything, error) && replay_newer_files(&replay, error);
    vector_free(&replay.found);
    return ok;
}
