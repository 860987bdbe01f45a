/* Applied batches between the journal and the index.
 *
 * An entry goes into the index only once its run is synced, so the index never points at what a
 * power cut can take back. Until then, and while followers may want it, it is served from here. */
#include "base/checksum.h"
#include "base/sort.h"
#include "storage_server/server.h"
#include "wire/names.h"

#define INDEX_DELAY (50 * MILLISECOND)
#define KEEP_IDLE_CACHE_FOR SECOND

enum { INDEX_EAGERLY_FROM = 4096 };

static void note_use(struct usage *usage, const struct recent *recent, const char *topic,
                     uint64_t first, uint64_t end)
{
    uint32_t batch_file = location_file(recent->entry.location);
    uint32_t run_file = location_file(recent->run_location);
    usage_note(usage, topic, (struct file_use){first, end, batch_file});
    if (run_file != batch_file)
        usage_note(usage, topic, (struct file_use){first, end, run_file});
}

/* A section counts for its topic, and for any family that it belongs to. */
static void note_topics(struct storage_server *server, struct recent *recent)
{
    uint64_t position = recent->entry.run.position;
    struct section section;
    for (struct slice rest = batch_sections(recent->batch); section_split(&rest, &section);
         position += section.records) {
        recent->topics[recent->entry.topic_count++] = fingerprint(section.topic);
        const char *family = family_of(section.topic, section.has_tags);
        if (family)
            recent->topics[recent->entry.topic_count++] = fingerprint(family);
        server->has_tags |= family && !topic_is_reserved(section.topic);
        note_use(&server->usage, recent, section.topic, position, position + section.records);
    }
    recent->entry.topic_count = (uint32_t)sort_distinct(recent->topics, recent->entry.topic_count);
}

void recent_add(struct replica *replica, const struct run *run, const struct pending *pending,
                uint64_t run_location)
{
    struct storage_server *server = replica->server;
    struct batch_header header = batch_header(pending->batch);
    struct recent *recent =
        reallocate(NULL, sizeof *recent + 2 * header.sections * sizeof *recent->topics);
    *recent = (struct recent){
        .batch = pending->batch,
        .run_location = run_location,
        .entry = {*run, header.producer, header.sequence, pending->location, header.size}};
    if (is_placeholder(recent->batch)) {
        slice_release(&recent->batch);
        note_use(&server->usage, recent, "", run->position, run_end(run));
        mend_note_wound(replica, run->position);
    } else {
        note_topics(server, recent);
    }
    recent =
        reallocate(recent, sizeof *recent + recent->entry.topic_count * sizeof *recent->topics);
    if (replica->recent.count == 0)
        vector_push(&server->warm, replica);
    vector_push(&replica->recent, recent);

    uint64_t now = server->network->clock.now;
    server->cached_bytes += weight_of(recent->batch);
    server->unindexed += index_key_count(&recent->entry);
    server->index_at = MIN(server->index_at, now + INDEX_DELAY);
    server->applied_at = now;
}

static uint64_t run_location_of(const struct entry *entry)
{
    return CONTAINER_OF(entry, const struct recent, entry)->run_location;
}

/* A replay begins at a run in the journal, so a group keeps within one. */
static void add_entries(struct kv *index, const struct index_job *indexer)
{
    VECTOR(struct index_group) groups = {0};
    vector_each (entry, &indexer->entries) {
        if (groups.count > 0 && vector_last(&groups).count < INDEX_GROUP_MAX &&
            run_location_of(entry[-1]) == run_location_of(*entry) &&
            index_can_group(entry[-1], *entry))
            vector_last(&groups).count++;
        else
            vector_push(&groups, (struct index_group){entry, 1});
    }
    index_add(index, groups.items, groups.count);
    vector_free(&groups);
}

static bool run_index_job(struct job *job, struct host *host, struct error *error)
{
    struct storage_server *server = CONTAINER_OF(job, struct storage_server, indexer.job);
    add_entries(host->index, &server->indexer);
    if (!host->index->commit(host->index, error))
        return false;
    if (!server->indexer.completes_checkpoint)
        return true;
    server->indexer.lacked_room =
        !reserve_make_room(host->disk, server->options.reserve_bytes, error);
    return server->indexer.lacked_room ? error->code == ERROR_FULL
                                       : checkpoint_flush_index(server, error);
}

