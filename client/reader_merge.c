/* Turns the shards' queues of sections into one sequence of records. */
#include <inttypes.h>

#include "client/reader.h"
#include "wire/names.h"

static bool has_all_tags(const struct record *record, const cutlog_query *query)
{
    for (size_t wanted = 0; wanted < query->tag_count; wanted++)
        if (tag_index(record->tags, record->tag_count, query->tags[wanted]) == record->tag_count)
            return false;
    return true;
}

/* The tag index leaves out reserved topics, so a scan by tag must too. */
static bool is_hidden(const char *topic, const struct reader_plan *plan)
{
    const cutlog_query *query = &plan->query;
    if (!query->topic && query->tag_count > 0)
        return topic_is_reserved(topic);
    return topic_is_system(topic) && !query->system && (!query->topic || plan->names.low);
}

static void pass(struct reader *reader, uint64_t position)
{
    const struct reader_plan *plan = &reader->plan;
    reader->next = position + 1;
    if (plan->positions.count > 0)
        reader->next = ++reader->wanted < plan->positions.count
                           ? plan->positions.items[reader->wanted]
                           : plan->end;
}

static void drop_current(struct reader *reader)
{
    slice_release(&reader->current.section.whole);
    reader->current = (struct placed_section){0};
}

static bool next_in_section(struct reader *reader, cutlog_record *out)
{
    const cutlog_query *query = &reader->plan.query;
    struct placed_section *current = &reader->current;
    struct record record;
    while (reader->next < reader->plan.end &&
           section_next(&current->section, &record, reader->tags)) {
        uint64_t position = current->place.position++;
        if (position < reader->next)
            continue;
        pass(reader, position);
        if (has_all_tags(&record, query) && !is_hidden(record.topic, &reader->plan)) {
            *out = (cutlog_record){record.topic,     record.data, record.size,        record.tags,
                                   record.tag_count, position,    current->place.time};
            return true;
        }
    }
    drop_current(reader);
    return false;
}

static cutlog_status fail_trimmed(const struct reader *reader, uint64_t first,
                                  cutlog_record *record, struct error *error)
{
    *record = (cutlog_record){.position = first};
    error_set(error, ERROR_TRIMMED,
              "position %" PRIu64 " is trimmed: the first position left is %" PRIu64, reader->next,
              first);
    return CUTLOG_TRIMMED;
}

/* Passes positions at which no shard has anything. Without a filter, only a deletion explains that.
 */
static bool pass_hole(struct reader *reader, uint64_t end, struct error *error)
{
    const struct reader_plan *plan = &reader->plan;
    if (plan->positions.count > 0)
        end = reader->next + 1;
    bool is_filtered = plan->query.topic || plan->hints.count || plan->grain ||
                       (plan->query.since && !reader->has_begun);
    if (!is_filtered && end > reader->trimmed)
        return FAIL(error, ERROR_DAMAGED, "no shard has position %" PRIu64,
                    MAX(reader->next, reader->trimmed));
    if (plan->positions.count > 0)
        return FAIL(error, ERROR_TRIMMED,
                    "position %" PRIu64 " is trimmed or dropped from its topic", reader->next);
    bool is_missed = plan->query.system || reader->next < reader->deleted;
    if (!is_filtered && is_missed && !reader->gap_from)
        reader->gap_from = reader->next;
    reader->next = end;
    return true;
}

static void take_section(struct reader *reader, struct shard_stream *stream)
{
    reader->current = stream->queue.items[0];
    vector_shift(&stream->queue);
    stream->queued_bytes -= reader->current.section.whole.size;
    reader->has_begun = true;
    int64_t until = reader->plan.query.until;
    if (until && reader->current.place.time >= until) {
        reader->stopped_at = reader->next;
        reader->next = UINT64_MAX;
    }
}

static cutlog_status report_gap(struct reader *reader, cutlog_record *record)
{
    *record =
        (cutlog_record){.position = reader->gap_from, .size = reader->next - reader->gap_from};
    reader->gap_from = 0;
    reader->has_begun = true;
    return CUTLOG_GAP;
}

