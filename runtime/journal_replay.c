/* Recovery: finds the end of the journal, tells a torn tail from damage, and restores outlines. */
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

/* A write in memory, where it is repaired. */
struct loaded_write {
    struct write_header header;
    uint8_t *data;
    uint8_t *extended; /* Owns `data` if the file ends before the write does. */
    bool is_repaired;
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

static bool header_at(const struct replay *replay, struct slice file, size_t offset,
                      struct write_header *header)
{
    if (offset + sizeof *header > file.size)
        return false;
    memcpy(header, file.data + offset, sizeof *header);
    return header->salt == replay->journal->options.salt &&
           header->checksum == write_header_checksum(header) && header->size >= sizeof *header &&
           header->size <= WRITE_SIZE_MAX && header->outline_size < header->size;
}

/* Does this block start or end a write? A header counts only in the very place that it names. */
static bool header_in_block(const struct replay *replay, struct slice file, uint64_t block,
                            struct write_header *header)
{
    size_t start = location_offset(block), end = start + DISK_BLOCK;
    if (header_at(replay, file, start, header) && header->location == block)
        return true;
    return header_at(replay, file, end - sizeof *header, header) &&
           header->location + write_padded_size(header) == block + DISK_BLOCK;
}

/* Finds the first header, leading or trailing, of a write at `location` or after it. */
static bool find_header(const struct replay *replay, struct slice file, uint64_t location,
                        struct write_header *header)
{
    for (uint64_t block = location; location_offset(block) < file.size; block += DISK_BLOCK)
        if (header_in_block(replay, file, block, header) && header->location >= location)
            return true;
    return false;
}

static void restore(struct loaded_write *write, size_t offset, const void *good, size_t size)
{
    if (memcmp(write->data + offset, good, size) != 0) {
        memcpy(write->data + offset, good, size);
        write->is_repaired = true;
    }
}

/* Leaves a good outline at the end of the write, unless both copies are bad. */
static bool load_write(struct slice file, struct loaded_write *write)
{
    const struct write_header *header = &write->header;
    size_t offset = location_offset(header->location), size = write_padded_size(header);
    write->data = file.owner->data + offset;
    if (size > file.size - offset) {
        write->extended = allocate_zeroed(size, 1);
        write->data = memcpy(write->extended, write->data, file.size - offset);
    }
    restore(write, 0, header, sizeof *header);
    restore(write, write_trailer_offset(header), header, sizeof *header);
    if (checksum(0, write->data + write_outline_offset(header), header->outline_size) ==
        header->outline_checksum)
        return true;
    write->is_repaired = true;
    return write_gather_outline(header, write->data) == header->outline_checksum;
}

static bool visit_entry(struct replay *replay, const struct loaded_write *write,
                        const struct entry_walk *walk, struct error *error)
{
    const struct entry_header *header = &walk->entry;
    size_t head = walk->entry_at + sizeof *header, body = head + header->head_size;
    struct journal_entry entry = {.type = header->type,
                                  .head = slice_borrow(write->data + head, header->head_size),
                                  .body = slice_borrow(write->data + body, header->body_size),
                                  .location = write->header.location + body};
    if (entry.location + entry.body.size <= replay->from)
        return true;
    entry.is_damaged = !header->is_mirrored &&
                       checksum(0, entry.body.data, entry.body.size) != header->body_checksum;
    return replay->visit(replay->context, &entry, error);
}

static bool visit_entries(struct replay *replay, struct loaded_write *write, struct error *error)
{
    struct entry_walk walk = walk_begin(&write->header);
    for (; walk_read(&walk, write->data + walk.outline_at); walk_step(&walk)) {
        restore(write, walk.entry_at, write->data + walk.outline_at,
                entry_outline_size(&walk.entry));
        if (!visit_entry(replay, write, &walk, error))
            return false;
    }
    return walk.entry_at == write->header.size || damaged(replay, write->header.location, error);
}

/* A torn write that is kept may be acknowledged from now on, so it needs both copies too. */
static bool save_repairs(const struct replay *replay, const struct loaded_write *write,
                         struct error *error)
{
    const struct journal *journal = replay->journal;
    uint64_t location = write->header.location;
    return disk_overwrite(
        journal->host->disk, journal_file_name(journal->options.name, location_file(location)).text,
        location_offset(location), slice_borrow(write->data, write_padded_size(&write->header)),
        DISK_IF_ROOM, error);
}

static bool replay_write(struct replay *replay, struct loaded_write *write, struct error *error)
{
    const struct write_header *header = &write->header;
    if (replay->chained && header->previous != replay->end)
        return damaged(replay, replay->end ? replay->end : header->previous, error);
    replay->journal->synced = replay->end = header->location + write_padded_size(header);
    replay->chained = true;
    return visit_entries(replay, write, error) &&
           (!write->is_repaired || save_repairs(replay, write, error));
}

static bool replay_writes(struct replay *replay, struct slice file, struct file_extent *extent,
                          struct error *error)
{
    struct write_header header;
    uint64_t location = location_at(extent->number, 0);
    while (find_header(replay, file, location, &header)) {
        if (header.location != location)
            return damaged(replay, location, error);
        struct loaded_write write = {header};
        bool is_readable = load_write(file, &write);
        bool ok = !is_readable || replay_write(replay, &write, error);
        free(write.extended);
        if (!ok)
            return false;
        uint64_t end = location + write_padded_size(&header);
        if (!is_readable && find_header(replay, file, end, &header))
            return damaged(replay, location, error);
        if (!is_readable)
            break;
        location = end;
    }
    extent->end = location_offset(location);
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
    uint64_t witnessed = 0;
    if (journal->options.has_witness &&
        !witness_read(journal->host->disk, &journal->options, &witnessed, error))
        return false;
    if (replay->end < MAX(journal->checkpoint_end, witnessed))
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
