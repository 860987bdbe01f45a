/* Checkpoints bound what a restart replays, and are the only way that files are released.
 *
 *   1. Note the replicas' state, and choose the files in which everything is deleted or archived.
 *   2. When the journal is synced that far, complete the index, purge it, and flush it.
 *   3. Have the journal save the state, and recycle the files. */
#include "storage_server/server.h"

static struct slice encode_state(const struct storage_server *server)
{
    VECTOR(struct replica_mark) replicas = {0};
    VECTOR(struct segment_count) counts = {0};
    VECTOR(struct file_use) uses = {0};
    string_vector topics = {0};
    vector_each (item, &server->replicas) {
        const struct replica *replica = *item;
        vector_push(&replicas, (struct replica_mark){replica->mark, replica->shard,
                                                     (uint32_t)replica->segments.count});
        vector_each (segment, &replica->segments)
            vector_push(&counts, (struct segment_count){(*segment)->id, (*segment)->applied});
    }
    vector_each (use, &server->usage.uses) {
        vector_push(&uses, use->use);
        vector_push(&topics, use->topic);
    }

    byte_vector state = {0};
    message_encode(
        MESSAGE(MSG_STORAGE_CHECKPOINT,
                .storage_checkpoint = {SPAN_OF(&replicas), SPAN_OF(&counts), SPAN_OF(&uses),
                                       SPAN_OF(&topics), SPAN_OF(&server->mender.wounds),
                                       SPAN_OF(&server->mender.excused)}),
        &state);
    vector_free(&replicas);
    vector_free(&counts);
    vector_free(&uses);
    vector_free(&topics);
    return slice_take(&state);
}

static bool adopt(struct storage_server *server, const struct msg_storage_checkpoint *state)
{
    size_t next = 0;
    vector_each (saved, &state->replicas) {
        struct replica *replica = server_ensure_replica(server, saved->shard);
        if (saved->segments > state->counts.count - next)
            return false;
        if (saved->mark.offset > replica->mark.offset)
            replica->mark = saved->mark;
        for (size_t i = 0; i < saved->segments; i++, next++) {
            struct segment_count count = state->counts.items[next];
            segment_skip_to(replica, replica_ensure_segment(replica, count.segment), count.count);
        }
    }
    vector_each (wound, &state->wounds)
        mend_note_wound(server_ensure_replica(server, (uint32_t)wound->shard), wound->position);
    vector_append(&server->mender.excused, state->excused.items, state->excused.count);
    if (state->uses.count != state->topics.count)
        return false;
    for (size_t i = 0; i < state->uses.count; i++)
        usage_note(&server->usage, state->topics.items[i], state->uses.items[i]);
    return true;
}

bool checkpoint_adopt(struct storage_server *server, struct slice state, struct error *error)
{
    if (state.size == 0)
        return true;
    struct message message;
    bool ok = message_decode(state.data, state.size, &message) &&
              message.type == MSG_STORAGE_CHECKPOINT && adopt(server, &message.storage_checkpoint);
    message_release(&message);
    return ok || FAIL(error, ERROR_DAMAGED, "the storage checkpoint makes no sense");
}

/* Pending batches are in no checkpoint, so a restart must replay them. */
static uint64_t oldest_needed_location(const struct storage_server *server)
{
    uint64_t oldest = journal_end(server->journal);
    vector_each (replica, &server->replicas)
        vector_each (segment, &(*replica)->segments)
            vector_each (pending, &(*segment)->pending)
                oldest = MIN(oldest, pending->location);
    return oldest;
}

static void choose_files(struct storage_server *server)
{
    struct draft_checkpoint *draft = &server->draft;
    file_span files = journal_files(server->journal);
    struct file_use held;
    vector_each (file, &files)
        if (file->number < location_file(draft->replay_from) &&
            usage_release(&server->usage, &server->trims, server->hot.released, file->number,
                          &held))
            vector_push(&draft->released, held);
}

void checkpoint_pass_wound(struct storage_server *server, uint64_t location)
{

    server->wounded_file = MAX(server->wounded_file, location_file(location));
    if (location_file(location) < location_file(journal_end(server->journal)))
        return;
    storage_start_file(server);
}

static bool can_pass_wound(const struct storage_server *server)
{
    return server->wounded_file &&
           location_file(oldest_needed_location(server)) > server->wounded_file;
}

/* The file that is being written could never go, so it is left once nothing in it is needed. */
static void leave_spent_file(struct storage_server *server)
{
    uint32_t file = location_file(journal_end(server->journal));
    struct range held = usage_range(&server->usage, file);
    if (held.first < held.end && server->space.room < ROOM_NONE &&
        usage_is_spent(&server->usage, &server->trims, server->hot.released, file))
        storage_start_file(server);
}

void checkpoint_advance(struct storage_server *server)
{
    struct draft_checkpoint *draft = &server->draft;
    struct journal *journal = server->journal;
    if (draft->state.owner || journal_is_checkpointing(journal))
        return;
    bool is_due = journal_growth(journal) >= server->options.checkpoint_bytes ||
                  server->wants_checkpoint || can_pass_wound(server);
    if (!is_due && server->released_as_of == server->version)
        return;

    server->released_as_of = server->version;
    server->wants_checkpoint = false;
    leave_spent_file(server);
    draft->replay_from = oldest_needed_location(server);
    draft->end = journal_end(journal);
    if (location_file(draft->replay_from) > server->wounded_file)
        server->wounded_file = 0;
    choose_files(server);
    if (!is_due && draft->released.count == 0)
        return;
    draft->state = encode_state(server);
    uint64_t first = UINT64_MAX;
    vector_each (use, &draft->released)
        first = MIN(first, use->first);
    vector_each (replica, &server->replicas)
        if ((*replica)->mark.position > first)
            vector_push(&draft->shards, (*replica)->shard);
}

bool checkpoint_flush_index(struct storage_server *server, struct error *error)
{
    struct kv *index = server->host->index;

    vector_each (use, &server->draft.released)
        vector_each (shard, &server->draft.shards)
            if (!index_purge(index, *shard, use, error) || !index->commit(index, error))
                return false;
    index_set_mark(index, server->draft.end);
    return index->commit(index, error) && index->flush(index, error);
}

void checkpoint_on_index_flushed(struct storage_server *server)
{
    const struct draft_checkpoint *draft = &server->draft;
    u32_vector files = {0};
    vector_each (use, &draft->released)
        vector_push(&files, (uint32_t)use->file);
    journal_checkpoint(server->journal,
                       &(struct journal_checkpoint){draft->state, draft->replay_from, draft->end,
                                                    SPAN_OF(&files)});
    vector_free(&files);
    checkpoint_free_draft(server);
}

void checkpoint_free_draft(struct storage_server *server)
{
    slice_release(&server->draft.state);
    vector_free(&server->draft.released);
    vector_free(&server->draft.shards);
}
