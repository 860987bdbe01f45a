/* Appending, group commit, reading and mending. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/check.h"
#include "base/checksum.h"
#include "base/memory.h"
#include "runtime/journal_internal.h"

#define LAZY_DELAY (20 * MILLISECOND)
#define KEEP_BUFFERS_FOR (2 * SECOND)
#define ZEROS_AHEAD_BYTES (128 * KIB)

enum { IDLE_BUFFERS_MAX = 4 };

struct file_name journal_file_name(const char *journal, uint32_t file)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%s-%010" PRIu32 ".journal", journal, file);
    return name;
}

struct file_name journal_marker_name(const char *journal, uint32_t newest)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%s-%010" PRIu32 ".newest", journal, newest);
    return name;
}

uint32_t write_header_checksum(const struct write_header *header)
{
    size_t skipped = sizeof header->checksum;
    return checksum(0, (const char *)header + skipped, sizeof *header - skipped);
}

struct entry_walk walk_begin(const struct write_header *write)
{
    return (struct entry_walk){write, sizeof *write, write_outline_offset(write)};
}

bool walk_read(struct entry_walk *walk, const uint8_t *source)
{
    if (walk->entry_at == walk->write->size)
        return false;
    /* The trailer follows both offsets, so this much is always there to read. */
    memcpy(&walk->entry, source, sizeof walk->entry);
    return entry_size(&walk->entry) <= walk->write->size - walk->entry_at &&
           entry_outline_size(&walk->entry) <= write_trailer_offset(walk->write) - walk->outline_at;
}

void walk_step(struct entry_walk *walk)
{
    walk->entry_at += entry_size(&walk->entry);
    walk->outline_at += entry_outline_size(&walk->entry);
}

uint32_t write_gather_outline(const struct write_header *header, uint8_t *data)
{
    for (struct entry_walk walk = walk_begin(header); walk_read(&walk, data + walk.entry_at);
         walk_step(&walk))
        memcpy(data + walk.outline_at, data + walk.entry_at, entry_outline_size(&walk.entry));
    return checksum(0, data + write_outline_offset(header), header->outline_size);
}

static uint64_t padded_end(const struct staged_write *write)
{
    return write->header.location + write_padded_size(&write->header);
}

static struct staged_write take_buffer(struct journal *journal, size_t size)
{
    size_t capacity = round_up(MAX(size, journal->options.write_bytes), DISK_BLOCK);
    if (journal->idle.count > 0 && vector_last(&journal->idle).capacity >= capacity)
        return journal->idle.items[--journal->idle.count];
    return (struct staged_write){.data = disk_allocate(capacity), .capacity = capacity};
}

static void begin_write(struct journal *journal, size_t room)
{
    if (journal->queue.count > 0)
        journal->sealed_end = padded_end(&vector_last(&journal->queue));
    uint64_t location = journal->sealed_end;
    if (journal->starts_file || location_offset(location) >= journal->options.file_bytes) {
        journal->starts_file = false;
        vector_push(&journal->files, (struct file_extent){.number = journal->next_file});
        location = location_at(journal->next_file++, 0);
    }
    struct staged_write write = take_buffer(journal, 2 * sizeof write.header + room);
    write.header = (struct write_header){.salt = journal->options.salt,
                                         .location = location,
                                         .previous = journal->sealed_end,
                                         .size = sizeof write.header};
    vector_push(&journal->queue, write);
}

static void stage(struct staged_write *write, const void *data, size_t size)
{
    vector_copy(write->data + write->header.size, data, size);
    write->header.size += (uint32_t)size;
}

static bool has_room(const struct staged_write *write, size_t room)
{
    return write_unpadded_size(&write->header) + room <= write->capacity;
}

uint64_t journal_append(struct journal *journal, enum urgency urgency, uint32_t type,
                        struct slice head, struct slice body)
{
    static const uint8_t zeros[8];
    CHECK(head.size % 8 == 0 && body.size <= FRAME_BYTES_MAX);
    bool mirrors = journal->options.mirrors_bodies;
    struct entry_header header = {.type = (uint16_t)type,
                                  .head_size = (uint16_t)head.size,
                                  .body_size = (uint32_t)body.size,
                                  .body_checksum = mirrors ? 0 : checksum(0, body.data, body.size),
                                  .is_mirrored = mirrors};
    size_t size = entry_size(&header), room = size + entry_outline_size(&header);
    if (journal->queue.count == 0 || journal->starts_file ||
        !has_room(&vector_last(&journal->queue), room))
        begin_write(journal, room);

