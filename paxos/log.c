/* The slots in memory, their journal, and compaction. */
#include "base/check.h"
#include "paxos/voter.h"

#define JOURNAL_NAME "paxos"
#define WRITE_BYTES (256 * KIB)

/* A large state is saved less often, so that saving it stays a small part of the work. The
 * files must still fit in the disk's reserve. */
enum { JOURNAL_IN_SNAPSHOTS = 64, FILES_MAX = 8 };

enum entry_type { ENTRY_PROMISE = 1, ENTRY_VOTE, ENTRY_SNAPSHOT, ENTRY_CHOSEN };

/* The head of every entry. A checkpoint's state is one of these and a snapshot. */
struct entry_head {
    uint64_t ballot, slot;
};

bool paxos_create(struct disk *disk, struct slice genesis, struct error *error)
{
    byte_vector state = {0};
    if (genesis.size > 0)
        append_bytes(&state, &(struct entry_head){.slot = 1}, sizeof(struct entry_head));
    vector_append(&state, genesis.data, genesis.size);
    bool ok = journal_create(disk, JOURNAL_NAME, slice_borrow(state.items, state.count), error);
    vector_free(&state);
    return ok;
}

uint64_t log_last(const struct paxos *paxos)
{
    return paxos->compacted + paxos->slots.count;
}

struct slot *log_slot(const struct paxos *paxos, uint64_t slot)
{
    CHECK(slot > paxos->compacted && slot <= log_last(paxos));
    return &paxos->slots.items[slot - paxos->compacted - 1];
}

void slots_free(slot_vector *slots)
{
    vector_each (slot, slots)
        slice_release(&slot->value);
    vector_free(slots);
}

static uint64_t write_entry(struct paxos *paxos, enum entry_type type, struct entry_head head,
                            struct slice body)
{
    return journal_append(paxos->journal, JOURNAL_URGENT, type, slice_borrow(&head, sizeof head),
                          body);
}

static void remember(struct paxos *paxos, struct entry_head head, struct slice value,
                     uint64_t location)
{
    CHECK(head.slot > paxos->chosen);
    struct slot vote = {head.ballot, slice_keep(value), location};
    if (head.slot == log_last(paxos) + 1)
        vector_push(&paxos->slots, (struct slot){0});
    slice_release(&log_slot(paxos, head.slot)->value);
    *log_slot(paxos, head.slot) = vote;
}

void log_promise(struct paxos *paxos)
{
    paxos->promise_location = write_entry(
        paxos, ENTRY_PROMISE, (struct entry_head){.ballot = paxos->promised}, (struct slice){0});
}

void log_vote(struct paxos *paxos, uint64_t slot, struct slice value)
{
    struct entry_head head = {paxos->promised, slot};
    remember(paxos, head, value, write_entry(paxos, ENTRY_VOTE, head, value));
}

static void forget_through(struct paxos *paxos, uint64_t slot)
{
    for (; paxos->compacted < slot && paxos->slots.count > 0; paxos->compacted++) {
        slice_release(&paxos->slots.items[0].value);
        vector_shift(&paxos->slots);
    }
    paxos->compacted = MAX(paxos->compacted, slot);
}

/* Votes for later slots stay: they may be part of a majority. */
static bool restore(struct paxos *paxos, uint64_t slot, struct slice snapshot)
{
    if (slot <= paxos->chosen)
        return true;
    if (!paxos->machine->restore(paxos->owner, snapshot))
        return false;
    forget_through(paxos, slot);
    paxos->chosen = slot;
    paxos->received = MAX(paxos->received, slot);
    paxos->synced = MAX(paxos->synced, slot);
    voters_update(paxos);
    return true;
}

bool log_install(struct paxos *paxos, uint64_t slot, struct slice snapshot)
{
    if (!restore(paxos, slot, snapshot))
        return false;
    write_entry(paxos, ENTRY_SNAPSHOT, (struct entry_head){paxos->promised, slot}, snapshot);
    return true;
}

void log_apply_through(struct paxos *paxos, uint64_t slot)
{
    while (paxos->chosen < slot) {
        paxos->chosen++;
        struct slice value = log_slot(paxos, paxos->chosen)->value;
        paxos->machine->apply(paxos->owner, paxos->chosen, value);
        if (!paxos->machine->is_barrier(value))
            continue;
        /* A restart must not go back to voters that may be long gone. */
        if (!paxos->is_recovering)
            write_entry(paxos, ENTRY_CHOSEN, (struct entry_head){.slot = paxos->chosen},
                        (struct slice){0});
        voters_update(paxos);
    }
}

