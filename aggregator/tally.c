#include "aggregator/tally.h"

#include "base/memory.h"
#include "base/quorum.h"

enum { WORD_BITS = 64 };

struct row {
    uint64_t segment, durable;
    uint64_t counts[COPIES_MAX]; /* By column. */
};

struct votes {
    VECTOR(struct row) rows;
    uint64_t synced[COPIES_MAX];
};

void tally_reset(struct tally *tally, size_t shard_count)
{
    tally_free(tally);
    for (uint32_t shard = 0; shard < shard_count; shard++)
        vector_push(&tally->shards,
                    (struct tally_shard){.merged = {.shard = shard, .column = COLUMN_MERGED}});
    while (tally->news.count * WORD_BITS < shard_count)
        vector_push(&tally->news, 0);
}

void tally_free(struct tally *tally)
{
    vector_each (shard, &tally->shards) {
        if (shard->votes)
            vector_free(&shard->votes->rows);
        free(shard->votes);
        vector_free(&shard->counts);
    }
    vector_free(&tally->shards);
    vector_free(&tally->news);
    vector_free(&tally->out_shards);
    vector_free(&tally->out_counts);
    tally->has_news = false;
}

static void note_news(struct tally *tally, uint32_t shard)
{
    tally->news.items[shard / WORD_BITS] |= UINT64_C(1) << shard % WORD_BITS;
    tally->has_news = true;
}

static struct row *row_of(struct votes *votes, uint64_t segment)
{
    vector_each (row, &votes->rows)
        if (row->segment == segment)
            return row;
    vector_push(&votes->rows, (struct row){.segment = segment});
    return &vector_last(&votes->rows);
}

/* Also drops the rows that nobody reports any more. True if a durable count has risen. */
static bool recount(struct tally_shard *shard, uint8_t quorum)
{
    struct votes *votes = shard->votes;
    bool has_risen = false;
    size_t kept = 0;
    shard->merged.synced = quorum_value(votes->synced, COPIES_MAX, quorum);
    shard->counts.count = 0;
    vector_each (row, &votes->rows) {
        uint64_t durable = quorum_value(row->counts, COPIES_MAX, quorum);
        has_risen |= durable > row->durable;
        row->durable = MAX(row->durable, durable);
        if (quorum_value(row->counts, COPIES_MAX, 1) == 0)
            continue;
        vector_push(&shard->counts, (struct segment_count){row->segment, row->durable});
        votes->rows.items[kept++] = *row;
    }
    votes->rows.count = kept;
    return has_risen;
}

static bool take_vote(struct tally_shard *shard, const struct shard_report *part,
                      const struct segment_count *counts)
{
    if (!shard->votes)
        shard->votes = NEW(struct votes);
    shard->votes->synced[part->column] = part->synced;
    vector_each (row, &shard->votes->rows)
        row->counts[part->column] = 0;
    for (size_t i = 0; i < part->segments; i++)
        row_of(shard->votes, counts[i].segment)->counts[part->column] = counts[i].count;
    /* A shard's first report is news too: the tail comes down the way that it went up. */
    return recount(shard, part->quorum) || shard->merged.quorum == 0;
}

/* There are too few for memcpy to be worth its call. */
static void copy_counts(struct segment_count *to, const struct segment_count *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = from[i];
}

static bool take_merged(struct tally_shard *shard, const struct shard_report *part,
                        const struct segment_count *counts)
{
    shard->merged.synced = part->synced;
    shard->counts.count = 0;
    vector_reserve(&shard->counts, part->segments);
    copy_counts(shard->counts.items, counts, part->segments);
    shard->counts.count = part->segments;
    return true;
}

bool tally_add(struct tally *tally, const struct shard_report *part,
               const struct segment_count *counts)
{
    if (part->shard >= tally->shards.count || part->column > COLUMN_MERGED || part->quorum == 0)
        return false;
    struct tally_shard *shard = &tally->shards.items[part->shard];
    if (part->column == COLUMN_MERGED ? take_merged(shard, part, counts)
                                      : take_vote(shard, part, counts))
        note_news(tally, part->shard);
    shard->merged.quorum = part->quorum;
    shard->merged.segments = (uint16_t)shard->counts.count;
    return true;
}

void tally_repeat(struct tally *tally)
{
    vector_each (shard, &tally->shards)
        if (shard->merged.quorum > 0)
            note_news(tally, shard->merged.shard);
}

bool tally_collect(struct tally *tally, struct msg_report *report)
{
    if (!tally->has_news)
        return false;
    tally->has_news = false;
    tally->out_shards.count = tally->out_counts.count = 0;
    for (size_t word = 0; word < tally->news.count; word++) {
        for (uint64_t bits = tally->news.items[word]; bits; bits &= bits - 1) {
            const struct tally_shard *shard =
                &tally->shards.items[word * WORD_BITS + (size_t)__builtin_ctzll(bits)];
            vector_push(&tally->out_shards, shard->merged);
            vector_reserve(&tally->out_counts, shard->merged.segments);
            copy_counts(tally->out_counts.items + tally->out_counts.count, shard->counts.items,
                        shard->merged.segments);
            tally->out_counts.count += shard->merged.segments;
        }
        tally->news.items[word] = 0;
    }
    *report = (struct msg_report){SPAN_OF(&tally->out_shards), SPAN_OF(&tally->out_counts)};
    return true;
}
