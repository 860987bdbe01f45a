#include "ordering/excerpt.h"

#include "ordering/history.h"

#include "base/memory.h"

void excerpt_add_head(struct excerpt *excerpt, const struct catalogue *catalogue, uint32_t shard)
{
    vector_push(&excerpt->heads,
                (struct shard_offset){catalogue->shards.items[shard].ordered, shard});
}

void excerpt_add_shard(struct excerpt *excerpt, const struct catalogue *catalogue,
                       struct shard_offset from, size_t runs_max, uint32_t writer)
{
    const struct catalogue_shard *source = &catalogue->shards.items[from.shard];
    excerpt_add_head(excerpt, catalogue, (uint32_t)from.shard);
    vector_each (segment, &source->segments) {
        vector_push(&excerpt->segments, *segment);
        if (!segment->claim || segment->writer != writer)
            continue;
        string_span topics =
            claim_topics(registry_claim_with_key(&catalogue->registry, segment->claim));
        vector_last(&excerpt->segments).topics = (uint16_t)topics.count;
        vector_append(&excerpt->allowed, topics.items, topics.count);
    }
    history_list(catalogue, from, runs_max, &excerpt->runs);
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
                                .topics = SPAN_OF(&excerpt->topics),
                                .allowed = SPAN_OF(&excerpt->allowed)};
}

void excerpt_free(struct excerpt *excerpt)
{
    vector_free(&excerpt->heads);
    vector_free(&excerpt->runs);
    vector_free(&excerpt->segments);
    vector_free(&excerpt->trims);
    vector_free(&excerpt->topics);
    vector_free(&excerpt->allowed);
}

bool ordered_is_well_formed(const struct msg_ordered *ordered, size_t shard_count)
{
    bool ok = ordered->trims.count == ordered->topics.count;
    vector_each (head, &ordered->heads)
        ok &= head->shard < shard_count;
    vector_each (run, &ordered->runs)
        ok &= run->shard < shard_count;
    size_t allowed = 0;
    vector_each (segment, &ordered->segments) {
        ok &= segment->shard < shard_count;
        allowed += segment->topics;
    }
    return ok && allowed == ordered->allowed.count;
}
