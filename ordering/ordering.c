#include <inttypes.h>

#include "base/check.h"
#include "base/memory.h"
#include "ordering/cuts.h"
#include "ordering/internal.h"
#include "ordering/snapshot.h"

#define CHORES_PERIOD (500 * MILLISECOND)

enum { LARGE_CUT_RUNS = 256, GROWTHS_IN_A_COUNT = 8 };

static void announce(struct ordering *ordering, const run_vector *runs)
{
    struct catalogue *catalogue = &ordering->catalogue;
    ordering->announcement.heads.count = 0;
    for (uint32_t shard = 0; shard < catalogue->shards.count; shard++)
        if (layout_shard(&catalogue->layout, shard)->state == SHARD_OPEN)
            excerpt_add_head(&ordering->announcement, catalogue, shard);
    struct msg_ordered ordered = excerpt_message(&ordering->announcement, catalogue);
    ordered.slot = ordering->applied;
    ordered.runs.items = runs->items;
    ordered.runs.count = runs->count;
    ordering->tree.distribute(ordering->tree.owner, &ordered);
    ordering->owes_announcement = false;
    if (runs->count >= LARGE_CUT_RUNS)
        ordering->cut_at = ordering->host->network.clock.now + 1;
}

static void apply(void *owner, uint64_t slot, struct slice value)
{
    struct ordering *ordering = owner;
    ordering->applied = slot;
    if (value.size == 0)
        return;
    struct message command;
    struct msg_answer answer;
    struct error refusal;
    CHECK(message_decode(value.data, value.size, &command));
    bool applied = catalogue_apply(&ordering->catalogue, slot, &command, &answer, &refusal);
    network_learn_layout(&ordering->host->network, &ordering->catalogue.layout);
    if (ordering->paxos && paxos_is_leading(ordering->paxos)) {
        ordering->owes_announcement |= applied;
        if (applied && command.type == MSG_CUT)
            announce(ordering, &vector_last(&ordering->catalogue.cuts));
        callers_on_applied(ordering, slot, &command, &answer, applied ? NULL : &refusal);
    }
    message_release(&command);
}

static void snapshot(void *owner, byte_vector *out)
{
    catalogue_snapshot(&((struct ordering *)owner)->catalogue, out);
}

static bool restore(void *owner, struct slice bytes)
{
    struct ordering *ordering = owner;
    if (!catalogue_restore(&ordering->catalogue, bytes))
        return false;
    network_learn_layout(&ordering->host->network, &ordering->catalogue.layout);
    return true;
}

static size_t voters(void *owner, uint32_t nodes[VOTERS_MAX + 1])
{
    return layout_voters(&((struct ordering *)owner)->catalogue.layout, nodes);
}

static bool is_barrier(struct slice value)
{
    struct message command;
    if (message_peek_type(value.data, value.size) != MSG_CHANGE)
        return false;
    CHECK(message_decode(value.data, value.size, &command));
    bool changes_voters = command.change.kind == CHANGE_SET_VOTE;
    message_release(&command);
    return changes_voters;
}

static void leadership_changed(void *owner)
{
    struct ordering *ordering = owner;
    struct host *host = ordering->host;

    if (!paxos_is_leading(ordering->paxos)) {
        host->note(host, "no longer leads the ordering layer");
        callers_dismiss(ordering);
        ordering->tree.disband(ordering->tree.owner);
        return;
    }
    host->note(host, "leads the ordering layer from position %" PRIu64,
               ordering->catalogue.tail + 1);
    ordering->elected_at = host->network.clock.now;
    ordering->last_cut = 0;
}

bool ordering_create(struct disk *disk, const struct layout *genesis, struct error *error)
{
    byte_vector state = {0};
    struct catalogue catalogue;
    if (genesis) {
        catalogue_init(&catalogue, genesis);
        catalogue_snapshot(&catalogue, &state);
        catalogue_free(&catalogue);
    }
    bool ok = paxos_create(disk, slice_borrow(state.items, state.count), error);
    vector_free(&state);
    return ok;
}

