/* The checkpoint file, which says which files count, and the recycling of the others. */
#include <stdio.h>

#include "base/check.h"
#include "base/memory.h"
#include "runtime/journal_internal.h"

/* A trim should give space back, and not leave the records on the disk for long. */
#define KEEP_SPARES_FOR (3 * SECOND)

struct file_name journal_checkpoint_name(const char *journal)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%s.checkpoint", journal);
    return name;
}

/* The file holds the size of a JournalCheckpoint message, the message, and the owner's state. */
static struct slice encode(const struct msg_journal_checkpoint *checkpoint, struct slice state)
{
    byte_vector bytes = {0};
    message_encode_sized(MESSAGE(MSG_JOURNAL_CHECKPOINT, .journal_checkpoint = *checkpoint),
                         &bytes);
    vector_append(&bytes, state.data, state.size);
    return slice_take(&bytes);
}

bool journal_create(struct disk *disk, const char *name, struct slice state, struct error *error)
{
    struct slice content = encode(&(struct msg_journal_checkpoint){0}, state);
    bool ok = disk_save(disk, journal_marker_name(name, 0).text, NULL, 0, error) &&
              disk_save_checked(disk, journal_checkpoint_name(name).text, content, error);
    slice_release(&content);
    return ok;
}

static bool decode(struct journal *journal, struct slice content, struct slice *state)
{
    struct message message;
    bool ok = message_decode_sized(&content.data, &content.size, &message) &&
              message.type == MSG_JOURNAL_CHECKPOINT;
    if (ok) {
        const struct msg_journal_checkpoint *checkpoint = &message.journal_checkpoint;
        journal->replay_from = checkpoint->replay_from;
        journal->checkpoint_end = checkpoint->end;
        vector_append(&journal->files, checkpoint->files.items, checkpoint->files.count);
        *state = slice_keep(content);
    }
    message_release(&message);
    return ok;
}

struct journal *journal_open(struct host *host, const struct journal_options *options,
                             struct slice *state, struct error *error)
{
    CHECK(options->write_bytes <= WRITE_SIZE_MAX);
    struct file_name name = journal_checkpoint_name(options->name);
    struct slice content;
    /* A killed process may have left renames that a power cut would still undo. */
    if (!disk_check(host->disk->sync_directory(host->disk), "sync the directory of", name.text,
                    error) ||
        !disk_load_checked(host->disk, name.text, &content, error))
        return NULL;

    struct journal *journal = NEW(struct journal);
    *journal = (struct journal){.host = host,
                                .options = *options,
                                .starts_file = true,
                                .write_at = NEVER,
                                .last_write_at = host->network.clock.now,
                                .writer = {.witness = -1, .file = -1}};
    if (!decode(journal, content, state)) {
        error_set(error, ERROR_DAMAGED, "%s is damaged", name.text);
        journal_destroy(journal);
        journal = NULL;
    }
    slice_release(&content);
    return journal;
}

static size_t count_files_before(const struct journal *journal, uint32_t number)
{
    return vector_search(&journal->files, file, file->number < number);
}

file_span journal_files(const struct journal *journal)
{
    return (file_span)SPAN_OF(&journal->files);
}

bool journal_keeps(const struct journal *journal, uint32_t file)
{
    size_t at = count_files_before(journal, file);
    return at < journal->files.count && journal->files.items[at].number == file;
}

uint64_t journal_growth(const struct journal *journal)
{
    uint64_t bytes = 0;
    size_t first = count_files_before(journal, location_file(journal->checkpoint_end));
    for (size_t i = first; i < journal->files.count; i++)
        bytes += journal->files.items[i].end;
    return bytes - location_offset(journal->checkpoint_end);
}

void journal_checkpoint(struct journal *journal, const struct journal_checkpoint *checkpoint)
{
    CHECK(!journal_is_checkpointing(journal));
    size_t kept = 0, released = 0;
    vector_each (file, &journal->files) {
        if (released < checkpoint->release.count &&
            checkpoint->release.items[released] == file->number) {
            CHECK(file->number < location_file(checkpoint->replay_from));
            released++;
        } else {
            journal->files.items[kept++] = *file;
        }
    }
    CHECK(released == checkpoint->release.count);
    journal->files.count = kept;
    /* A replay of everything can revive entries that were given up, among files that are gone. */
    journal->replay_from = MAX(journal->replay_from, checkpoint->replay_from);
    journal->checkpoint_end = checkpoint->end;

    size_t older = count_files_before(journal, location_file(journal->replay_from));
    journal->upkeep.checkpoint = encode(
        &(struct msg_journal_checkpoint){
            journal->replay_from, checkpoint->end, {journal->files.items, older}},
        checkpoint->state);
    vector_append(&journal->upkeep.released, checkpoint->release.items, released);
}

bool journal_is_checkpointing(const struct journal *journal)
{
    return journal->upkeep.checkpoint.owner != NULL;
}

uint64_t journal_checkpoint_end(const struct journal *journal)
{
    return journal->checkpoint_end;
}

static bool save_checkpoint(struct job *job, struct host *host, struct error *error)
{
    const struct journal *journal = CONTAINER_OF(job, struct journal, upkeep.job);
    return disk_save_checked(host->disk, journal_checkpoint_name(journal->options.name).text,
                             journal->upkeep.checkpoint, error);
}

static void checkpoint_saved(struct job *job)
{
    struct journal *journal = CONTAINER_OF(job, struct journal, upkeep.job);
    struct upkeep_job *upkeep = &journal->upkeep;
    vector_append(&journal->spares, upkeep->released.items, upkeep->released.count);
    upkeep->released.count = 0;
    slice_release(&upkeep->checkpoint);
    upkeep->busy = false;
}

static bool delete_spare(struct job *job, struct host *host, struct error *error)
{
    const struct journal *journal = CONTAINER_OF(job, struct journal, upkeep.job);
    struct file_name name = journal_file_name(journal->options.name, journal->upkeep.unwanted);
    return disk_check(host->disk->remove(host->disk, name.text), "delete", name.text, error);
}

static void spare_deleted(struct job *job)
{
    CONTAINER_OF(job, struct upkeep_job, job)->busy = false;
}

static bool has_unwanted_spare(struct journal *journal)
{
    return journal->spares.count > (journal->drops_spares ? 0 : journal->options.spares_max) ||
           (journal->spares.count > 0 && !journal->writer.busy &&
            clock_due(&journal->host->network.clock, journal->last_write_at + KEEP_SPARES_FOR));
}

void journal_advance_upkeep(struct journal *journal)
{
    struct upkeep_job *upkeep = &journal->upkeep;
    journal->drops_spares &= journal->spares.count > 0;
    if (upkeep->busy)
        return;
    if (journal_is_checkpointing(journal) && journal->synced >= journal->checkpoint_end) {
        upkeep->job = (struct job){save_checkpoint, checkpoint_saved};
    } else if (has_unwanted_spare(journal)) {
        upkeep->job = (struct job){delete_spare, spare_deleted};
        upkeep->unwanted = journal->spares.items[0];
        vector_shift(&journal->spares);
    } else {
        return;
    }
    upkeep->busy = true;
    journal->host->submit(journal->host, LANE_UPKEEP, &upkeep->job);
}

void journal_drop_spares(struct journal *journal)
{
    journal->drops_spares = true;
    journal_advance_upkeep(journal);
}