void log_compact_if_due(struct paxos *paxos)
{
    struct journal *journal = paxos->journal;
    if (paxos->chosen == paxos->snapshot_slot || journal_is_checkpointing(journal) ||
        journal_growth(journal) <
            MAX(paxos->options.compact_bytes, MIN(JOURNAL_IN_SNAPSHOTS * paxos->snapshot_bytes,
                                                  FILES_MAX * paxos->options.compact_bytes)))
        return;

    /* The votes that the snapshot does not cover are written again, behind it. */
    uint64_t replay_from = journal_end(journal);
    for (uint64_t number = paxos->chosen + 1; number <= log_last(paxos); number++) {
        const struct slot *slot = log_slot(paxos, number);
        write_entry(paxos, ENTRY_VOTE, (struct entry_head){slot->ballot, number}, slot->value);
    }
    byte_vector state = {0};
    struct entry_head head = {paxos->promised, paxos->chosen};
    append_bytes(&state, &head, sizeof head);
    paxos->machine->snapshot(paxos->owner, &state);

    paxos->snapshot_bytes = state.count;
    u32_vector release = {0};
    file_span files = journal_files(journal);
    vector_each (file, &files)
        if (file->number < location_file(replay_from))
            vector_push(&release, file->number);
    journal_checkpoint(journal, &(struct journal_checkpoint){slice_borrow(state.items, state.count),
                                                             replay_from, journal_end(journal),
                                                             SPAN_OF(&release)});
    vector_free(&release);
    vector_free(&state);

    /* Slots since the snapshot before stay in memory, for voters that are only a little behind. */
    forget_through(paxos, paxos->snapshot_slot);
    paxos->snapshot_slot = paxos->chosen;
}

static bool replay(void *context, const struct journal_entry *entry, struct error *error)
{
    struct paxos *paxos = context;
    struct entry_head head = {0};
    bool ok = entry->head.size == sizeof head;
    if (ok)
        memcpy(&head, entry->head.data, sizeof head);
    paxos->promised = MAX(paxos->promised, head.ballot);

    if (entry->type == ENTRY_SNAPSHOT)
        ok = ok && restore(paxos, head.slot, entry->body);
    else if (entry->type == ENTRY_VOTE)
        ok = ok && head.slot <= log_last(paxos) + 1;
    else if (entry->type == ENTRY_CHOSEN)
        ok = ok && head.slot <= log_last(paxos);
    else
        ok = ok && entry->type == ENTRY_PROMISE;
    if (!ok)
        return FAIL(error, ERROR_DAMAGED, "the Paxos journal holds an entry that makes no sense");
    if (entry->type == ENTRY_VOTE && head.slot > paxos->chosen)
        remember(paxos, head, entry->body, entry->location);
    if (entry->type == ENTRY_CHOSEN)
        log_apply_through(paxos, head.slot);
    return true;
}

static bool load_checkpoint(struct paxos *paxos, struct slice state, struct error *error)
{
    if (state.size == 0)
        return true;
    size_t head_size = MIN(state.size, sizeof(struct entry_head));
    struct journal_entry snapshot = {.type = ENTRY_SNAPSHOT,
                                     .head = slice_part(state, 0, head_size),
                                     .body = slice_part(state, head_size, state.size - head_size)};
    return replay(paxos, &snapshot, error);
}

bool log_recover(struct paxos *paxos, struct error *error)
{
    struct journal_options options = {.name = JOURNAL_NAME,
                                      .salt = paxos->options.store_id,
                                      .lane = LANE_PAXOS,
                                      .file_bytes = paxos->options.compact_bytes,
                                      .write_bytes = MIN(WRITE_BYTES, paxos->options.compact_bytes),
                                      .spares_max = FILES_MAX + 1,
                                      .has_witness = true,
                                      .mirrors_bodies = true};
    struct slice state;
    paxos->journal = journal_open(paxos->host, &options, &state, error);
    if (!paxos->journal)
        return false;
    paxos->is_recovering = true;
    bool ok = load_checkpoint(paxos, state, error);
    slice_release(&state);
    paxos->snapshot_slot = paxos->chosen;
    ok = ok && journal_replay(paxos->journal, false, replay, paxos, error);
    paxos->received = paxos->synced = paxos->chosen;
    paxos->is_recovering = false;
    return ok;
}
