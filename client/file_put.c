/* Putting and deleting a file: take the name's claim, append under it, retire it, and sweep. */
#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/memory.h"
#include "client/client.h"
#include "client/files.h"

#define CHUNK_BYTES MIB

enum { CLAIM_ATTEMPTS_MAX = 100 };

struct writer {
    cutlog *log, *claimed;
    struct file_text topic; /* Of the chunks. It is also the claim's name. */
    uint64_t epoch;         /* 0 unless it has taken the claim. */
    struct file_history history;
};

static cutlog_status take_claim(struct writer *writer, cutlog_claim_state *taken)
{
    const char *name = writer->topic.text, *topics[] = {writer->history.base, name};
    cutlog_claim_change change = {name, 0, topics, LENGTH(topics)};
    for (int attempt = 1;; attempt++) {
        cutlog_status status = cutlog_claim(writer->log, &change, 1, taken);
        if (status != CUTLOG_CONFLICT || attempt == CLAIM_ATTEMPTS_MAX)
            return status;
        if ((status = cutlog_check_claim(writer->log, name, 0, taken)) != CUTLOG_OK)
            return status;
        change.expected = taken->epoch;
    }
}

/* End the writer even if this fails. */
static cutlog_status writer_begin(struct writer *writer, cutlog *log, const char *base,
                                  const char *name)
{
    *writer = (struct writer){log, .history = {base, name}};
    if (!file_name_is_valid(base, name))
        return CUTLOG_INVALID;
    writer->topic = file_chunk_topic(base, name);
    cutlog_claim_state taken;
    cutlog_status status = take_claim(writer, &taken);
    if (status != CUTLOG_OK)
        return status;
    writer->epoch = taken.epoch;
    cutlog_options options = {cutlog_timeout_ms(log), .claim = writer->topic.text,
                              .claim_epoch = taken.epoch};
    status = cutlog_open_sibling(log, &options, &writer->claimed);
    return status == CUTLOG_OK ? file_history_read(&writer->history, log, taken.tail + 1) : status;
}

/* Retiring settles what this writer stored, whatever its appends said. If another has the claim
 * by now, the sweep is that one's. Any failure leaves it to the next. */
static void retire_and_sweep(struct writer *writer)
{
    cutlog_claim_change change = {writer->topic.text, writer->epoch, .retire = true};
    cutlog_claim_state retired;
    if (cutlog_claim(writer->log, &change, 1, &retired) == CUTLOG_OK &&
        file_history_read(&writer->history, writer->log, retired.tail + 1) == CUTLOG_OK)
        (void)file_sweep(writer->log, &writer->history, retired.tail + 1);
}

static cutlog_status writer_end(struct writer *writer, cutlog_status status)
{
    struct error outcome = *client_error();
    cutlog_close(writer->claimed);
    if (writer->epoch)
        retire_and_sweep(writer);
    file_history_free(&writer->history);
    if (status == CUTLOG_CONFLICT)
        error_set(&outcome, ERROR_CONFLICT,
                  "a later put or delete of the file \"%s\" has overtaken this one",
                  writer->history.name);
    *client_error() = outcome;
    return status;
}

static struct file_state state_before(const struct writer *writer)
{
    return file_state_of(writer->history.manifests.items, writer->history.manifests.count);
}

/* Gives the manifest its position. A new file's "created" goes in the same step. */
static cutlog_status append_manifest(struct writer *writer, struct manifest *manifest)
{
    struct file_text texts[] = {manifest_text(manifest),
                                manifest_text(&(struct manifest){MANIFEST_CREATED})};
    cutlog_record records[LENGTH(texts)];
    for (size_t i = 0; i < LENGTH(texts); i++)
        records[i] = (cutlog_record){writer->history.base, texts[i].text, strlen(texts[i].text),
                                     &writer->history.name, 1};
    bool creates = manifest->kind == MANIFEST_STORED && !state_before(writer).created;
    return cutlog_append(writer->claimed, CUTLOG_ANY_SHARD, records, creates ? 2 : 1,
                         &manifest->position);
}

/* Fills it, unless the input ends first. */
static cutlog_status read_chunk(int input, char *chunk, size_t *size)
{
    for (*size = 0; *size < CHUNK_BYTES;) {
        ssize_t got = read(input, chunk + *size, CHUNK_BYTES - *size);
        if (got == 0)
            break;
        if (got > 0) {
            *size += (size_t)got;
        } else if (!descriptor_recovers(input, POLLIN)) {
            error_set(client_error(), (enum error_code)CUTLOG_ABORTED, "cannot read the input: %s",
                      strerror(errno));
            return CUTLOG_ABORTED;
        }
    }
    return CUTLOG_OK;
}

