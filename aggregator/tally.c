#include "aggregator/tally.h"

#include "base/quorum.h"
#include "ordering/catalogue.h"

void tally_init(struct tally *tally, size_t shard_count)
{
    *tally = (struct tally){0};
    for (size_t i = 0; i < shard_count; i++)
        vector_push(&tally->shards, (struct tally_shard){0});
}

void tally_free(struct tally *tally)
{
    vector_each (shard, &tally->shards)
        vector_free(&shard->rows);
    vector_free(&tally->shards);
    vector_free(&tally->out_shards);
    vector_free(&tally->out_counts);
}

static struct tally_row *row_of(struct tally_shard *shard, uint64_t segment)
{
    vector_each (row, &shard->rows)
        if (row->segment == segment)
            return row;
    vector_push(&shard->rows, (struct tally_row){.segment = segment});
    return &vector_last(&shard->rows);
}

/* Also drops the rows that nobody reports any more. */
static void recount(struct tally_shard *shard)
{
    size_t kept = 0;
    vector_each (row, &shard->rows) {
        uint64_t durable = quorum_value(row->counts, COPIES_MAX, shard->quorum);
        if (durable > row->durable) {
            row->durable = durable;
            shard->has_news = true;
        }
        if (quorum_value(row->counts, COPIES_MAX, 1) > 0)
            shard->rows.items[kept++] = *row;
    }
    shard->rows.count = kept;
}

bool tally_add(struct tally *tally, const struct msg_report *report)
{
    if (!report_is_well_formed(report, tally->shards.count))
        return false;
    vector_each (part, &report->shards)
        if (part->column >= COPIES_MAX || part->quorum == 0)
            return false;

    size_t next = 0;
    vector_each (part, &report->shards) {
        struct tally_shard *shard = &tally->shards.items[part->shard];
        /* A shard's first report is news too: the tail comes down the way that it went up. */
        shard->has_news |= shard->quorum == 0;
        shard->quorum = part->quorum;
        shard->synced[part->column] = part->synced;
        vector_each (row, &shard->rows)
            row->counts[part->column] = 0;
        for (size_t i = 0; i < part->segments; i++, next++) {
            const struct segment_count *count = &report->counts.items[next];
            row_of(shard, count->segment)->counts[part->column] = count->count;
        }
        recount(shard);
        tally->has_news |= shard->has_news;
    }
    return true;
}

void tally_repeat(struct tally *tally)
{
    vector_each (shard, &tally->shards) {
        shard->has_news = shard->quorum > 0;
        tally->has_news |= shard->has_news;
    }
}

bool tally_collect(struct tally *tally, struct msg_report *report)
{
    if (!tally->has_news)
        return false;
    tally->has_news = false;
    tally->out_shards.count = tally->out_counts.count = 0;
    vector_each (shard, &tally->shards) {
        if (!shard->has_news)
            continue;
        shard->has_news = false;
        vector_push(
            &tally->out_shards,
            (struct shard_report){.synced = quorum_value(shard->synced, COPIES_MAX, shard->quorum),
                                  .shard = (uint32_t)(shard - tally->shards.items),
                                  .segments = (uint16_t)shard->rows.count,
                                  .quorum = 1});
        vector_each (row, &shard->rows)
            vector_push(&tally->out_counts, (struct segment_count){row->segment, row->durable});
    }
    *report = (struct msg_report){SPAN_OF(&tally->out_shards), SPAN_OF(&tally->out_counts)};
    return true;
}
