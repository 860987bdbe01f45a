#include "storage_server/server.h"

/* More are dropped, and fetched again when their turn comes. */
enum { QUEUED_RUNS_MAX = 65536 };

struct segment *replica_find_segment(const struct replica *replica, uint64_t id)
{
    size_t at = vector_search(&replica->segments, other, (*other)->id < id);
    bool found = at < replica->segments.count && replica->segments.items[at]->id == id;
    return found ? replica->segments.items[at] : NULL;
}

struct segment *replica_ensure_segment(struct replica *replica, uint64_t id)
{
    struct segment *segment = replica_find_segment(replica, id);
    if (segment)
        return segment;
    segment = NEW(struct segment);
    segment->id = id;
    segment->writer = NO_NODE;
    if (replica->is_closed || id <= replica->version)
        segment_seal(replica, segment);
    size_t at = vector_search(&replica->segments, other, (*other)->id < id);
    vector_insert(&replica->segments, at, segment);
    return segment;
}

void segment_seal(struct replica *replica, struct segment *segment)
{
    if (segment->sealed)
        return;
    segment->sealed = true;
    segment->known_count = 0;
    segment->known_offset = replica->head.offset;
    writer_give_up(replica, segment);
}

bool segment_is_settled(const struct replica *replica, const struct segment *segment)
{
    return segment->sealed && replica->mark.offset >= segment->known_offset;
}

size_t segment_search(const struct segment *segment, uint64_t index)
{
    return vector_search(&segment->pending, pending, pending->index < index);
}

static struct pending *find_pending(const struct segment *segment, uint64_t index)
{
    size_t at = segment_search(segment, index);
    bool found = at < segment->pending.count && segment->pending.items[at].index == index;
    return found ? &segment->pending.items[at] : NULL;
}

bool segment_has_batch(const struct segment *segment, uint64_t index)
{
    const struct pending *known = find_pending(segment, index);
    return index < segment->applied || (known && !is_placeholder(known->batch));
}

void replica_add_batch(struct replica *replica, struct segment *segment, uint64_t index,
                       struct slice batch, uint64_t location, struct session *session)
{
    size_t at = segment_search(segment, index);
    struct pending *known = find_pending(segment, index);
    if (segment_has_batch(segment, index) || (known && is_placeholder(batch)))
        return;
    if (known) {
        segment->pending_bytes -= weight_of(known->batch);
        replica->server->pending_bytes -= weight_of(known->batch);
        slice_release(&known->batch);
        vector_remove(&segment->pending, at);
    }
    struct batch_header header = batch_header(batch);
    if (location == NO_LOCATION) {
        struct batch_entry head = {segment->id,     index,          header.producer,
                                   header.sequence, replica->shard, header.records};
        location = journal_append(replica->server->journal, JOURNAL_URGENT, ENTRY_BATCH,
                                  slice_borrow(&head, sizeof head), batch);
    }
    vector_insert(&segment->pending, at,
                  (struct pending){index, header.records, location, slice_keep(batch), session});
    segment->pending_bytes += weight_of(batch);
    replica->server->pending_bytes += weight_of(batch);
    replica->own_bytes += session ? weight_of(batch) : 0;
}

static struct pending take_first(struct replica *replica, struct segment *segment)
{
    struct pending first = segment->pending.items[0];
    vector_shift(&segment->pending);
    segment->pending_bytes -= weight_of(first.batch);
    replica->server->pending_bytes -= weight_of(first.batch);
    replica->own_bytes -= first.session ? weight_of(first.batch) : 0;
    return first;
}

static void drop_below(struct replica *replica, struct segment *segment, uint64_t index)
{
    while (segment->pending.count > 0 && segment->pending.items[0].index < index) {
        struct pending dropped = take_first(replica, segment);
        if (dropped.session)
            session_on_dropped(dropped.session);
        slice_release(&dropped.batch);
    }
}

void segment_skip_to(struct replica *replica, struct segment *segment, uint64_t count)
{
    if (count <= segment->applied)
        return;
    drop_below(replica, segment, count);
    segment->applied = count;
    replica->server->counted_through = 0;
}

void replica_add_run(struct replica *replica, const struct run *run)
{
    run_vector *runs = &replica->runs;
    size_t at = vector_search(runs, other, other->offset < run->offset);
    if (at < runs->count && runs->items[at].offset == run->offset)
        return;
    vector_insert(runs, at, *run);
    runs->count = MIN(runs->count, QUEUED_RUNS_MAX);
}

static struct run run_part(struct run run, uint64_t skipped, uint64_t count)
{
    run.offset += skipped;
    run.position += skipped;
    run.index += skipped;
    run.count = (uint32_t)count;
    return run;
}

