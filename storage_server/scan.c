#include "storage_server/scan.h"

#include <inttypes.h>
#include <utlist.h>

#include "base/checksum.h"

/* Reading through a gap this small is cheaper than another request to the disk. */
#define GAP_MAX (32 * KIB)
#define ENTRY_WEIGHT 256

enum { POSITIONS_MAX = 4096 };

static bool has_topic(const struct recent *recent, uint64_t topic)
{
    SPAN(uint64_t) topics = {recent->topics, recent->entry.topic_count};
    size_t at = vector_search(&topics, other, *other < topic);
    return topics.count == 0 || (at < topics.count && topics.items[at] == topic);
}

static bool find_recent(const struct scan *scan, uint64_t position, struct found *found)
{
    const struct replica *replica = scan->replica;
    size_t at = vector_search(&replica->recent, item, run_end(&(*item)->entry.run) <= position);
    for (; at < replica->recent.count; at++) {
        const struct recent *recent = replica->recent.items[at];
        if (!scan->by_topic || has_topic(recent, scan->topic)) {
            *found = (struct found){recent->entry, recent->batch};
            return true;
        }
    }
    return false;
}

/* The first batch that reaches the position, from the index if there is a cursor. */
static bool find(const struct scan *scan, struct index_cursor *cursor, uint64_t position,
                 struct found *found)
{
    *found = (struct found){0};
    bool any =
        cursor ? index_find(cursor, position, &found->entry) : find_recent(scan, position, found);
    return any && found->entry.run.position < scan->end;
}

static uint64_t first_wanted(const struct scan *scan, uint64_t position)
{
    if (scan->positions.count == 0)
        return position;
    size_t at = vector_search(&scan->positions, wanted, *wanted < position);
    return at < scan->positions.count ? scan->positions.items[at] : scan->end;
}

/* Times never fall as positions rise, so this is a binary search. */
static uint64_t first_since(const struct scan *scan, struct index_cursor *cursor)
{
    uint64_t low = scan->from, high = scan->end;
    for (uint64_t probe = low; low < high; probe = low + (high - low) / 2) {
        struct found found;
        if (find(scan, cursor, probe, &found) && found.entry.run.time < scan->since)
            low = run_end(&found.entry.run);
        else
            high = probe;
    }
    return low;
}

static void choose_batches(struct scan *scan, struct index_cursor *cursor)
{
    uint64_t position = first_wanted(scan, scan->since ? first_since(scan, cursor) : scan->from);
    for (size_t weight = 0; position < scan->end && weight < scan->budget;) {
        struct found found;
        if (!find(scan, cursor, position, &found)) {
            position = scan->end;
            break;
        }
        const struct run *run = &found.entry.run;
        if (first_wanted(scan, MAX(position, run->position)) < run_end(run)) {
            if (scan->entries_only)
                found.batch = (struct slice){0};
            else if (found.batch.owner)
                found.batch = slice_keep(found.batch);
            vector_push(&scan->found, found);
            weight += ENTRY_WEIGHT + (scan->entries_only ? 0 : found.entry.size);
        }
        position = first_wanted(scan, run_end(run));
    }
    scan->next = MIN(position, scan->end);
}

bool is_batch_of(struct slice batch, const struct entry *entry)
{
    return batch_is_intact(batch) && batch_header(batch).producer == entry->producer &&
           batch_header(batch).sequence == entry->sequence;
}

/* Reads found[first], and those after it that lie close by. Returns the first one not tried. */
static size_t load_together(struct scan *scan, struct disk *disk, size_t first)
{
    struct found *found = scan->found.items;
    uint64_t start = found[first].entry.location, end = start + found[first].entry.size;
    size_t last = first + 1;
    for (; last < scan->found.count && !found[last].batch.owner; last++) {
        const struct entry *entry = &found[last].entry;
        uint64_t low = MIN(start, entry->location), high = MAX(end, entry->location + entry->size);
        if (high - low > end - start + entry->size + GAP_MAX || high - low > 2 * scan->budget)
            break;
        start = low;
        end = high;
    }

    struct slice bytes;
    if (!journal_read(disk, STORAGE_JOURNAL, start, end - start, &bytes, &scan->error))
        return last;
    for (size_t i = first; i < last; i++) {
        struct slice batch =
            slice_part(bytes, found[i].entry.location - start, found[i].entry.size);
        if (is_batch_of(batch, &found[i].entry))
            found[i].batch = slice_keep(batch);
    }
    slice_release(&bytes);
    return last;
}

/* Its owner can then start the next, which keeps the disk busy while this one is verified. */
static bool pauses_after_plan(const struct scan *scan)
{
    return scan->shows_plan && !scan->is_planned && scan->uses_index && scan->next < scan->end;
}

