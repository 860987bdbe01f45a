/* Writes a piece that a task's worker sends. It gets its name only once it is whole, matches the
 * worker's digest, and is synced. A lack of room refuses the piece, and never spends the reserve.
 */
#include <errno.h>

#include "extent/digest.h"
#include "extent/format.h"
#include "extent_server/server.h"

#define WRITE_BYTES (2 * MIB)

struct intake {
    struct extent_server *server;
    struct connection *connection; /* NULL once it has closed. */
    struct msg_upload upload;
    uint64_t key; /* 0 until the catalogue has shown that it is ours to write. */
    slice_vector queue;
    size_t queued_bytes;
    bool has_end, is_busy, is_over;
    uint32_t expected_digest;

    /* The job's. */
    struct job job;
    uint64_t spare; /* The key of a file to write over, or 0. */
    bool reads_back;
    slice_vector writing;
    int file;
    uint8_t *buffer;
    u32_vector sums;
    uint32_t digest;
    struct error refusal;
};

static struct piece_name draft_name(const struct intake *intake)
{
    return piece_draft_name(intake->upload.task, intake->upload.piece);
}

static uint64_t length_of(const struct intake *intake)
{
    return intake->sums.count * PAGE_BYTES;
}

/* False if the node must stop. */
static bool check(struct intake *intake, int result, const char *action, struct error *error)
{
    if (result != -ENOSPC && result != -EMFILE)
        return disk_check(result, action, draft_name(intake).text, error);
    (void)disk_check(result, action, draft_name(intake).text, &intake->refusal);
    return true;
}

/* Its old name must be gone for good before its bytes change. */
static bool run_reuse(struct job *job, struct host *host, struct error *error)
{
    struct intake *intake = CONTAINER_OF(job, struct intake, job);
    struct disk *disk = host->disk;
    struct piece_name draft = draft_name(intake);
    int result = disk->rename(disk, piece_name(intake->spare).text, draft.text);
    if (result == 0)
        result = intake->file = disk->open(disk, draft.text, DISK_DIRECT);
    if (result < 0)
        return result == -ENOENT || check(intake, result, "reuse a file for", error);
    return disk_check(disk->sync_directory(disk), "sync the directory of", draft.text, error);
}

static int write_at(struct intake *intake, struct disk *disk, size_t size, uint64_t offset)
{
    struct disk_space space = {0};
    int result = disk->space(disk, &space);
    if (result == 0 && space.free < intake->server->options.spare_bytes + size)
        result = -ENOSPC;
    if (result == 0 && intake->file < 0)
        result = intake->file =
            disk->open(disk, draft_name(intake).text, DISK_CREATE | DISK_DIRECT);
    return result < 0 ? result : disk->write(disk, intake->file, intake->buffer, size, offset);
}

static int write_pages(struct intake *intake, struct disk *disk, struct slice pages)
{
    uint64_t offset = length_of(intake);
    for (size_t at = 0; at < pages.size; at += PAGE_BYTES) {
        uint32_t sum = page_checksum(pages.data + at);
        intake->digest += digest_of_page(intake->sums.count, sum);
        vector_push(&intake->sums, sum);
        memcpy(intake->buffer + at, pages.data + at, PAGE_BYTES); /* While it is in the cache. */
    }
    return write_at(intake, disk, pages.size, offset);
}

static bool run_write(struct job *job, struct host *host, struct error *error)
{
    struct intake *intake = CONTAINER_OF(job, struct intake, job);
    int result = 0;
    vector_each (pages, &intake->writing)
        for (size_t at = 0; result == 0 && at < pages->size; at += WRITE_BYTES)
            result = write_pages(intake, host->disk,
                                 slice_part(*pages, at, MIN(WRITE_BYTES, pages->size - at)));
    return check(intake, result, "write", error);
}

static int write_sums(struct intake *intake, struct disk *disk)
{
    int result = 0;
    size_t total = intake->sums.count * sizeof(uint32_t);
    for (size_t at = 0; result == 0 && at < total; at += WRITE_BYTES) {
        size_t size = MIN(WRITE_BYTES, total - at), padded = round_up(size, PAGE_BYTES);
        memcpy(intake->buffer, (const uint8_t *)intake->sums.items + at, size);
        memset(intake->buffer + size, 0, padded - size);
        result = write_at(intake, disk, padded, length_of(intake) + at);
    }
    return result;
}

static bool read_back(struct intake *intake, struct disk *disk)
{
    struct msg_read_piece request = {.length = length_of(intake)};
    uint32_t digest = 0;
    for (; request.offset < request.length; request.offset += request.size) {
        struct slice bytes;
        request.size = MIN(WRITE_BYTES, request.length - request.offset);
        if (!piece_load(disk, draft_name(intake).text, &request, &bytes, &digest, &intake->refusal))
            return false;
        slice_release(&bytes);
    }
    return digest == intake->digest ||
           FAIL(&intake->refusal, ERROR_DAMAGED, "the disk gives back other bytes");
}

static bool run_finish(struct job *job, struct host *host, struct error *error)
{
    struct intake *intake = CONTAINER_OF(job, struct intake, job);
    struct disk *disk = host->disk;
    struct piece_name draft = draft_name(intake);
    if (intake->sums.count == 0 || intake->digest != intake->expected_digest) {
        error_set(&intake->refusal, ERROR_DAMAGED, "the piece was damaged on its way");
        return true;
    }
    int result = write_sums(intake, disk);
    if (result == 0 && intake->spare)
        result = disk->truncate(disk, intake->file, piece_file_bytes(length_of(intake)));
    if (result < 0)
        return check(intake, result, "write", error);
    if (!disk_check(disk->sync(disk, intake->file), "sync", draft.text, error))
        return false;
    if (intake->reads_back && !read_back(intake, disk))
        return true;
    result = disk->rename(disk, draft.text, piece_name(intake->key).text);
    if (result < 0)
        return check(intake, result, "rename", error);
    disk->close(disk, intake->file);
    intake->file = -1;
    return disk_check(disk->sync_directory(disk), "sync the directory of", draft.text, error);
}