static struct run unapplied_part(const struct replica *replica, struct run run)
{
    uint64_t skipped = replica->mark.offset > run.offset ? replica->mark.offset - run.offset : 0;
    skipped = MIN(skipped, run.count);
    return run_part(run, skipped, run.count - skipped);
}

static void apply_batches(struct replica *replica, struct run run, uint64_t location)
{
    struct segment *segment = replica_ensure_segment(replica, run.segment);
    uint64_t end = run.index + run.count;
    drop_below(replica, segment, run.index);
    while (segment->pending.count > 0 && segment->pending.items[0].index < end) {
        struct pending pending = take_first(replica, segment);
        struct run placed = run_part(run, pending.index - run.index, pending.count);
        CHECK(pending.index + pending.count <= end);
        replica->mark = (struct mark){placed.offset + placed.count, run_end(&placed)};
        if (pending.session)
            session_on_ordered(pending.session, batch_header(pending.batch).sequence,
                               placed.position);
        recent_add(replica, &placed, &pending, location);
    }
    segment->applied = MAX(segment->applied, end);
    /* If this filled a hole, synced batches beyond it may now count. */
    if (segment->applied > segment->synced)
        replica->server->counted_through = 0;
}

void replica_apply(struct replica *replica, struct run run, uint64_t location)
{
    if (run.offset + run.count <= replica->mark.offset)
        return;
    run = unapplied_part(replica, run);
    if (location == NO_LOCATION)
        location = journal_append(replica->server->journal, JOURNAL_LAZY, ENTRY_RUN,
                                  slice_borrow(&run, sizeof run), (struct slice){0});
    replica->mark_location = location;
    if (run.count > 0)
        apply_batches(replica, run, location);
    replica->mark = (struct mark){run.offset + run.count, run_end(&run)};
}

/* How many of the run's first records are here. A placeholder is a last resort. */
static uint64_t count_present(const struct replica *replica, const struct run *run)
{
    const struct segment *segment = replica_find_segment(replica, run->segment);
    uint64_t index = run->index;
    for (size_t at = segment ? segment_search(segment, index) : 0;
         segment && at < segment->pending.count && segment->pending.items[at].index == index &&
         index < run->index + run->count &&
         (!is_placeholder(segment->pending.items[at].batch) || catch_up_has_failed(replica));
         at++)
        index += segment->pending.items[at].count;
    return index - run->index;
}

static void apply_queued_runs(struct replica *replica)
{
    run_vector *runs = &replica->runs;
    while (runs->count > 0 && runs->items[0].offset <= replica->mark.offset) {
        struct run run = unapplied_part(replica, runs->items[0]);
        uint64_t present = count_present(replica, &run);
        if (present > 0)
            replica_apply(replica, run_part(run, 0, present), NO_LOCATION);
        if (present < run.count) {
            replica->watermark = MAX(replica->watermark, run.position + present);
            return;
        }
        vector_shift(runs);
    }
}

static void segment_free(struct replica *replica, struct segment *segment)
{
    drop_below(replica, segment, UINT64_MAX);
    vector_free(&segment->pending);
    free(segment);
}

/* Whatever lies beyond a seal never had a position. Whatever lies below a known count, and was
 * not applied though we have come that far, was trimmed while we were away. */
static void settle_segments(struct replica *replica)
{
    size_t kept = 0;
    vector_each (item, &replica->segments) {
        struct segment *segment = *item;
        if (replica->mark.offset >= segment->known_offset)
            segment_skip_to(replica, segment, segment->known_count);
        if (segment_is_settled(replica, segment))
            segment_free(replica, segment);
        else
            replica->segments.items[kept++] = segment;
    }
    replica->segments.count = kept;
}

void replica_advance(struct replica *replica)
{
    apply_queued_runs(replica);
    settle_segments(replica);
    replica->watermark = MAX(replica->watermark, replica->mark.position);
    if (replica->mark.offset >= replica->head.offset)
        replica->watermark = MAX(replica->watermark, replica->head.position);
}

bool replica_lacks_run(const struct replica *replica)
{
    return replica->mark.offset < replica->head.offset &&
           (replica->runs.count == 0 || replica->runs.items[0].offset > replica->mark.offset);
}

void replica_drop_pending(struct replica *replica)
{
    vector_each (segment, &replica->segments)
        segment_free(replica, *segment);
    vector_free(&replica->segments);
    vector_free(&replica->runs);
}

void replica_free(struct replica *replica)
{
    replica_drop_pending(replica);
    recent_free(replica);
    free(replica);
}
