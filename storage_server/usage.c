#include "storage_server/usage.h"

#include "base/memory.h"

enum { TOPICS_IN_A_FILE_MAX = 64 };

static size_t count_before(const struct usage *usage, uint64_t file)
{
    return vector_search(&usage->uses, other, other->use.file < file);
}

static void widen(struct file_use *use, const struct file_use *by)
{
    use->first = MIN(use->first, by->first);
    use->end = MAX(use->end, by->end);
}

void usage_note(struct usage *usage, const char *topic, struct file_use use)
{
    size_t first = count_before(usage, use.file), at = first;
    /* A file that has overflowed waits for a trim of the whole log in any case. */
    size_t overflow = first + TOPICS_IN_A_FILE_MAX;
    if (overflow < usage->uses.count && usage->uses.items[overflow].use.file == use.file)
        at = overflow;
    for (; at < usage->uses.count && usage->uses.items[at].use.file == use.file; at++) {
        struct topic_use *known = &usage->uses.items[at];
        if (at == overflow || strcmp(known->topic, topic) == 0) {
            widen(&known->use, &use);
            return;
        }
    }
    char *name = copy_string(at == overflow ? "" : topic);
    vector_insert(&usage->uses, at, (struct topic_use){use, name});
}

bool usage_release(struct usage *usage, const struct trims *trims, uint32_t file,
                   struct file_use *held)
{
    size_t first = count_before(usage, file), end = count_before(usage, (uint64_t)file + 1);
    *held = (struct file_use){.first = UINT64_MAX, .file = file};
    for (size_t i = first; i < end; i++) {
        const struct topic_use *known = &usage->uses.items[i];
        if (known->use.end > trims_first(trims, known->topic))
            return false;
        widen(held, &known->use);
    }
    for (size_t i = first; i < end; i++) {
        free(usage->uses.items[first].topic);
        vector_remove(&usage->uses, first);
    }
    return true;
}

void usage_free(struct usage *usage)
{
    vector_each (known, &usage->uses)
        free(known->topic);
    vector_free(&usage->uses);
}