    struct staged_write *write = &vector_last(&journal->queue);
    stage(write, &header, sizeof header);
    stage(write, head.data, head.size);
    uint64_t location = write->header.location + write->header.size;
    stage(write, body.data, body.size);
    stage(write, zeros, round_up(body.size, 8) - body.size);
    write->header.outline_size += (uint32_t)entry_outline_size(&header);

    journal->end = write->header.location + write->header.size;
    journal->backlog += size;
    vector_last(&journal->files).end = location_offset(padded_end(write));
    uint64_t delay = urgency == JOURNAL_LAZY ? LAZY_DELAY : 0;
    journal->write_at = MIN(journal->write_at, journal->host->network.clock.now + delay);
    return location;
}

static bool start_file(struct write_job *job, struct disk *disk, const char *journal,
                       const char *name, struct error *error)
{
    if (job->file >= 0)
        disk->close(disk, job->file);
    job->file = -1;
    if (job->spare) {
        struct file_name spare = journal_file_name(journal, job->spare);
        if (!disk_check(disk_rename(disk, spare.text, name), "rename", spare.text, error))
            return false;
    }
    job->file = disk_open(disk, name, DISK_DIRECT | (job->spare ? 0 : DISK_CREATE));
    if (!disk_check(job->file, "open", name, error) ||
        !disk_check(disk->sync_directory(disk), "sync the directory of", name, error))
        return false;

    int64_t size = disk->size(disk, job->file);
    if (!disk_check(size, "measure", name, error))
        return false;
    job->file_size = (uint64_t)size;

    /* It needs no sync: a power cut can only leave it behind, and cannot take the file. */
    struct file_name marker = journal_marker_name(journal, job->marked);
    job->marked = location_file(job->write.header.location);
    return disk_check(
        disk_rename(disk, marker.text, journal_marker_name(journal, job->marked).text), "rename",
        marker.text, error);
}

static void seal(struct write_header *header, uint8_t *data)
{
    memset(data + header->size, 0, write_outline_offset(header) - header->size);
    header->outline_checksum = write_gather_outline(header, data);
    header->checksum = write_header_checksum(header);
    memcpy(data, header, sizeof *header);
    memcpy(data + write_trailer_offset(header), header, sizeof *header);
}

/* A sync that has to record a file's growth takes twice as long. So a small write that passes the
 * end has zeros written after it, for the next ones to replace. They can be done without. */
static int make_way(struct write_job *job, struct disk *disk, const struct journal_options *options,
                    uint64_t end)
{
    static _Alignas(DISK_BLOCK) uint8_t zeros[ZEROS_AHEAD_BYTES];
    size_t size = MIN(sizeof zeros, round_up(options->file_bytes / 4, DISK_BLOCK));
    if (end <= job->file_size || end >= options->file_bytes ||
        write_padded_size(&job->write.header) > size / 4)
        return 0;
    job->file_size = end + size;
    int result = disk->write(disk, job->file, zeros, size, end);
    return result == -ENOSPC ? 0 : result;
}

static bool run_write(struct job *base, struct host *host, struct error *error)
{
    struct write_job *job = CONTAINER_OF(base, struct write_job, job);
    const struct journal_options *options = &CONTAINER_OF(job, struct journal, writer)->options;
    const char *journal = options->name;
    struct disk *disk = host->disk;
    struct staged_write *write = &job->write;
    struct file_name name = journal_file_name(journal, location_file(write->header.location));
    uint32_t offset = location_offset(write->header.location);
    if (offset == 0 && !start_file(job, disk, journal, name.text, error))
        return false;

    seal(&write->header, write->data);
    size_t size = write_padded_size(&write->header);
    return disk_check(disk_write(disk, job->file, write->data, size, offset), "write", name.text,
                      error) &&
           disk_check(make_way(job, disk, options, offset + size), "write", name.text, error) &&
           disk_check(disk->sync(disk, job->file), "sync", name.text, error) &&
           (!options->has_witness ||
            witness_write(disk, options, &job->witness, padded_end(write), error));
}

