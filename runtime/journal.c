/* Appending, group commit and reading. */
#include <inttypes.h>
#include <stdio.h>

#include "base/check.h"
#include "base/checksum.h"
#include "base/memory.h"
#include "runtime/journal_internal.h"

#define LAZY_DELAY (20 * MILLISECOND)
#define KEEP_BUFFERS_FOR (2 * SECOND)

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

static size_t padded_size(const struct staged_write *write)
{
    return round_up(write->header.size, DISK_BLOCK);
}

static uint64_t padded_end(const struct staged_write *write)
{
    return write->header.location + padded_size(write);
}

static struct staged_write take_buffer(struct journal *journal, size_t size)
{
    size_t capacity = round_up(MAX(size, journal->options.write_bytes), DISK_BLOCK);
    if (journal->idle.count > 0 && vector_last(&journal->idle).capacity >= capacity)
        return journal->idle.items[--journal->idle.count];
    return (struct staged_write){.data = disk_allocate(capacity), .capacity = capacity};
}

static void begin_write(struct journal *journal, size_t first_entry_size)
{
    if (journal->queue.count > 0)
        journal->sealed_end = padded_end(&vector_last(&journal->queue));
    uint64_t location = journal->sealed_end;
    if (journal->starts_file || location_offset(location) >= journal->options.file_bytes) {
        journal->starts_file = false;
        vector_push(&journal->files, (struct file_extent){.number = journal->next_file});
        location = location_at(journal->next_file++, 0);
    }
    struct staged_write write = take_buffer(journal, sizeof write.header + first_entry_size);
    write.header = (struct write_header){.salt = journal->options.salt,
                                         .location = location,
                                         .previous = journal->sealed_end,
                                         .size = sizeof write.header};
    vector_push(&journal->queue, write);
}

static void stage(struct staged_write *write, const void *data, size_t size)
{
    vector_copy(write->data + write->header.size, data, size);
    write->header.size += size;
}

uint64_t journal_append(struct journal *journal, enum urgency urgency, uint32_t type,
                        struct slice head, struct slice body)
{
    static const uint8_t zeros[8];
    CHECK(head.size % 8 == 0 && body.size <= FRAME_BYTES_MAX);
    struct entry_header header = {(uint16_t)type, (uint16_t)head.size, (uint32_t)body.size};
    size_t size = sizeof header + head.size + round_up(body.size, 8);
    if (journal->queue.count == 0 ||
        vector_last(&journal->queue).header.size + size > vector_last(&journal->queue).capacity)
        begin_write(journal, size);

    struct staged_write *write = &vector_last(&journal->queue);
    const uint8_t *start = write->data + write->header.size;
    stage(write, &header, sizeof header);
    stage(write, head.data, head.size);
    uint64_t location = write->header.location + write->header.size;
    stage(write, body.data, body.size);
    stage(write, zeros, round_up(body.size, 8) - body.size);
    write->header.entries_checksum = checksum(write->header.entries_checksum, start, size);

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
        if (!disk_check(disk->rename(disk, spare.text, name), "rename", spare.text, error))
            return false;
    }
    job->file = disk->open(disk, name, DISK_DIRECT | (job->spare ? 0 : DISK_CREATE));
    if (!disk_check(job->file, "open", name, error) ||
        !disk_check(disk->sync_directory(disk), "sync the directory of", name, error))
        return false;

    /* It needs no sync: a power cut can only leave it behind, and cannot take the file. */
    struct file_name marker = journal_marker_name(journal, job->marked);
    job->marked = location_file(job->write.header.location);
    return disk_check(
        disk->rename(disk, marker.text, journal_marker_name(journal, job->marked).text), "rename",
        marker.text, error);
}

static bool run_write(struct job *base, struct host *host, struct error *error)
{
    struct write_job *job = CONTAINER_OF(base, struct write_job, job);
    const char *journal = CONTAINER_OF(job, struct journal, writer)->options.name;
    struct disk *disk = host->disk;
    struct staged_write *write = &job->write;
    struct file_name name = journal_file_name(journal, location_file(write->header.location));
    uint32_t offset = location_offset(write->header.location);
    if (offset == 0 && !start_file(job, disk, journal, name.text, error))
        return false;

    write->header.checksum = write_header_checksum(&write->header);
    memcpy(write->data, &write->header, sizeof write->header);
    memset(write->data + write->header.size, 0, padded_size(write) - write->header.size);
    return disk_check(disk->write(disk, job->file, write->data, padded_size(write), offset),
                      "write", name.text, error) &&
           disk_check(disk->sync(disk, job->file), "sync", name.text, error);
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

bool journal_read(struct disk *disk, const char *name, uint64_t location, size_t size,
                  struct slice *bytes, struct error *error)
{
    struct file_name file_name = journal_file_name(name, location_file(location));
    int file = disk->open(disk, file_name.text, DISK_DIRECT);
    if (!disk_check(file, "open", file_name.text, error))
        return false;

    size_t lead = location_offset(location) % DISK_BLOCK;
    size_t padded = round_up(lead + size, DISK_BLOCK);
    void *data = disk_allocate(padded);
    int64_t count = disk->read(disk, file, data, padded, location_offset(location) - lead);
    disk->close(disk, file);
    if (count >= (int64_t)(lead + size)) {
        *bytes = slice_part(slice_adopt(data, padded), lead, size);
        return true;
    }
    free(data);
    return disk_check(count, "read", file_name.text, error) &&
           FAIL(error, ERROR_DAMAGED, "%s is cut short", file_name.text);
}

void journal_destroy(struct journal *journal)
{
    if (journal->writer.file >= 0)
        journal->host->disk->close(journal->host->disk, journal->writer.file);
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