struct ordering *ordering_open(struct host *host, const struct paxos_options *options,
                               struct ordering_tree tree, struct error *error)
{
    static const struct paxos_machine machine = {apply,  snapshot,   restore,
                                                 voters, is_barrier, leadership_changed};
    struct ordering *ordering = NEW(struct ordering);
    ordering->host = host;
    ordering->tree = tree;

    ordering->paxos = paxos_open(host, options, &machine, ordering, error);
    if (ordering->paxos)
        return ordering;
    ordering_destroy(ordering);
    return NULL;
}

void ordering_destroy(struct ordering *ordering)
{
    if (ordering->paxos)
        paxos_destroy(ordering->paxos);
    catalogue_free(&ordering->catalogue);
    excerpt_free(&ordering->announcement);
    vector_free(&ordering->waiting);

    vector_free(&ordering->encoded);

    free(ordering);
}

uint64_t ordering_propose(struct ordering *ordering, const struct message *command)
{
    byte_vector *encoded = &ordering->encoded;
    encoded->count = 0;
    message_encode(command, encoded);
    return paxos_propose(ordering->paxos, slice_borrow(encoded->items, encoded->count));
}

/* One cut is in flight at a time: a second would only wait behind it, while its counts went stale.
 * After a large one, its runs go out and the latest reports come in first. */
static bool is_time_for_cut(struct ordering *ordering)
{
    return ordering_can_propose(ordering) && ordering->applied >= ordering->last_cut &&
           clock_due(&ordering->host->network.clock, ordering->cut_at);
}

static void propose_cut(struct ordering *ordering)
{
    struct msg_report report;
    if (!is_time_for_cut(ordering) || !ordering->tree.collect(ordering->tree.owner, &report))
        return;
    struct msg_cut cut = cut_as_growth(&ordering->catalogue, &report);
    if (cut.steps.count == 0)
        return;
    /* Growth is given for idle segments too, and a shard may have thousands. */
    if (paxos_in_flight(ordering->paxos) > 0 ||
        cut.growths.count > GROWTHS_IN_A_COUNT * report.counts.count)
        cut =
            (struct msg_cut){.shards = SPAN_OF(&report.shards), .counts = SPAN_OF(&report.counts)};
    cut.time = paxos_wall_time(ordering->paxos);
    ordering->last_cut = ordering_propose(ordering, MESSAGE(MSG_CUT, .cut = cut));
}

void ordering_advance(struct ordering *ordering)
{
    paxos_advance(ordering->paxos);
    lobby_advance(ordering);
    if (!paxos_is_leading(ordering->paxos))
        return;
    /* A server that missed the last cut of a burst has no other way to notice. */
    if (clock_every(&ordering->host->network.clock, &ordering->next_chores, CHORES_PERIOD) ||
        ordering->owes_announcement)
        announce(ordering, &(run_vector){0});
    callers_answer_reads(ordering);
    if (ordering->announced_version != ordering->catalogue.version)
        callers_announce_version(ordering);
    ordering->announced_version = ordering->catalogue.version;
}

void ordering_flush(struct ordering *ordering)
{
    propose_cut(ordering);
    paxos_flush(ordering->paxos);
}

bool ordering_can_propose(const struct ordering *ordering)
{
    return paxos_is_leading(ordering->paxos) && paxos_can_propose(ordering->paxos);
}

uint64_t ordering_applied(const struct ordering *ordering)
{
    return ordering->applied;
}

const struct paxos *ordering_paxos(const struct ordering *ordering)
{
    return ordering->paxos;
}

const struct catalogue *ordering_catalogue(const struct ordering *ordering)
{
    return &ordering->catalogue;
}

void ordering_accept(struct ordering *ordering, struct connection *connection, enum service service)
{
    if (service == SERVICE_PAXOS)
        paxos_accept_connection(ordering->paxos, connection);
    else
        callers_accept(ordering, connection);
}

void ordering_announce(struct ordering *ordering)
{
    ordering->owes_announcement = true;
}
