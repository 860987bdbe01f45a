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

/* Forgets these uses, and returns all that they covered. */
static struct file_use take_uses(struct usage *usage, size_t first, size_t end,
                                 struct file_use covered)
{
    for (size_t i = first; i < end; i++) {
        widen(&covered, &usage->uses.items[i].use);
        free(usage->uses.items[i].topic);
    }
    for (size_t i = first; i < end; i++)
        vector_remove(&usage->uses, first);
    return covered;
}

void usage_note(struct usage *usage, const char *topic, struct file_use use)
{
    size_t first = count_before(usage, use.file), at = first;
    for (; at < usage->uses.count && usage->uses.items[at].use.file == use.file; at++) {
        struct topic_use *known = &usage->uses.items[at];
        if (!*known->topic || strcmp(known->topic, topic) == 0) {
            widen(&known->use, &use);
            return;
        }
    }
    if (at - first == TOPICS_IN_A_FILE_MAX) {
        use = take_uses(usage, first, at, use);
        topic = "";
    }
    vector_insert(&usage->uses, first, (struct topic_use){use, copy_string(topic)});
}

struct range usage_range(const struct usage *usage, uint32_t file)
{
    struct file_use all = {.first = UINT64_MAX};
    for (size_t i = count_before(usage, file);
         i < usage->uses.count && usage->uses.items[i].use.file == file; i++)
        widen(&all, &usage->uses.items[i].use);
    return (struct range){all.first, all.end};
}

static bool is_needed(const struct topic_use *known, const struct trims *trims, uint64_t archived)
{
    struct range hot = {MAX(known->use.first, archived), known->use.end};
    return hot.first < hot.end &&
           (*known->topic ? trims_next_left(trims, known->topic, hot, VIEW_KEPT).first < hot.end
                          : hot.end > trims_floor(trims));
}

bool usage_is_spent(const struct usage *usage, const struct trims *trims, uint64_t archived,
                    uint32_t file)
{
    for (size_t i = count_before(usage, file); i < count_before(usage, (uint64_t)file + 1); i++)
        if (is_needed(&usage->uses.items[i], trims, archived))
            return false;
    return true;
}

bool usage_release(struct usage *usage, const struct trims *trims, uint64_t archived, uint32_t file,
                   struct file_use *held)
{
    if (!usage_is_spent(usage, trims, archived, file))
        return false;
    *held = take_uses(usage, count_before(usage, file), count_before(usage, (uint64_t)file + 1),
                      (struct file_use){.first = UINT64_MAX, .file = file});
    return true;
}

void usage_free(struct usage *usage)
{
    vector_each (known, &usage->uses)
        free(known->topic);
    vector_free(&usage->uses);
}
