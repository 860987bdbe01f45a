#include "ordering/excerpt.h"

#include "base/memory.h"

void excerpt_add_head(struct excerpt *excerpt, const struct catalogue *catalogue, uint32_t shard)
{
    vector_push(&excerpt->heads,
                (struct shard_offset){catalogue->shards.items[shard].ordered, shard});
}

void excerpt_add_shard(struct excerpt *excerpt, const struct catalogue *catalogue, uint32_t shard,
                       uint64_t offset, size_t runs_max)
{
    const struct catalogue_shard *source = &catalogue->shards.items[shard];
    excerpt_add_head(excerpt, catalogue, shard);
    vector_each (segment, &source->segments)
        vector_push(&excerpt->segments, segment->facts);
    size_t first = vector_search(&source->runs, run, run->offset + run->count <= offset);
    for (size_t i = first; i < source->runs.count && i - first < runs_max; i++)
        vector_push(&excerpt->runs, source->runs.items[i]);
}

void excerpt_add_trims(struct excerpt *excerpt, const struct catalogue *catalogue, uint64_t version)
{
    vector_each (trim, &catalogue->trims.topics) {
        if (trim->point.version > version) {
            vector_push(&excerpt->trims, trim->point);
            vector_push(&excerpt->topics, trim->topic);
        }
    }
}

struct msg_ordered excerpt_message(const struct excerpt *excerpt, const struct catalogue *catalogue)
{
    return (struct msg_ordered){.version = catalogue->version,
                                .tail = catalogue->tail,
                                .time = catalogue->time,
                                .heads = SPAN_OF(&excerpt->heads),
                                .runs = SPAN_OF(&excerpt->runs),
                                .segments = SPAN_OF(&excerpt->segments),
                                .trims = SPAN_OF(&excerpt->trims),
                                .topics = SPAN_OF(&excerpt->topics)};
}

void excerpt_free(struct excerpt *excerpt)
{
    vector_free(&excerpt->heads);
    vector_free(&excerpt->runs);
    vector_free(&excerpt->segments);
    vector_free(&excerpt->trims);
    vector_free(&excerpt->topics);
}

bool ordered_is_well_formed(const struct msg_ordered *ordered, size_t shard_count)
{
    bool ok = ordered->trims.count == ordered->topics.count;
    vector_each (head, &ordered->heads)
        ok &= head->shard < shard_count;
    vector_each (run, &ordered->runs)
        ok &= run->shard < shard_count;
    vector_each (segment, &ordered->segments)
        ok &= segment->shard < shard_count;
    return ok;
}

void catalogue_snapshot(const struct catalogue *catalogue, byte_vector *out)
{
    struct excerpt all = {0};
    for (uint32_t shard = 0; shard < catalogue->shards.count; shard++)
        excerpt_add_shard(&all, catalogue, shard, 0, SIZE_MAX);
    excerpt_add_trims(&all, catalogue, 0);
    message_encode(MESSAGE(MSG_ORDERED, .ordered = excerpt_message(&all, catalogue)), out);
    excerpt_free(&all);
}

static void replace_with(struct catalogue *catalogue, const struct msg_ordered *all)
{
    size_t shard_count = catalogue->shards.count;
    catalogue_free(catalogue);
    catalogue_init(catalogue, shard_count);
    catalogue->version = all->version;
    catalogue->tail = all->tail;
    catalogue->time = all->time;
    struct catalogue_shard *shards = catalogue->shards.items;
    vector_each (head, &all->heads)
        shards[head->shard].ordered = head->offset;
    vector_each (run, &all->runs)
        vector_push(&shards[run->shard].runs, *run);
    vector_each (facts, &all->segments)
        vector_push(&shards[facts->shard].segments, (struct catalogue_segment){.facts = *facts});
    trims_import(&catalogue->trims, all);
}

bool catalogue_restore(struct catalogue *catalogue, struct slice snapshot)
{
    struct message message;
    if (!message_decode(snapshot.data, snapshot.size, &message))
        return false;
    bool ok = message.type == MSG_ORDERED &&
              ordered_is_well_formed(&message.ordered, catalogue->shards.count);
    if (ok)
        replace_with(catalogue, &message.ordered);
    message_release(&message);
    return ok;
}
