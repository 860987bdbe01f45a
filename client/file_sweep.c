/* Frees a file's old versions, and what unfinished puts left. It needs no claim, and may be cut
 * short anywhere: the manifests that say what to drop go last. */
#include "base/macros.h"
#include "client/files.h"

typedef VECTOR(cutlog_range) range_vector;

static cutlog_status drop_all(cutlog *log, const char *topic, const range_vector *ranges)
{
    cutlog_status status = CUTLOG_OK;
    for (size_t at = 0; status == CUTLOG_OK && at < ranges->count; at += DROP_RANGES_MAX)
        status =
            cutlog_drop(log, topic, ranges->items + at, MIN(ranges->count - at, DROP_RANGES_MAX));
    return status;
}

static bool is_live(const struct manifest *manifest, struct file_state state)
{
    return manifest == state.created || manifest == state.stored ||
           (state.stored && manifest->position == state.stored->begun);
}

/* Empty unless it accounts for chunks. Those of a put that never finished end where the next
 * writer began. Those of one that did are left to its "stored", as a trim may take the "begun". */
static cutlog_range chunks_of(const struct file_history *history, size_t index, uint64_t end)
{
    const struct manifest *manifest = &history->manifests.items[index];
    if (manifest->kind == MANIFEST_STORED)
        return (cutlog_range){manifest->begun + 1, manifest->position};
    if (manifest->kind != MANIFEST_BEGUN)
        return (cutlog_range){0};
    if (index + 1 < history->manifests.count)
        end = manifest[1].kind == MANIFEST_STORED ? manifest[1].begun : manifest[1].position;
    return (cutlog_range){manifest->position + 1, end};
}

/* What keeps one version need not keep the others. `kept` gets where the first such starts. */
static cutlog_status drop_chunks(cutlog *log, const char *topic, const range_vector *ranges,
                                 uint64_t *kept)
{
    cutlog_status status = drop_all(log, topic, ranges);
    if (status != CUTLOG_CONFLICT)
        return status;
    vector_each (range, ranges) {
        status = ranges->count > 1 ? cutlog_drop(log, topic, range, 1) : CUTLOG_CONFLICT;
        if (status == CUTLOG_CONFLICT)
            *kept = MIN(*kept, range->first - 1);
        else if (status != CUTLOG_OK)
            return status;
    }
    return CUTLOG_OK;
}

cutlog_status file_sweep(cutlog *log, const struct file_history *history, uint64_t end)
{
    struct file_state state = file_state_of(history->manifests.items, history->manifests.count);
    range_vector chunks = {0}, manifests = {0};
    for (size_t i = 0; i < history->manifests.count; i++) {
        const struct manifest *manifest = &history->manifests.items[i];
        if (is_live(manifest, state))
            continue;
        cutlog_range range = chunks_of(history, i, end);
        if (range.first < range.end)
            vector_push(&chunks, range);
        if (manifest->position < end)
            vector_push(&manifests, (cutlog_range){manifest->position, manifest->position + 1});
    }

    uint64_t kept = UINT64_MAX;
    cutlog_status status =
        drop_chunks(log, file_chunk_topic(history->base, history->name).text, &chunks, &kept);
    manifests.count = vector_search(&manifests, range, range->first < kept);
    if (status == CUTLOG_OK)
        status = drop_all(log, history->base, &manifests);
    vector_free(&chunks);
    vector_free(&manifests);
    return status == CUTLOG_OK && kept != UINT64_MAX ? CUTLOG_CONFLICT : status;
}
