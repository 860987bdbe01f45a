#include "ordering/catalogue.h"

#include <inttypes.h>

#include "base/limits.h"
#include "base/memory.h"

void catalogue_init(struct catalogue *catalogue, size_t shard_count)
{
    *catalogue = (struct catalogue){0};
    for (size_t i = 0; i < shard_count; i++)
        vector_push(&catalogue->shards, (struct catalogue_shard){0});
}

void catalogue_free(struct catalogue *catalogue)
{
    vector_each (shard, &catalogue->shards) {
        vector_free(&shard->segments);
        vector_free(&shard->runs);
    }
    vector_free(&catalogue->shards);
    vector_free(&catalogue->fresh);
    trims_free(&catalogue->trims);
}

struct catalogue_segment *catalogue_find_segment(const struct catalogue *catalogue, uint32_t shard,
                                                 uint64_t id)
{
    if (shard >= catalogue->shards.count)
        return NULL;
    vector_each (segment, &catalogue->shards.items[shard].segments)
        if (segment->facts.id == id)
            return segment;
    return NULL;
}

bool report_is_well_formed(const struct msg_report *report, size_t shard_count)
{
    size_t counts = 0;
    vector_each (shard, &report->shards) {
        if (shard->shard >= shard_count)
            return false;
        counts += shard->segments;
    }
    return counts == report->counts.count;
}

static void order(struct catalogue *catalogue, struct segment_facts *segment, uint64_t count)
{
    if (segment->sealed || count <= segment->count || count - segment->count > UINT32_MAX)
        return;
    struct catalogue_shard *shard = &catalogue->shards.items[segment->shard];
    struct run run = {.offset = shard->ordered,
                      .position = catalogue->tail + 1,
                      .segment = segment->id,
                      .index = segment->count,
                      .time = catalogue->time,
                      .count = (uint32_t)(count - segment->count),
                      .shard = segment->shard};
    vector_push(&shard->runs, run);
    vector_push(&catalogue->fresh, run);
    shard->ordered += run.count;
    catalogue->tail += run.count;
    segment->count = count;
    segment->end = catalogue->tail + 1;
}

static bool apply_cut(struct catalogue *catalogue, const struct msg_cut *cut, struct error *error)
{
    struct msg_report counts = {SPAN_OF(&cut->shards), SPAN_OF(&cut->counts)};
    if (!report_is_well_formed(&counts, catalogue->shards.count))
        return FAIL(error, ERROR_INVALID, "the cut is malformed");
    catalogue->time = MAX(catalogue->time, cut->time);

    size_t first = 0;
    vector_each (report, &cut->shards) {
        struct catalogue_shard *shard = &catalogue->shards.items[report->shard];
        while (shard->runs.count > 0 &&
               shard->runs.items[0].offset + shard->runs.items[0].count <= report->synced)
            vector_shift(&shard->runs);
        vector_each (segment, &shard->segments)
            for (size_t i = first; i < first + report->segments; i++)
                if (cut->counts.items[i].segment == segment->facts.id)
                    order(catalogue, &segment->facts, cut->counts.items[i].count);
        first += report->segments;
    }
    return true;
}

/* A sealed segment is remembered for as long as it has records that are not trimmed. */
static void forget_released(struct catalogue *catalogue, struct catalogue_shard *shard)
{
    uint64_t first = trims_first(&catalogue->trims, "");
    size_t kept = 0;
    vector_each (segment, &shard->segments)
        if (!segment->facts.sealed || segment->facts.end > first)
            shard->segments.items[kept++] = *segment;
    shard->segments.count = kept;
}

static bool apply_open(struct catalogue *catalogue, uint64_t slot, const struct msg_open *open,
                       struct error *error)
{
    if (open->shard >= catalogue->shards.count || open->writer >= NODES_MAX)
        return FAIL(error, ERROR_INVALID, "there is no such shard or writer");
    struct catalogue_shard *shard = &catalogue->shards.items[open->shard];
    size_t at = vector_search(&shard->segments, other, other->facts.writer <= open->writer);
    struct segment_facts *latest = at > 0 ? &shard->segments.items[at - 1].facts : NULL;
    bool is_open = latest && latest->writer == open->writer && !latest->sealed;
    if (open->replaces != (is_open ? latest->id : 0))
        return FAIL(error, ERROR_UNAVAILABLE, "the writer's open segment has changed");

    if (is_open)
        latest->sealed = true;
    struct segment_facts facts = {
        .id = slot, .nonce = open->nonce, .shard = open->shard, .writer = (uint16_t)open->writer};
    vector_insert(&shard->segments, at, (struct catalogue_segment){.facts = facts});
    forget_released(catalogue, shard);
    catalogue->version = slot;
    return true;
}

static bool apply_seal(struct catalogue *catalogue, uint64_t slot, const struct msg_seal *seal,
                       struct error *error)
{
    struct catalogue_segment *segment =
        catalogue_find_segment(catalogue, seal->shard, seal->segment);
    if (!segment || segment->facts.sealed)
        return FAIL(error, ERROR_INVALID, "the segment is not open");
    segment->facts.sealed = true;
    forget_released(catalogue, &catalogue->shards.items[seal->shard]);
    catalogue->version = slot;
    return true;
}

static bool apply_trim(struct catalogue *catalogue, uint64_t slot, const struct msg_trim *trim,
                       struct error *error)
{
    if (trim->before > catalogue->tail + 1)
        return FAIL(error, ERROR_INVALID,
                    "cannot trim before position %" PRIu64 ": the last position is %" PRIu64,
                    trim->before, catalogue->tail);
    if (!trims_have_room(&catalogue->trims, trim->topic))
        return FAIL(error, ERROR_INVALID,
                    "at most %d topics can have a trim point of their own; trim the whole log",
                    TRIMMED_TOPICS_MAX);
    if (!trims_raise(&catalogue->trims, trim->topic, (struct trim_point){trim->before, slot}))
        return true;
    if (!*trim->topic)
        vector_each (shard, &catalogue->shards)
            forget_released(catalogue, shard);
    catalogue->version = slot;
    return true;
}

bool catalogue_apply(struct catalogue *catalogue, uint64_t slot, const struct message *command,
                     struct error *error)
{
    switch (command->type) {
    case MSG_CUT:
        return apply_cut(catalogue, &command->cut, error);
    case MSG_OPEN:
        return apply_open(catalogue, slot, &command->open, error);
    case MSG_SEAL:
        return apply_seal(catalogue, slot, &command->seal, error);
    case MSG_TRIM:
        return apply_trim(catalogue, slot, &command->trim, error);
    default:
        return FAIL(error, ERROR_INVALID, "that is not a command");
    }
}
