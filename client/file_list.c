/* Which files there are, from their manifests. */
#include "base/packing.h"
#include "client/client.h"
#include "client/files.h"

enum { LOOKS_MAX = 32 };

typedef VECTOR(cutlog_file) file_vector;

static int by_name_and_position(const void *left, const void *right)
{
    const struct manifest *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

/* The files borrow their names. Returns that of one whose "stored" was missed, or NULL. */
static const char *collect(struct file_history *history, file_vector *files)
{
    struct manifest *all = history->manifests.items;
    size_t count = history->manifests.count;
    if (count > 0)
        qsort(all, count, sizeof *all, by_name_and_position);
    vector_clear(files);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(all[end].name, all[first].name) == 0)
            end++;
        struct file_state state = file_state_of(all + first, end - first);
        if (state.stored)
            vector_push(files, file_of(state.stored, state.stored->name));
        else if (state.created)
            return state.created->name;
    }
    return NULL;
}

static cutlog_status find(cutlog *log, struct file_history *history, file_vector *files)
{
    for (int look = 1;; look++) {
        cutlog_status status = file_history_read(history, log, UINT64_MAX);
        const char *missed = status == CUTLOG_OK ? collect(history, files) : NULL;
        if (!missed)
            return status;
        if (look == LOOKS_MAX) {
            error_set(client_error(), ERROR_TRIMMED,
                      "the manifest of the file \"%s\" has been dropped: put or delete that file",
                      missed);
            return CUTLOG_TRIMMED;
        }
        /* Reading on is short, so it outruns a put. Only reading afresh shows a delete. */
        if (look % 4 == 0)
            file_history_free(history);
    }
}

static cutlog_file *pack(const file_vector *files)
{
    VECTOR(const char *) names = {0};
    vector_each (file, files)
        vector_push(&names, file->name);
    struct packing packing =
        packing_start(files->count * sizeof(cutlog_file), names.items, names.count);
    cutlog_file *packed = packing.items;
    for (size_t i = 0; i < files->count; i++) {
        packed[i] = files->items[i];
        packed[i].name = packing_add(&packing, packed[i].name);
    }
    vector_free(&names);
    return packed;
}

cutlog_status cutlog_files(cutlog *log, const char *base, const char *name, cutlog_file **files,
                           size_t *count)
{
    *files = NULL;
    *count = 0;
    if (name ? !file_name_is_valid(base, name) : !file_base_is_valid(base))
        return CUTLOG_INVALID;
    struct file_history history = {base, name};
    file_vector found = {0};
    cutlog_status status = find(log, &history, &found);
    if (status == CUTLOG_OK) {
        *files = pack(&found);
        *count = found.count;
    }
    vector_free(&found);
    file_history_free(&history);
    return status;
}