static void index_job_done(struct job *job)
{
    struct storage_server *server = CONTAINER_OF(job, struct storage_server, indexer.job);
    vector_each (entry, &server->indexer.entries) {
        server_replica(server, (*entry)->run.shard)->indexed++;
        server->unindexed -= index_key_count(*entry);
    }
    server->indexer.entries.count = 0;
    server->indexer.busy = false;
    if (server->indexer.completes_checkpoint && server->indexer.lacked_room)
        server->space.room = ROOM_GONE;
    else if (server->indexer.completes_checkpoint)
        checkpoint_on_index_flushed(server);
}

static void gather_synced_entries(struct storage_server *server)
{
    uint64_t durable = journal_synced(server->journal);
    server->index_at = NEVER;
    vector_each (item, &server->warm) {
        const struct replica *replica = *item;
        for (size_t i = replica->indexed; i < replica->recent.count; i++) {
            if (replica->recent.items[i]->run_location > durable) {
                server->index_at = server->network->clock.now + INDEX_DELAY;
                break;
            }
            vector_push(&server->indexer.entries, &replica->recent.items[i]->entry);
        }
    }
}

static void start_index_job_if_due(struct storage_server *server)
{
    struct index_job *indexer = &server->indexer;
    uint64_t durable = journal_synced(server->journal);
    bool checkpoint_waits =
        server->draft.state.owner && server->draft.end <= durable && server->space.room < ROOM_GONE;
    if (indexer->busy || !(checkpoint_waits || server->unindexed >= INDEX_EAGERLY_FROM ||
                           clock_due(&server->network->clock, server->index_at)))
        return;
    gather_synced_entries(server);
    clock_wake_at(&server->network->clock, server->index_at);
    if (indexer->entries.count == 0 && !checkpoint_waits)
        return;
    indexer->job = (struct job){run_index_job, index_job_done};
    indexer->completes_checkpoint = checkpoint_waits;
    indexer->busy = true;
    server->host->submit(server->host, LANE_UPKEEP, &indexer->job);
}

/* Drops the oldest batch's bytes, if they can be read back from disk. */
static bool uncache_one(struct replica *replica)
{
    struct storage_server *server = replica->server;
    if (replica->uncached == replica->recent.count)
        return false;
    struct recent *recent = replica->recent.items[replica->uncached];
    if (recent->entry.location > journal_synced(server->journal))
        return false;
    server->cached_bytes -= weight_of(recent->batch);
    slice_release(&recent->batch);
    replica->uncached++;
    return true;
}

static void evict(struct storage_server *server, size_t cache_bytes)
{
    for (bool progress = true; progress && server->cached_bytes > cache_bytes;) {
        progress = false;
        vector_each (replica, &server->warm)
            progress |= uncache_one(*replica);
    }
    size_t kept = 0;
    vector_each (item, &server->warm) {
        struct replica *replica = *item;
        for (; replica->indexed > 0 && replica->uncached > 0;
             replica->indexed--, replica->uncached--) {
            replica->recent_from = run_end(&replica->recent.items[0]->entry.run);
            free(replica->recent.items[0]);
            vector_shift(&replica->recent);
        }
        if (replica->recent.count > 0)
            server->warm.items[kept++] = replica;
    }
    server->warm.count = kept;
}

void recent_advance(struct storage_server *server)
{
    start_index_job_if_due(server);
    bool is_followed =
        server->cursors && server->cached_bytes > 0 &&
        !clock_due(&server->network->clock, server->applied_at + KEEP_IDLE_CACHE_FOR);
    evict(server, is_followed ? server->options.cache_bytes : 0);
}

bool recent_index_now(struct storage_server *server, struct error *error)
{
    gather_synced_entries(server);
    if (!run_index_job(&server->indexer.job, server->host, error))
        return false;
    index_job_done(&server->indexer.job);
    evict(server, 0);
    return true;
}

void recent_free(struct replica *replica)
{
    vector_each (recent, &replica->recent) {
        slice_release(&(*recent)->batch);
        free(*recent);
    }
    vector_free(&replica->recent);
}