/* The next position is not here. CUTLOG_OK if it has been moved, and is worth another look. */
static cutlog_status explain_wait(struct reader *reader, cutlog_record *record, struct error *error)
{
    unsigned all_replicas = (1U << reader->network->layout->copies) - 1;
    vector_each (item, &reader->live) {
        struct shard_stream *stream = *item;
        if (stream_frontier(stream) > reader->next)
            continue;
        if (stream->trimmed_before > reader->next) {
            if (reader->plan.query.from || reader->plan.positions.count || reader->has_begun)
                return fail_trimmed(reader, stream->trimmed_before, record, error);
            reader->next = stream->trimmed_before;
            reader->gap_from = 0;
            return CUTLOG_OK;
        }
        if (stream->hopeless_replicas == all_replicas) {
            *error = stream->hopeless;
            return (cutlog_status)error->code;
        }
    }
    return CUTLOG_TIMEOUT;
}

/* Makes the section with the next position current, or moves that position on. */
static cutlog_status step(struct reader *reader, cutlog_record *record, struct error *error)
{
    reader_follow_layout(reader);
    uint64_t frontier = reader->plan.end;
    struct shard_stream *ready = NULL;
    vector_each (item, &reader->live) {
        struct shard_stream *stream = *item;
        frontier = MIN(frontier, stream_frontier(stream));
        if (stream->queue.count > 0 && stream_frontier(stream) <= reader->next)
            ready = stream;
    }
    if (frontier > reader->next)
        return pass_hole(reader, frontier, error) ? CUTLOG_OK : (cutlog_status)error->code;
    bool is_over = reader->next >= reader->plan.end;
    if (reader->gap_from && (ready || is_over))
        return report_gap(reader, record);
    if (is_over)
        return CUTLOG_END;
    if (!ready)
        return explain_wait(reader, record, error);
    take_section(reader, ready);
    return CUTLOG_OK;
}

cutlog_status reader_next(struct reader *reader, cutlog_record *record, struct error *error)
{
    cutlog_status status = CUTLOG_OK;
    while (status == CUTLOG_OK && !next_in_section(reader, record))
        status = step(reader, record, error);
    return status;
}

static cutlog_status next_section(struct reader *reader, cutlog_record *record, struct error *error)
{
    cutlog_status status = CUTLOG_OK;
    drop_current(reader);
    while (status == CUTLOG_OK && !reader->current.section.topic)
        status = step(reader, record, error);
    return status;
}

cutlog_status reader_next_section(struct reader *reader, cutlog_record *record, struct error *error)
{
    cutlog_status status = next_section(reader, record, error);
    /* It may start lower, if it came before another shard's word of a trim. */
    if (status == CUTLOG_OK)
        reader->next =
            MAX(reader->next, reader->current.place.position + reader->current.section.records);
    return status;
}

/* An extent's tallies all come at its first position, and only the watermark passes that. */
cutlog_status reader_next_tally(struct reader *reader, cutlog_record *record,
                                struct counted *counted, struct error *error)
{
    cutlog_status status = next_section(reader, record, error);
    struct record only;
    if (status != CUTLOG_OK)
        return status;
    if (!section_next(&reader->current.section, &only, reader->tags) ||
        only.size != sizeof *counted) {
        error_set(error, ERROR_UNAVAILABLE, "a node's answer makes no sense");
        return CUTLOG_UNAVAILABLE;
    }
    memcpy(counted, only.data, sizeof *counted);
    *record = (cutlog_record){.topic = only.topic};
    if (!counted->is_share)
        reader->next = counted->tally.range.end;
    return CUTLOG_OK;
}

uint64_t reader_position(const struct reader *reader)
{
    if (reader->gap_from)
        return reader->gap_from;
    return reader->next == UINT64_MAX ? reader->stopped_at : reader->next;
}