static bool run_scan(struct job *job, struct host *host, struct error *error)
{
    struct scan *scan = CONTAINER_OF(job, struct scan, job);
    if (scan->uses_index && !scan->is_planned) {
        struct index_cursor cursor =
            index_open(host->index, scan->replica->shard, scan->by_topic ? &scan->topic : NULL);
        choose_batches(scan, &cursor);
        if (!index_close(&cursor, error))
            return false;
        if (pauses_after_plan(scan))
            return true;
    }
    for (size_t i = 0; i < scan->found.count && !scan->entries_only;)
        i = scan->found.items[i].batch.owner ? i + 1 : load_together(scan, host->disk, i);
    return true;
}

static void report_damage(struct scan *scan, const struct entry *entry, const struct error *cause)
{
    struct host *host = scan->replica->server->host;
    scan->next = MAX(scan->from, entry->run.position);
    error_set(&scan->error, ERROR_DAMAGED,
              "the records at positions %" PRIu64 " to %" PRIu64 " cannot be read on node %" PRIu32
              ": %s",
              entry->run.position, run_end(&entry->run) - 1,
              layout_node(host->network.layout, host->network.self)->number,
              cause->code ? cause->message : "their checksum does not match");
    scan->damaged = *entry;
    if (!mend_note_wound(scan->replica, entry->run.position))
        return;
    host->note(host, "%s", scan->error.message);
    checkpoint_pass_wound(scan->replica->server, entry->location);
}

/* A batch that could not be read is damaged, unless it is trimmed or archived. */
static void judge_missing_batches(struct scan *scan)
{
    const struct storage_server *server = scan->replica->server;
    struct error cause = scan->error;
    scan->error.code = ERROR_NONE;
    size_t kept = 0;
    vector_each (found, &scan->found) {
        if (scan->error.code)
            slice_release(&found->batch);
        else if (found->batch.owner)
            scan->found.items[kept++] = *found;
        else if (journal_keeps(server->journal, location_file(found->entry.location)) &&
                 run_end(&found->entry.run) > hot_floor(server) &&
                 !mend_is_excused(server, found->entry.run.position))
            report_damage(scan, &found->entry, &cause);
    }
    scan->found.count = kept;
}

static void destroy(struct scan *scan)
{
    DL_DELETE2(scan->replica->server->scans, scan, prev_scan, next_scan);
    vector_each (found, &scan->found)
        slice_release(&found->batch);
    vector_free(&scan->found);
    vector_free(&scan->positions);
    free(scan);
}

static void scan_done(struct job *job)
{
    struct scan *scan = CONTAINER_OF(job, struct scan, job);
    if (pauses_after_plan(scan) && !scan->abandoned) {
        struct host *host = scan->replica->server->host;
        scan->is_planned = true;
        host->submit(host, LANE_READS, job);
        return;
    }
    scan->ready = true;
    if (scan->abandoned)
        destroy(scan);
    else if (!scan->entries_only)
        judge_missing_batches(scan);
}

static bool needs_disk(const struct scan *scan)
{
    vector_each (found, &scan->found)
        if (!found->batch.owner && !scan->entries_only)
            return true;
    return scan->uses_index;
}

static void copy_positions(struct scan *scan, const struct scan_query *query)
{
    size_t first = vector_search(&query->positions, position, *position < query->from);
    size_t count = query->positions.count - first;
    if (count == 0) {
        scan->from = scan->end;
        return;
    }
    if (count > POSITIONS_MAX) {
        count = POSITIONS_MAX;
        scan->end = MIN(scan->end, query->positions.items[first + count]);
    }
    vector_append(&scan->positions, query->positions.items + first, count);
}

struct scan *scan_start(struct replica *replica, const struct scan_query *query)
{
    struct storage_server *server = replica->server;
    struct scan *scan = NEW(struct scan);
    scan->job = (struct job){run_scan, scan_done};
    scan->replica = replica;
    scan->from = MAX(query->from, 1);
    scan->end = query->end;
    scan->by_topic = query->topic && *query->topic;
    scan->topic = scan->by_topic ? fingerprint(query->topic) : 0;
    scan->since = query->since;
    scan->entries_only = query->entries_only;
    scan->shows_plan = query->shows_plan;
    scan->budget = server->options.scan_bytes;
    if (query->positions.count > 0)
        copy_positions(scan, query);
    DL_APPEND2(server->scans, scan, prev_scan, next_scan);

    scan->uses_index = scan->from < MIN(replica->recent_from, scan->end);
    if (scan->uses_index)
        scan->end = MIN(scan->end, replica->recent_from);
    else
        choose_batches(scan, NULL);
    scan->ready = !needs_disk(scan);
    if (!scan->ready)
        server->host->submit(server->host, LANE_READS, &scan->job);
    return scan;
}

void scan_free(struct scan **scan)
{
    if (*scan && (*scan)->ready)
        destroy(*scan);
    else if (*scan)
        (*scan)->abandoned = true;
    *scan = NULL;
}

void scans_free(struct storage_server *server)
{
    struct scan *scan, *after;
    DL_FOREACH_SAFE2 (server->scans, scan, after, next_scan)
        destroy(scan);
}
