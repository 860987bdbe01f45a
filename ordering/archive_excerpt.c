#include "ordering/archive_excerpt.h"

static struct archive_summary summarise(const struct catalogue *catalogue)
{
    struct archive_summary summary = {0};
    struct code best = code_for(&catalogue->layout);
    vector_each (extent, &catalogue->archive.extents) {
        if (!extent->id)
            continue;
        bool is_uncoded = !code_equals(extent->code, best);
        summary.extents++;
        summary.bytes += extent->bytes;
        summary.disk_bytes += extent_disk_bytes(extent);
        summary.degraded += extent_missing(extent, &catalogue->layout) != 0;
        summary.uncoded += is_uncoded;
        summary.wanted_uncoded +=
            is_uncoded && extent->range.first < catalogue->archive.facts.wanted;
    }
    return summary;
}

static void add_settings(struct archive_excerpt *excerpt, const struct catalogue *catalogue)
{
    vector_each (pointer, &catalogue->trims.streams.pointers) {
        vector_push(&excerpt->pointers, pointer->range);
        vector_push(&excerpt->names, pointer->stream);
        vector_push(&excerpt->names, pointer->topic);
    }
    vector_each (rule, &catalogue->archive.retention.rules) {
        vector_push(&excerpt->rules, rule->limits);
        vector_push(&excerpt->names, rule->topic);
    }
}

static void add_extents(struct archive_excerpt *excerpt, const struct archive *archive,
                        uint64_t version)
{
    vector_each (extent, &archive->extents)
        if (extent->version > version)
            vector_push(&excerpt->extents, *extent);
}

static struct message finish(struct archive_excerpt *excerpt, const struct catalogue *catalogue,
                             uint32_t parts)
{
    const struct archive *archive = &catalogue->archive;
    if (parts & WITH_SETTINGS)
        add_settings(excerpt, catalogue);
    if (parts & WITH_SUMMARY)
        excerpt->summary = summarise(catalogue);
    size_t marks = parts & WITH_TIMELINE ? archive->retention.timeline.count : 0;
    return *MESSAGE(MSG_ARCHIVE, .archive = {catalogue->tail,
                                             catalogue->version,
                                             catalogue->trims.highest,
                                             parts,
                                             {&archive->facts, 1},
                                             {&excerpt->summary, (parts & WITH_SUMMARY) != 0},
                                             SPAN_OF(&excerpt->extents),
                                             SPAN_OF(&archive->tasks),
                                             SPAN_OF(&excerpt->drops),
                                             SPAN_OF(&excerpt->pointers),
                                             SPAN_OF(&excerpt->rules),
                                             {archive->retention.timeline.items, marks},
                                             SPAN_OF(&excerpt->names)});
}

struct message archive_changes(struct archive_excerpt *excerpt, const struct catalogue *catalogue,
                               uint64_t version, uint32_t parts)
{
    const struct archive *archive = &catalogue->archive;
    vector_push(&excerpt->names, archive->trouble);
    add_extents(excerpt, archive, version);
    vector_each (drop, &catalogue->trims.drops.ranges) {
        if (drop->facts.version > version) {
            vector_push(&excerpt->drops, drop->facts);
            vector_push(&excerpt->names, drop->topic);
        }
    }
    return finish(excerpt, catalogue,
                  parts | (archive->facts.settings_version > version ? WITH_SETTINGS : 0));
}

struct message archive_listing(struct archive_excerpt *excerpt, const struct catalogue *catalogue,
                               uint32_t parts)
{
    vector_push(&excerpt->names, catalogue->archive.trouble);
    if (parts & WITH_EXTENTS)
        add_extents(excerpt, &catalogue->archive, 0);
    return finish(excerpt, catalogue, parts);
}

void archive_excerpt_free(struct archive_excerpt *excerpt)
{
    vector_free(&excerpt->extents);
    vector_free(&excerpt->drops);
    vector_free(&excerpt->pointers);
    vector_free(&excerpt->rules);
    vector_free(&excerpt->names);
}
