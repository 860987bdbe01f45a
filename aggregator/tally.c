#include "aggregator/tally.h"

#include "base/macros.h"
#include "base/quorum.h"

void tally_grow(struct tally *tally, size_t shard_count)
{
    while (tally->shards.count < shard_count)
        vector_push(&tally->shards, (struct tally_shard){0});
}

void tally_free(struct tally *tally)
{
    vector_each (shard, &tally->shards)
        vector_free(&shard->rows);
    vector_free(&tally->shards);
    vector_free(&tally->out_shards);
    vector_free(&tally->out_counts);
    tally->has_news = false;
}

static struct tally_row *row_of(struct tally_shard *shard, uint64_t segment)
{
    vector_each (row, &shard->rows)
        if (row->segment == segment)
            return row;
    vector_push(&shard->rows, (struct tally_row){.segment = segment});
    return &vector_last(&shard->rows);
}

/* An aggregator has taken the quorum already. */
static uint64_t agreed(const uint64_t *columns, uint8_t quorum)
{
    return MAX(quorum_value(columns, COPIES_MAX, quorum), columns[COLUMN_MERGED]);
}

/* Also drops the rows that nobody reports any more. */
static void recount(struct tally_shard *shard)
{
    size_t kept = 0;
    vector_each (row, &shard->rows) {
        uint64_t durable = agreed(row->counts, shard->quorum);
        if (durable > row->durable) {
            row->durable = durable;
            shard->has_news = true;
        }
        if (agreed(row->counts, 1) > 0)
            shard->rows.items[kept++] = *row;
    }
    shard->rows.count = kept;
}

bool tally_add(struct tally *tally, const struct shard_report *part,
               const struct segment_count *counts)
{
    if (part->shard >= tally->shards.count || part->column > COLUMN_MERGED || part->quorum == 0)
        return false;
    struct tally_shard *shard = &tally->shards.items[part->shard];
    /* A shard's first report is news too: the tail comes down the way that it went up. */
    shard->has_news |= shard->quorum == 0;
    shard->quorum = part->quorum;
    shard->synced[part->column] = part->synced;
    vector_each (row, &shard->rows)
        row->counts[part->column] = 0;
    for (size_t i = 0; i < part->segments; i++)
        row_of(shard, counts[i].segment)->counts[part->column] = counts[i].count;
    recount(shard);
    tally->has_news |= shard->has_news;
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
        vector_push(&tally->out_shards,
                    (struct shard_report){.synced = agreed(shard->synced, shard->quorum),
                                          .shard = (uint32_t)(shard - tally->shards.items),
                                          .segments = (uint16_t)shard->rows.count,
                                          .column = COLUMN_MERGED,
                                          .quorum = shard->quorum});
        vector_each (row, &shard->rows)
            vector_push(&tally->out_counts, (struct segment_count){row->segment, row->durable});
    }
    *report = (struct msg_report){SPAN_OF(&tally->out_shards), SPAN_OF(&tally->out_counts)};
    return true;
}