static void write_done(struct job *base)
{
    struct journal *journal = CONTAINER_OF(base, struct journal, writer.job);
    struct staged_write write = journal->writer.write;
    journal->writer.busy = false;
    journal->writer.write = (struct staged_write){0};
    journal->synced = padded_end(&write);
    journal->backlog -= write.header.size - sizeof write.header;
    if (journal->idle.count < IDLE_BUFFERS_MAX &&
        write.capacity <= round_up(journal->options.write_bytes, DISK_BLOCK))
        vector_push(&journal->idle, write);
    else
        free(write.data);
}

static void submit_write(struct journal *journal)
{
    struct write_job *job = &journal->writer;
    job->job = (struct job){run_write, write_done};
    job->write = journal->queue.items[0];
    job->busy = true;
    job->spare = 0;
    if (location_offset(job->write.header.location) == 0 && journal->spares.count > 0)
        job->spare = journal->spares.items[--journal->spares.count];

    vector_shift(&journal->queue);
    if (journal->queue.count == 0) {
        journal->sealed_end = padded_end(&job->write);
        journal->write_at = NEVER;
    }
    journal->last_write_at = journal->host->network.clock.now;
    journal->host->submit(journal->host, journal->options.lane, &job->job);
}

void journal_start_file(struct journal *journal)
{
    journal->starts_file = true;
}

void journal_advance(struct journal *journal)
{
    struct clock *clock = &journal->host->network.clock;
    if (!journal->writer.busy && clock_due(clock, journal->write_at))
        submit_write(journal);
    while (journal->idle.count > 0 && clock_due(clock, journal->last_write_at + KEEP_BUFFERS_FOR))
        free(journal->idle.items[--journal->idle.count].data);
    journal_advance_upkeep(journal);
}

uint64_t journal_end(const struct journal *journal)
{
    return journal->end;
}

uint64_t journal_synced(const struct journal *journal)
{
    return journal->synced;
}

size_t journal_backlog(const struct journal *journal)
{
    return journal->backlog;
}

uint64_t journal_busy_since(const struct journal *journal)
{
    return journal->writer.busy ? journal->last_write_at : NEVER;
}

bool journal_read(struct disk *disk, const char *name, uint64_t location, size_t size,
                  struct slice *bytes, struct error *error)
{
    struct file_name file_name = journal_file_name(name, location_file(location));
    int file = disk->open(disk, file_name.text, DISK_DIRECT);
    if (!disk_check(file, "open", file_name.text, error))
        return false;

    size_t lead = location_offset(location) % DISK_BLOCK;
    size_t padded = round_up(lead + size, DISK_BLOCK);
    struct slice blocks = disk_buffer(padded);
    int64_t count =
        disk->read(disk, file, (void *)blocks.data, padded, location_offset(location) - lead);
    disk->close(disk, file);
    if (count >= (int64_t)(lead + size)) {
        *bytes = slice_part(blocks, lead, size);
        return true;
    }
    slice_release(&blocks);
    return disk_check(count, "read", file_name.text, error) &&
           FAIL(error, ERROR_DAMAGED, "%s is cut short", file_name.text);
}

bool journal_mend(struct disk *disk, const char *name, uint64_t location, struct slice bytes,
                  struct error *error)
{
    return disk_overwrite(disk, journal_file_name(name, location_file(location)).text,
                          location_offset(location), bytes, DISK_REQUIRED, error) ||
           error->code == ERROR_NOT_FOUND;
}

void journal_destroy(struct journal *journal)
{
    if (journal->writer.file >= 0)
        journal->host->disk->close(journal->host->disk, journal->writer.file);
    if (journal->writer.witness >= 0)
        journal->host->disk->close(journal->host->disk, journal->writer.witness);
    free(journal->writer.write.data);
    vector_each (write, &journal->queue)
        free(write->data);
    vector_each (write, &journal->idle)
        free(write->data);
    vector_free(&journal->queue);
    vector_free(&journal->idle);
    vector_free(&journal->files);
    vector_free(&journal->spares);
    vector_free(&journal->upkeep.released);
    slice_release(&journal->upkeep.checkpoint);
    free(journal);
}
