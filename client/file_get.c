/* Fetching a file. A chunk is written only if it is the next of its version, so the output is
 * always the start of one version, even when the rest has gone. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/checksum.h"
#include "client/client.h"
#include "client/files.h"

enum { VERSIONS_TRIED_MAX = 32 };

struct download {
    cutlog *log;
    const char *base, *name;
    int output;
    const cutlog_progress *progress;
    cutlog_file file;
    uint64_t written;
    uint32_t checksum;
};

static cutlog_status look_up(const struct download *download, cutlog_file *file)
{
    cutlog_file *files;
    size_t count;
    cutlog_status status =
        cutlog_files(download->log, download->base, download->name, &files, &count);
    *file = count > 0 ? files[0] : (cutlog_file){0};
    file->name = count > 0 ? download->name : NULL;
    free(files);
    return status;
}

static cutlog_status write_chunk(struct download *download, const cutlog_record *chunk)
{
    for (size_t done = 0; done < chunk->size;) {
        ssize_t put = write(download->output, (const char *)chunk->data + done, chunk->size - done);
        if (put >= 0) {
            done += (size_t)put;
        } else if (!descriptor_recovers(download->output, POLLOUT)) {
            error_set(client_error(), (enum error_code)CUTLOG_ABORTED,
                      "cannot write the output: %s", strerror(errno));
            return CUTLOG_ABORTED;
        }
    }
    download->written += chunk->size;
    download->checksum = checksum(download->checksum, chunk->data, chunk->size);
    report_bytes(download->progress, "fetching", download->written, download->file.size);
    return CUTLOG_OK;
}

/* CUTLOG_TRIMMED if it is not there. */
static cutlog_status next_chunk(const struct download *download, cutlog_subscription *subscription,
                                cutlog_record *record)
{
    cutlog_range positions = download->file.positions;
    struct file_text tag = file_chunk_tag(positions.first - 1, download->written);
    cutlog_status status;
    while ((status = cutlog_next(subscription, record, -1)) == CUTLOG_OK &&
           record->position < positions.end)
        if (record->tag_count == 1 && strcmp(record->tags[0], tag.text) == 0)
            return CUTLOG_OK;
    return status == CUTLOG_OK || status == CUTLOG_END ? CUTLOG_TRIMMED : status;
}

static cutlog_status copy_chunks(struct download *download)
{
    struct file_text topic = file_chunk_topic(download->base, download->name);
    cutlog_query query = {.topic = topic.text, .from = download->file.positions.first};
    cutlog_subscription *subscription;
    cutlog_status status = cutlog_subscribe(download->log, &query, &subscription);
    for (bool wants_more = true; status == CUTLOG_OK && wants_more;) {
        cutlog_record chunk;
        status = next_chunk(download, subscription, &chunk);
        if (status == CUTLOG_OK)
            status = write_chunk(download, &chunk);
        wants_more = download->written < download->file.size;
    }
    cutlog_unsubscribe(subscription);
    return status;
}

/* CUTLOG_CONFLICT, with the version that there is now, if a put or a delete took the chunks. */
static cutlog_status explain_loss(struct download *download)
{
    uint64_t version = download->file.positions.end;
    cutlog_status status = look_up(download, &download->file);
    if (status != CUTLOG_OK)
        return status;
    if (download->file.positions.end == version)
        error_set(client_error(), ERROR_TRIMMED,
                  "the file \"%s\" is incomplete: its chunk at byte %" PRIu64
                  " has been trimmed or dropped",
                  download->name, download->written);
    else
        error_set(client_error(), ERROR_CONFLICT, "the file \"%s\" was %s while it was being read",
                  download->name, download->file.name ? "replaced" : "deleted");
    return client_failure();
}

static cutlog_status fetch_version(struct download *download)
{
    if (!download->file.name)
        return fail_no_file(download->base, download->name);
    cutlog_status status = copy_chunks(download);
    if (status != CUTLOG_OK)
        return status == CUTLOG_TRIMMED ? explain_loss(download) : status;
    if (download->written == download->file.size && download->checksum == download->file.checksum)
        return CUTLOG_OK;
    error_set(client_error(), ERROR_DAMAGED,
              "the file \"%s\" does not have the size and checksum that it was stored with",
              download->name);
    return CUTLOG_DAMAGED;
}

cutlog_status cutlog_get_file(cutlog *log, const char *base, const char *name, int output,
                              const cutlog_progress *progress, cutlog_file *file)
{
    if (!file_name_is_valid(base, name))
        return CUTLOG_INVALID;
    struct download download = {log, base, name, output, progress};
    cutlog_status status = look_up(&download, &download.file);
    if (status != CUTLOG_OK)
        return status;
    int tried = 0;
    do
        status = fetch_version(&download);
    while (status == CUTLOG_CONFLICT && download.written == 0 && ++tried < VERSIONS_TRIED_MAX);
    if (status == CUTLOG_OK && file)
        *file = download.file;
    return status;
}
