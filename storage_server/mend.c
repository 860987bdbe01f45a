/* Mends damaged batches, one at a time: read it to be sure, ask each peer in turn, write the good
 * bytes in its place, and read it again. Until then it is an error to whoever asks, never a gap. */
#include <inttypes.h>

#include "storage_server/scan.h"

#define ANSWER_TIMEOUT (250 * MILLISECOND)
/* After a wound that no peer could help with. */
#define REST SECOND
#define REST_AFTER_FAILURE (10 * SECOND)
/* More are found again by the scrubber. */
enum { WOUNDS_MAX = 65536 };

bool mend_note_wound(struct replica *replica, uint64_t position)
{
    struct mender *mender = &replica->server->mender;
    vector_each (wound, &mender->wounds)
        if (wound->position == position)
            return false;
    if (mender->wounds.count >= WOUNDS_MAX)
        return false;
    vector_push(&mender->wounds, (struct shard_position){position, replica->shard});
    replica->wounds++;
    return true;
}

bool mend_is_excused(const struct storage_server *server, uint64_t position)
{
    vector_each (batch, &server->mender.excused)
        if (batch->position == position)
            return true;
    return false;
}

/* A batch has fewer records than bytes. */
void mend_forget_below(struct storage_server *server, uint64_t position)
{
    struct mender *mender = &server->mender;
    size_t kept = 0;
    vector_each (batch, &mender->excused)
        if (batch->position + BATCH_BYTES_MAX > position)
            mender->excused.items[kept++] = *batch;
    mender->excused.count = kept;
}

static struct replica *patient_of(const struct storage_server *server)
{
    return server_replica(server, server->mender.wounds.items[0].shard);
}

static void discharge(struct storage_server *server)
{
    patient_of(server)->wounds--;
    vector_shift(&server->mender.wounds);
    server->mender.step = MEND_CHECKING;
    server->mender.has_written = false;
    server->mender.act_at = 0;
    network_advance_again(server->network);
}

static void put_off(struct mender *mender, uint64_t until)
{
    struct shard_position wound = mender->wounds.items[0];
    vector_shift(&mender->wounds);
    vector_push(&mender->wounds, wound);
    mender->step = MEND_CHECKING;
    mender->has_written = false;
    mender->act_at = until;
}

static bool run_write(struct job *job, struct host *host, struct error *error)
{
    const struct mender *mender = CONTAINER_OF(job, struct mender, job);
    return journal_mend(host->disk, STORAGE_JOURNAL, mender->entry.location, mender->good, error);
}

static void write_done(struct job *job)
{
    struct storage_server *server = CONTAINER_OF(job, struct storage_server, mender.job);
    struct mender *mender = &server->mender;
    mender->has_written = true;
    slice_release(&mender->good);
    mender->step = MEND_CHECKING;
    mender->act_at = 0;
}

void on_mend_offer(struct replica *replica, const struct msg_fetched *offer, struct slice batch)
{
    struct storage_server *server = replica->server;
    struct mender *mender = &server->mender;
    if (mender->step != MEND_ASKING || offer->from != mender->entry.run.position)
        return;
    /* If the peer has let it go, it is trimmed. We must know of that trim to tell readers of it. */
    if (offer->runs.count == 0 && server->version >= offer->version) {
        vector_push(&mender->excused, mender->wounds.items[0]);
        server->wants_checkpoint = true;
        discharge(server);
    } else if (is_batch_of(batch, &mender->entry) && batch.size == mender->entry.size) {
        mender->step = MEND_WRITING;
        mender->good = slice_keep(batch);
        mender->job = (struct job){run_write, write_done};
        server->host->submit(server->host, LANE_STORAGE, &mender->job);
    } else {
        mender->act_at = 0;
    }
}

static void check(struct storage_server *server)
{
    struct mender *mender = &server->mender;
    uint64_t position = mender->wounds.items[0].position;
    if (!mender->scan)
        mender->scan = scan_start(patient_of(server),
                                  &(struct scan_query){.from = position, .end = position + 1});
    if (!mender->scan->ready)
        return;
    bool is_damaged = mender->scan->error.code != ERROR_NONE;
    if (mender->has_written)
        server->host->note(server->host, "%s the records at positions %" PRIu64 " to %" PRIu64 "%s",
                           is_damaged ? "cannot mend" : "mended", position,
                           run_end(&mender->entry.run) - 1,
                           is_damaged ? ": replace this node" : " from a peer");
    if (!is_damaged) {
        discharge(server);
    } else if (mender->has_written) {
        put_off(mender, server->network->clock.now + REST_AFTER_FAILURE);
    } else {
        mender->entry = mender->scan->damaged;
        mender->step = MEND_ASKING;
        mender->column = 0;
    }
    scan_free(&mender->scan);
}

static void ask_next_peer(struct storage_server *server)
{
    struct mender *mender = &server->mender;
    const struct replica *replica = patient_of(server);
    uint64_t now = server->network->clock.now;
    while (replica->column >= 0 && mender->column < server->network->layout->copies) {
        struct link *link = live_column_link(replica, mender->column++);
        if (link) {
            link_send(link, MESSAGE(MSG_FETCH,
                                    .fetch = {replica->shard, mender->entry.run.position, true}));
            mender->act_at = now + ANSWER_TIMEOUT;
            return;
        }
    }
    put_off(mender, now + REST);
}

void mend_advance(struct storage_server *server)
{
    struct mender *mender = &server->mender;
    struct clock *clock = &server->network->clock;
    if (mender->wounds.count == 0 || !server->has_catalogue)
        return;
    if (mender->step == MEND_CHECKING && clock_due(clock, mender->act_at))
        check(server);
    if (mender->step == MEND_ASKING && clock_due(clock, mender->act_at))
        ask_next_peer(server);
    if (mender->act_at > clock->now)
        clock_wake_at(clock, mender->act_at);
}
