#include "ordering/archive.h"

#include <stdio.h>

size_t archive_search(const struct archive *archive, uint64_t position)
{
    return vector_search(&archive->extents, extent, extent->range.end <= position);
}

struct extent_facts *archive_extent_at(const struct archive *archive, uint64_t position)
{
    size_t at = archive_search(archive, position);
    bool found = at < archive->extents.count && archive->extents.items[at].range.first <= position;
    return found ? &archive->extents.items[at] : NULL;
}

const struct task *archive_task(const struct archive *archive, uint64_t id)
{
    vector_each (task, &archive->tasks)
        if (task->id == id)
            return task;
    return NULL;
}

const struct task *archive_task_over(const struct archive *archive, struct range range)
{
    vector_each (task, &archive->tasks)
        if (ranges_overlap(task->range, range))
            return task;
    return NULL;
}

bool archive_is_empty(const struct archive *archive, struct range range)
{
    const struct extent_facts *extent = archive_extent_at(archive, range.first);
    return extent && extent->id == 0 && range.end <= MIN(extent->range.end, archive->facts.end);
}

static void weigh(struct archive *archive, const struct extent_facts *extent, int sign)
{
    for (unsigned piece = 0; piece < code_pieces(extent->code); piece++) {
        while (archive->loads.count <= extent->holders[piece])
            vector_push(&archive->loads, 0);
        archive->loads.items[extent->holders[piece]] +=
            (uint64_t)sign * piece_bytes(extent->size, extent->code);
    }
}

static void replace(struct archive *archive, const struct extent_facts *extent)
{
    size_t at = archive_search(archive, extent->range.first), end = at;
    for (; end < archive->extents.count &&
           archive->extents.items[end].range.first < extent->range.end;
         end++)
        weigh(archive, &archive->extents.items[end], -1);
    weigh(archive, extent, 1);
    for (; end > at + 1; end--)
        vector_remove(&archive->extents, at);
    if (end > at)
        archive->extents.items[at] = *extent;
    else
        vector_insert(&archive->extents, at, *extent);
}

struct changes {
    const struct archive *archive;
    struct range range;
};

static bool is_carried_out(const void *context, const struct drop_facts *drop)
{
    const struct changes *changes = context;
    const struct archive *archive = changes->archive;
    if (!ranges_overlap(drop->range, changes->range) || drop->range.end > archive->facts.end)
        return false;
    for (size_t at = archive_search(archive, drop->range.first);
         at < archive->extents.count && archive->extents.items[at].range.first < drop->range.end;
         at++)
        if (archive->extents.items[at].id &&
            archive->extents.items[at].purged_as_of < drop->version)
            return false;
    return true;
}

void archive_put(struct archive *archive, struct trims *trims, const struct extent_facts *extents,
                 size_t count)
{
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        replace(archive, &extents[i]);
    struct changes changes = {archive, {extents[0].range.first, extents[count - 1].range.end}};
    for (const struct extent_facts *next;
         (next = archive_extent_at(archive, archive->facts.end));) {
        archive->facts.end = next->range.end;
        changes.range.end = MAX(changes.range.end, next->range.end);
    }
    drops_forget_if(&trims->drops, is_carried_out, &changes);
}

static void import_settings(struct archive *archive, struct trims *trims,
                            const struct msg_archive *news)
{
    const char *const *names = archive_pointer_names(news);
    streams_free(&trims->streams);
    for (size_t i = 0; i < news->pointers.count; i++)
        streams_add(&trims->streams, names[2 * i], names[2 * i + 1], news->pointers.items[i]);
    retention_clear_rules(&archive->retention);
    for (size_t i = 0; i < news->rules.count; i++)
        retention_set(&archive->retention, archive_rule_names(news)[i], news->rules.items[i]);
}

void archive_import(struct archive *archive, struct trims *trims, const struct msg_archive *news)
{
    archive_put(archive, trims, news->extents.items, news->extents.count);
    archive->facts = news->facts.items[0];
    snprintf(archive->trouble, sizeof archive->trouble, "%s", news->names.items[0]);
    archive->tasks.count = 0;
    vector_append(&archive->tasks, news->tasks.items, news->tasks.count);
    vector_append(&archive->retention.timeline, news->timeline.items, news->timeline.count);

    trims->highest = MAX(trims->highest, news->trimmed);
    trims->changes += news->drops.count;
    VECTOR(struct drop) drops = {0};
    for (size_t i = 0; i < news->drops.count; i++)
        vector_push(&drops, (struct drop){(char *)news->names.items[1 + i], news->drops.items[i]});
    drops_add(&trims->drops, drops.items, drops.count);
    vector_free(&drops);
    if (news->parts & WITH_SETTINGS)
        import_settings(archive, trims, news);
}

void archive_free(struct archive *archive)
{
    vector_free(&archive->extents);
    vector_free(&archive->tasks);
    vector_free(&archive->loads);
    retention_free(&archive->retention);
}
