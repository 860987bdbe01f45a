#include <inttypes.h>

#include "base/check.h"
#include "base/memory.h"
#include "ordering/internal.h"

/* With one cut on the disks and one on its way, a third would only wait behind them, while the
 * counts in it went stale. */
enum { CUTS_IN_FLIGHT_MAX = 2 };

#define CHORES_PERIOD (500 * MILLISECOND)
#define SEAL_AFTER SECOND

static void apply(void *owner, uint64_t slot, struct slice value)
{
    struct ordering *ordering = owner;
    if (value.size == 0)
        return;
    struct message command;
    struct error refusal;
    CHECK(message_decode(value.data, value.size, &command));
    bool applied = catalogue_apply(&ordering->catalogue, slot, &command, &refusal);
    if (paxos_is_leading(ordering->paxos)) {
        ordering->owes_announcement |= applied;
        callers_on_applied(ordering, slot, &command, applied ? NULL : &refusal);
    } else {
        ordering->catalogue.fresh.count = 0;
    }
    message_release(&command);
}

static void snapshot(void *owner, byte_vector *out)
{
    catalogue_snapshot(&((struct ordering *)owner)->catalogue, out);
}

static bool restore(void *owner, struct slice bytes)
{
    return catalogue_restore(&((struct ordering *)owner)->catalogue, bytes);
}

static void leadership_changed(void *owner)
{
    struct ordering *ordering = owner;
    struct host *host = ordering->host;
    ordering->catalogue.fresh.count = 0;
    if (!paxos_is_leading(ordering->paxos)) {
        host->note(host, "no longer leads the ordering layer");
        callers_dismiss(ordering);
        ordering->tree.disband(ordering->tree.owner);
        return;
    }
    host->note(host, "leads the ordering layer from position %" PRIu64,
               ordering->catalogue.tail + 1);
    /* Every writer gets a moment to find the new leader. */
    for (size_t node = 0; node < host->network.layout->nodes.count; node++)
        ordering->presence[node].absent_since = host->network.clock.now;
    vector_each (shard, &ordering->catalogue.shards)
        vector_each (segment, &shard->segments)
            segment->proposed = segment->facts.count;
}

struct ordering *ordering_open(struct host *host, const struct paxos_options *options,
                               struct ordering_tree tree, struct error *error)
{
    static const struct paxos_machine machine = {apply, snapshot, restore, leadership_changed};
    const struct layout *layout = host->network.layout;
    struct ordering *ordering = NEW(struct ordering);
    ordering->host = host;
    ordering->tree = tree;
    ordering->presence = allocate_zeroed(layout->nodes.count, sizeof *ordering->presence);
    catalogue_init(&ordering->catalogue, layout->shards.count);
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
    vector_free(&ordering->cut_shards);
    vector_free(&ordering->cut_counts);
    vector_free(&ordering->encoded);
    free(ordering->presence);
    free(ordering);
}

uint64_t ordering_propose(struct ordering *ordering, const struct message *command)
{
    byte_vector *encoded = &ordering->encoded;
    encoded->count = 0;
    message_encode(command, encoded);
    return paxos_propose(ordering->paxos, slice_borrow(encoded->items, encoded->count));
}

static void add_news(struct ordering *ordering, struct shard_report shard,
                     const struct segment_count *count)
{
    struct catalogue_segment *segment =
        catalogue_find_segment(&ordering->catalogue, shard.shard, count->segment);
    if (!segment || segment->facts.sealed || count->count <= segment->proposed)
        return;
    segment->proposed = count->count;
    if (ordering->cut_shards.count == 0 || vector_last(&ordering->cut_shards).shard != shard.shard)
        vector_push(&ordering->cut_shards,
                    (struct shard_report){.synced = shard.synced, .shard = shard.shard});
    vector_last(&ordering->cut_shards).segments++;
    vector_push(&ordering->cut_counts, *count);
}

static void propose_cut(struct ordering *ordering)
{
    struct msg_report report;
    if (paxos_in_flight(ordering->paxos) >= CUTS_IN_FLIGHT_MAX ||
        !ordering->tree.collect(ordering->tree.owner, &report))
        return;
    ordering->cut_shards.count = ordering->cut_counts.count = 0;
    size_t next = 0;
    vector_each (shard, &report.shards)
        for (size_t i = 0; i < shard->segments; i++)
            add_news(ordering, *shard, &report.counts.items[next++]);
    if (ordering->cut_counts.count > 0)
        ordering_propose(ordering, MESSAGE(MSG_CUT, .cut = {paxos_wall_time(ordering->paxos),
                                                            SPAN_OF(&ordering->cut_shards),
                                                            SPAN_OF(&ordering->cut_counts)}));
}

static void announce(struct ordering *ordering)
{
    struct catalogue *catalogue = &ordering->catalogue;
    ordering->announcement.heads.count = 0;
    for (uint32_t shard = 0; shard < catalogue->shards.count; shard++)
        excerpt_add_head(&ordering->announcement, catalogue, shard);
    struct msg_ordered ordered = excerpt_message(&ordering->announcement, catalogue);
    ordered.runs.items = catalogue->fresh.items;
    ordered.runs.count = catalogue->fresh.count;
    ordering->tree.distribute(ordering->tree.owner, &ordered);
    catalogue->fresh.count = 0;
    ordering->owes_announcement = false;
}

/* Until its segment is sealed, a lost writer's producers cannot learn what became of their
 * appends. A mistake here is safe: the writer opens another. */
static void seal_for_absent_writers(struct ordering *ordering)
{
    struct host *host = ordering->host;
    vector_each (shard, &ordering->catalogue.shards) {
        vector_each (segment, &shard->segments) {
            const struct segment_facts *facts = &segment->facts;
            const struct writer_presence *writer = &ordering->presence[facts->writer];
            if (facts->sealed || writer->connections > 0 ||
                host->network.clock.now - writer->absent_since < SEAL_AFTER)
                continue;
            host->note(host, "node %u is absent: sealing its segment in shard %" PRIu32,
                       facts->writer, facts->shard);
            ordering_propose(ordering, MESSAGE(MSG_SEAL, .seal = {facts->shard, facts->id}));
        }
    }
}

void ordering_advance(struct ordering *ordering)
{
    paxos_advance(ordering->paxos);
    if (paxos_is_leading(ordering->paxos)) {
        if (clock_every(&ordering->host->network.clock, &ordering->next_chores, CHORES_PERIOD)) {
            seal_for_absent_writers(ordering);
            /* A server that missed the last cut of a burst has no other way to notice. */
            ordering->owes_announcement = true;
        }
        if (ordering->owes_announcement)
            announce(ordering);
        callers_answer_reads(ordering);
        propose_cut(ordering);
    }
    paxos_flush(ordering->paxos);
}

bool ordering_leads_or_redirects(struct ordering *ordering, struct connection *connection)
{
    if (paxos_is_leading(ordering->paxos))
        return true;
    connection_close_with(connection,
                          MESSAGE(MSG_REDIRECT, .redirect = {ordering_leader(ordering)}));
    return false;
}

void ordering_accept(struct ordering *ordering, struct connection *connection, enum service service)
{
    if (service == SERVICE_PAXOS)
        paxos_accept_connection(ordering->paxos, connection);
    else if (ordering_leads_or_redirects(ordering, connection))
        callers_accept(ordering, connection);
}

uint32_t ordering_leader(const struct ordering *ordering)
{
    return paxos_leader(ordering->paxos);
}

void ordering_announce(struct ordering *ordering)
{
    ordering->owes_announcement = true;
}