static bool run_discard(struct job *job, struct host *host, struct error *error)
{
    struct intake *intake = CONTAINER_OF(job, struct intake, job);
    struct piece_name draft = draft_name(intake);
    host->disk->close(host->disk, intake->file);
    intake->file = -1;
    return disk_check(host->disk->remove(host->disk, draft.text), "delete", draft.text, error);
}

static void release_all(slice_vector *slices)
{
    while (slices->count > 0)
        slice_release(&slices->items[--slices->count]);
}

static void job_done(struct job *job)
{
    struct intake *intake = CONTAINER_OF(job, struct intake, job);
    intake->is_busy = false;
    release_all(&intake->writing);
    if (job->run == run_finish && !intake->refusal.code) {
        shelf_add(intake->server, intake->key);
        if (intake->connection)
            connection_close_with(intake->connection, MESSAGE(MSG_ANSWER));
    } else if (intake->refusal.code && intake->connection) {
        /* It goes on reading, as a close could take the reason with it. */
        connection_send(intake->connection,
                        MESSAGE(MSG_FAILURE, .failure = {.code = intake->refusal.code,
                                                         .text = intake->refusal.message}));
    }
    intake->is_over |= job->run == run_finish || intake->refusal.code;
}

static void start(struct intake *intake, bool (*run)(struct job *, struct host *, struct error *))
{
    intake->job = (struct job){run, job_done};
    intake->is_busy = true;
    intake->server->host->submit(intake->server->host, LANE_EXTENTS, &intake->job);
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    struct intake *intake = owner;
    bool takes_more = intake->key && !intake->has_end;
    if (intake->is_over)
        return;
    if (message->type == MSG_UPLOAD && !intake->upload.task && message->upload.piece < PIECES_MAX) {
        intake->upload = message->upload;
    } else if (message->type == MSG_PAGES && takes_more && body.size % PAGE_BYTES == 0) {
        vector_push(&intake->queue, slice_keep(body));
        intake->queued_bytes += body.size;
    } else if (message->type == MSG_PIECE_END && takes_more) {
        intake->has_end = true;
        intake->expected_digest = message->piece_end.digest;
    } else {
        connection_refuse_unexpected(connection);
    }
}

static void on_closed(void *owner, struct connection *connection)
{
    (void)connection;
    struct intake *intake = owner;
    intake->connection = NULL;
    intake->is_over = true;
}

static bool has_room(void *owner)
{
    const struct intake *intake = owner;
    return !intake->upload.task || intake->is_over ||
           (intake->key && intake->queued_bytes < intake->server->options.chapter_bytes);
}

void intake_accept(struct extent_server *server, struct connection *connection)
{
    static const struct handler handler = {on_message, on_closed, has_room};
    struct intake *intake = NEW(struct intake);
    *intake = (struct intake){.server = server, .connection = connection, .file = -1};
    vector_push(&server->intakes, intake);
    connection_adopt(connection, &handler, intake);
}

static void admit(struct intake *intake)
{
    struct extent_server *server = intake->server;
    const struct task *task = archive_task(server->archive, intake->upload.task);
    unsigned piece = intake->upload.piece;
    if (!task || !task_writes(task, piece) || task->holders[piece] != server->network->self ||
        task->worker != intake->connection->peer) {
        connection_refuse(intake->connection, ERROR_UNAVAILABLE, "the task has been abandoned");
        intake->is_over = true;
        return;
    }
    intake->key = piece_key(task->extent, piece);
    intake->reads_back = task->kind != TASK_ARCHIVE;
    intake->buffer = disk_allocate(WRITE_BYTES);
    intake->spare = spares_take(server, intake->key);
    if (intake->spare)
        start(intake, run_reuse);
}

static void advance(struct intake *intake)
{
    if (intake->is_over) {
        if (intake->file >= 0)
            start(intake, run_discard);
    } else if (!intake->key) {
        if (intake->upload.task && intake->server->version >= intake->upload.task)
            admit(intake);
    } else if (intake->queue.count > 0) {
        slice_vector empty = intake->writing;
        intake->writing = intake->queue;
        intake->queue = empty;
        intake->queued_bytes = 0;
        start(intake, run_write);
    } else if (intake->has_end) {
        start(intake, run_finish);
    }
}

static void destroy(struct intake *intake)
{
    release_all(&intake->queue);
    release_all(&intake->writing);
    vector_free(&intake->queue);
    vector_free(&intake->writing);
    vector_free(&intake->sums);
    free(intake->buffer);
    free(intake);
}

void intakes_advance(struct extent_server *server)
{
    size_t kept = 0;
    vector_each (item, &server->intakes) {
        struct intake *intake = *item;
        if (!intake->is_busy)
            advance(intake);
        if (intake->is_busy || intake->connection)
            server->intakes.items[kept++] = intake;
        else
            destroy(intake);
    }
    server->intakes.count = kept;
}

void intakes_free(struct extent_server *server)
{
    vector_each (intake, &server->intakes)
        destroy(*intake);
    vector_free(&server->intakes);
}
