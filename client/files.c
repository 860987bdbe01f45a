/* How files are named and described in the log. */
#include "client/files.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "base/memory.h"
#include "client/client.h"
#include "wire/names.h"

#define STORED_FORMAT                                                                              \
    "{\"file\":\"stored\",\"begun\":%" PRIu64 ",\"size\":%" PRIu64 ",\"crc32c\":\"%08" PRIx32 "\"" \
    "}"

bool file_base_is_valid(const char *base)
{
    if (base && topic_is_snapshot(base))
        return FAIL(client_error(), ERROR_INVALID,
                    "files cannot be kept in a snapshot, or fetched from one");
    return topic_is_writable(base, client_error());
}

bool file_name_is_valid(const char *base, const char *name)
{
    struct error *error = client_error();
    if (!file_base_is_valid(base) || !name_is_valid("file's name", name, error))
        return false;
    if (has_control_character(name))
        return FAIL(error, ERROR_INVALID, "a file's name cannot have control characters");
    size_t length = strlen(base) + 1 + strlen(name);
    return length <= NAME_BYTES_MAX ||
           FAIL(error, ERROR_INVALID,
                "a file's name that makes %zu bytes after \"%s/\" is over the limit of %d bytes",
                length, base, NAME_BYTES_MAX);
}

struct file_text file_chunk_topic(const char *base, const char *name)
{
    struct file_text topic;
    snprintf(topic.text, sizeof topic.text, "%s/%s", base, name);
    return topic;
}

struct file_text file_chunk_tag(uint64_t begun, uint64_t offset)
{
    struct file_text tag;
    snprintf(tag.text, sizeof tag.text, "chunk:%" PRIu64 ":%" PRIu64, begun, offset);
    return tag;
}

struct file_text manifest_text(const struct manifest *manifest)
{
    static const char *const words[] = {
        [MANIFEST_BEGUN] = "begun", [MANIFEST_CREATED] = "created", [MANIFEST_DELETED] = "deleted"};
    struct file_text out;
    if (manifest->kind == MANIFEST_STORED)
        snprintf(out.text, sizeof out.text, STORED_FORMAT, manifest->begun, manifest->size,
                 manifest->checksum);
    else
        snprintf(out.text, sizeof out.text, "{\"file\":\"%s\"}", words[manifest->kind]);
    return out;
}

/* Only a record that is exactly as we would write it counts. Any other is somebody else's. */
static bool parse_manifest(const cutlog_record *record, struct manifest *manifest)
{
    struct file_text given = {""};
    if (record->tag_count != 1 || has_control_character(record->tags[0]) ||
        record->size >= sizeof given.text)
        return false;
    vector_copy(given.text, record->data, record->size);
    *manifest = (struct manifest){.position = record->position, .time = record->time};
    (void)sscanf(given.text, STORED_FORMAT, &manifest->begun, &manifest->size, &manifest->checksum);
    if (manifest->begun >= record->position || strlen(given.text) != record->size)
        return false;
    for (; manifest->kind <= MANIFEST_DELETED; manifest->kind++)
        if (strcmp(manifest_text(manifest).text, given.text) == 0)
            return true;
    return false;
}

cutlog_status file_history_read(struct file_history *history, cutlog *log, uint64_t end)
{
    cutlog_query query = {history->base, &history->name, history->name != NULL, history->next};
    cutlog_subscription *subscription;
    cutlog_status status = cutlog_subscribe(log, &query, &subscription);
    if (status != CUTLOG_OK)
        return status;
    cutlog_record record;
    while ((status = cutlog_next(subscription, &record, -1)) == CUTLOG_OK &&
           record.position < end) {
        struct manifest manifest;
        if (!parse_manifest(&record, &manifest))
            continue;
        manifest.name = copy_string(record.tags[0]);
        vector_push(&history->manifests, manifest);
    }
    history->next = MIN(cutlog_position(subscription), end);
    cutlog_unsubscribe(subscription);
    return status == CUTLOG_END ? CUTLOG_OK : status;
}

void file_history_free(struct file_history *history)
{
    vector_each (manifest, &history->manifests)
        free(manifest->name);
    vector_free(&history->manifests);
    history->next = 0;
}

struct file_state file_state_of(const struct manifest *manifests, size_t count)
{
    struct file_state state = {0};
    for (size_t i = 0; i < count; i++) {
        if (manifests[i].kind == MANIFEST_STORED)
            state.stored = &manifests[i];
        else if (manifests[i].kind == MANIFEST_CREATED)
            state.created = &manifests[i];
        else if (manifests[i].kind == MANIFEST_DELETED)
            state = (struct file_state){0};
    }
    return state;
}

cutlog_file file_of(const struct manifest *stored, const char *name)
{
    cutlog_range positions = {stored->begun + 1, stored->position};
    return (cutlog_file){name, stored->size, stored->checksum, positions, stored->time};
}

cutlog_status fail_no_file(const char *base, const char *name)
{
    error_set(client_error(), ERROR_NOT_FOUND, "there is no file \"%s\" in the topic \"%s\"", name,
              base);
    return CUTLOG_NOT_FOUND;
}

bool descriptor_recovers(int descriptor, short events)
{
    if (errno != EAGAIN)
        return errno == EINTR;
    return poll(&(struct pollfd){descriptor, events}, 1, -1) >= 0 || errno == EINTR;
}

void report_bytes(const cutlog_progress *progress, const char *step, uint64_t done, uint64_t total)
{
    if (progress && progress->report)
        progress->report(progress->context, step, done, total);
}