/* 0 if that is not known. */
static uint64_t bytes_left_in(int input)
{
    struct stat facts;
    off_t offset = lseek(input, 0, SEEK_CUR);
    bool is_known = offset >= 0 && fstat(input, &facts) == 0 && facts.st_size > offset;
    return is_known ? (uint64_t)(facts.st_size - offset) : 0;
}

static cutlog_status send_chunk(struct writer *writer, struct manifest *stored, const char *chunk,
                                size_t size)
{
    struct file_text tag = file_chunk_tag(stored->begun, stored->size);
    cutlog_record record = {writer->topic.text, chunk, size, (const char *[]){tag.text}, 1};
    stored->size += size;
    stored->checksum = checksum(stored->checksum, chunk, size);
    return cutlog_append_async(writer->claimed, CUTLOG_ANY_SHARD, &record, 1, NULL, NULL);
}

/* Even an empty file has a chunk, by whose loss a reader learns that its version is dead. */
static cutlog_status append_chunks(struct writer *writer, struct manifest *stored, int input,
                                   const cutlog_progress *progress)
{
    uint64_t total = bytes_left_in(input);
    char *chunk = reallocate(NULL, CHUNK_BYTES);
    cutlog_status status = CUTLOG_OK;
    for (size_t size = CHUNK_BYTES; status == CUTLOG_OK && size == CHUNK_BYTES;) {
        status = read_chunk(input, chunk, &size);
        if (status == CUTLOG_OK && (size > 0 || stored->size == 0))
            status = send_chunk(writer, stored, chunk, size);
        report_bytes(progress, "storing", stored->size, total);
    }
    free(chunk);
    cutlog_status flushed = cutlog_flush(writer->claimed);
    return flushed == CUTLOG_OK ? status : flushed;
}

static cutlog_status store(struct writer *writer, struct manifest *stored, int input,
                           const cutlog_progress *progress)
{
    /* Otherwise puts that are killed again and again would fill the disks. */
    const struct file_history *history = &writer->history;
    if (history->manifests.count > 0 && vector_last(&history->manifests).kind == MANIFEST_BEGUN)
        (void)file_sweep(writer->log, history, history->next);

    struct manifest begun = {MANIFEST_BEGUN};
    cutlog_status status = append_manifest(writer, &begun);
    stored->begun = begun.position;
    if (status == CUTLOG_OK)
        status = append_chunks(writer, stored, input, progress);
    if (status == CUTLOG_OK)
        return append_manifest(writer, stored);
    if (status != CUTLOG_UNKNOWN)
        return status;
    error_set(client_error(), ERROR_UNAVAILABLE,
              "the file \"%s\" is not stored, as the cluster did not answer in time",
              history->name);
    return CUTLOG_UNAVAILABLE;
}

cutlog_status cutlog_put_file(cutlog *log, const char *base, const char *name, int input,
                              const cutlog_progress *progress, cutlog_file *file)
{
    struct writer writer;
    struct manifest stored = {MANIFEST_STORED};
    cutlog_status status = writer_begin(&writer, log, base, name);
    if (status == CUTLOG_OK)
        status = store(&writer, &stored, input, progress);
    if (status == CUTLOG_OK && file)
        *file = file_of(&stored, name);
    return writer_end(&writer, status);
}

/* Full disks take no "deleted", and deleting is how to empty them. So sweep as if they had. */
static cutlog_status delete_without_room(struct writer *writer)
{
    struct file_history *history = &writer->history;
    vector_push(&history->manifests,
                (struct manifest){MANIFEST_DELETED, .position = history->next});
    cutlog_status status = file_sweep(writer->log, history, history->next);
    file_history_free(history);
    if (status != CUTLOG_CONFLICT)
        return status;
    error_set(client_error(), ERROR_FULL,
              "the disks are full, and a hold or a snapshot keeps part of the file \"%s\"",
              history->name);
    return CUTLOG_FULL;
}

cutlog_status cutlog_delete_file(cutlog *log, const char *base, const char *name)
{
    struct writer writer;
    cutlog_status status = writer_begin(&writer, log, base, name);
    if (status != CUTLOG_OK)
        return writer_end(&writer, status);
    struct file_state state = state_before(&writer);
    if (!state.stored && !state.created)
        return writer_end(&writer, fail_no_file(base, name));
    status = append_manifest(&writer, &(struct manifest){MANIFEST_DELETED});
    return writer_end(&writer, status == CUTLOG_FULL ? delete_without_room(&writer) : status);
}
