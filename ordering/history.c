#include "ordering/history.h"

#include "base/macros.h"

enum { CUTS_KEPT_MAX = 16 };

static bool ends_by(const struct run *run, uint64_t offset)
{
    return run->offset + run->count <= offset;
}

/* False if a run is left that is not synced. With `files`, such runs go to their shards. */
static bool drain(struct catalogue *catalogue, run_vector *cut, bool files)
{
    struct run *run = cut->items, *end = run + cut->count;
    for (; run < end; run++) {
        struct catalogue_shard *shard = &catalogue->shards.items[run->shard];
        if (ends_by(run, shard->synced))
            continue;
        if (!files)
            break;
        vector_push(&shard->stragglers, *run);
    }
    cut->items = run;
    cut->count = (size_t)(end - run);
    return cut->count == 0;
}

run_vector *history_begin_cut(struct catalogue *catalogue)
{
    run_vector reused = {0};
    while (catalogue->cuts.count > 0 &&
           drain(catalogue, catalogue->cuts.items, catalogue->cuts.count >= CUTS_KEPT_MAX)) {
        vector_free(&reused);
        reused = catalogue->cuts.items[0];
        vector_shift(&catalogue->cuts);
    }
    vector_clear(&reused);
    vector_push(&catalogue->cuts, reused);
    return &vector_last(&catalogue->cuts);
}

void history_drop_stragglers(struct catalogue_shard *shard)
{
    while (shard->stragglers.count > 0 && ends_by(shard->stragglers.items, shard->synced))
        vector_shift(&shard->stragglers);
    if (shard->stragglers.count == 0)
        vector_free(&shard->stragglers);
}

static void list_from(const run_vector *source, struct shard_offset from, size_t full,
                      run_vector *runs)
{
    size_t at = vector_search(source, run,
                              run->shard < from.shard ||
                                  (run->shard == from.shard && ends_by(run, from.offset)));
    for (; at < source->count && source->items[at].shard == from.shard && runs->count < full; at++)
        vector_push(runs, source->items[at]);
}

void history_list(const struct catalogue *catalogue, struct shard_offset from, size_t limit,
                  run_vector *runs)
{
    const struct catalogue_shard *shard = &catalogue->shards.items[from.shard];
    size_t full = runs->count + MIN(limit, SIZE_MAX - runs->count);
    from.offset = MAX(from.offset, shard->synced);
    list_from(&shard->stragglers, from, full, runs);
    vector_each (cut, &catalogue->cuts)
        list_from(cut, from, full, runs);
}

void history_free(struct catalogue *catalogue)
{
    vector_each (shard, &catalogue->shards)
        vector_free(&shard->stragglers);
    vector_each (cut, &catalogue->cuts)
        vector_free(cut);
    vector_free(&catalogue->cuts);
}
