/* An owner takes its partition's claim, reads the log up to the tail that the claim returns, and
 * from then on is the only one to change it. It keeps deciding while earlier decisions are on their
 * way into the log, and answers each when that is ordered. */
#include "consumers/partition/server.h"

/* A batch costs the log much the same whatever its size, so a small one waits for these to land. */
enum { EAGER_FLIGHTS = 2, FLIGHTS_MAX = 8, COMMANDS_MAX = 512 };

#define IDLE_AFTER SECOND
#define HANDOVER_PATIENCE (5 * SECOND)

static void take_claim(struct partition *partition)
{
    struct tenure *tenure = &partition->tenure;
    tenure->state = TENURE_TAKING;
    tenure->take =
        (struct question){*MESSAGE(MSG_PARTITION, .partition = {.action = PARTITION_TAKE,
                                                                .id = partition->facts.id,
                                                                .version = partition->facts.version,
                                                                .owner = partition->facts.owner}),
                          NEVER};
    control_ask(&partition->server->control, &tenure->take);
}

static void on_taken(struct partition *partition)
{
    struct partition_server *server = partition->server;
    struct tenure *tenure = &partition->tenure;
    /* Our map is behind, and the new one will end this partition. */
    if (tenure->take.error.code) {
        partition_start_over(partition);
        return;
    }
    tenure->state = TENURE_CATCHING_UP;
    tenure->claim = partition_claim(partition->facts.id);
    tenure->decision.overlay = overlay_create(random_next(&server->network->random));
    producer_init(&tenure->producer, server->network, NEVER, 0);
    tenure->producer.claim = tenure->claim.text;
    tenure->producer.claim_epoch = tenure->take.answer.epoch;
    server->rounds_wanted = server_next_round(server);
}

static void serve_if_level(struct partition *partition)
{
    struct applier *applier = &partition->applier;
    if (partition->position <= partition->tenure.take.answer.tail || applier->errand.is_out)
        return;
    feed_stop(partition);
    partition->tenure.state = TENURE_SERVING;
}

static void land(struct partition *partition, struct flight *flight, uint64_t position)
{
    struct placed_section placed = {{position}};
    for (struct slice rest = batch_sections(flight->batch); section_split(&rest, &placed.section);
         placed.place.position += placed.section.records)
        applier_add(partition, placed);
    partition->applier.next.position = placed.place.position;
    partition->applier.next.flight = flight->number;
    vector_each (call, &flight->calls)
        call_conclude(partition, *call);
    vector_free(&flight->calls);
    slice_release(&flight->batch);
}

/* Trying again would only meet the same. A resent call's first copy may have been taken, or yet be.
 */
static void refuse_for_lack_of_room(served_calls *calls, const struct error *cause)
{
    for (; calls->count > 0; vector_shift(calls)) {
        struct served_call *call = calls->items[0];
        struct error error;
        describe_outcome(&error, call->message.is_resent ? ERROR_UNKNOWN : ERROR_FULL, cause);
        call->patron->was_turned_away = true;
        call_refuse(call, &error);
        call_answer(call);
    }
}

static bool log_is_full(const struct layout *layout)
{
    bool is_full = false;
    for (uint32_t shard = 0; shard < layout->shards.count; shard++) {
        if (layout_is_writable(layout, shard))
            return false;
        is_full |=
            layout_shard(layout, shard)->state == SHARD_OPEN &&
            layout->copies - layout_count_health(layout, shard, HEALTH_DOWN) > layout->failures;
    }
    return is_full;
}

static void take_outcomes(struct partition *partition)
{
    struct tenure *tenure = &partition->tenure;
    outgoing_vector *finished = &tenure->producer.finished;
    for (; finished->count > 0 && !finished->items[0].code; vector_shift(finished)) {
        land(partition, &tenure->flights.items[0], finished->items[0].position);
        vector_shift(&tenure->flights);
    }
    if (finished->count == 0)
        return;
    vector_each (flight, &tenure->flights)
        if (finished->items[0].code == ERROR_FULL)
            refuse_for_lack_of_room(&flight->calls, &tenure->producer.failure);
    partition_start_over(partition);
}

/* One that this node serves saves a hop. */
static uint32_t nearest_shard(const struct network *network)
{
    const struct layout *layout = network->layout;
    for (uint32_t shard = 0; shard < layout->shards.count; shard++)
        if (layout_column(layout, shard, network->self) >= 0 && layout_is_writable(layout, shard))
            return layout_shard(layout, shard)->number;
    return NO_SHARD;
}

static void launch(struct partition *partition)
{
    struct tenure *tenure = &partition->tenure;
    struct decision *decision = &tenure->decision;
    bool has_changes = decision->batch.records > 0;
    if (has_changes)
        vector_push(&tenure->flights,
                    (struct flight){++tenure->sent,
                                    producer_append_batch(&tenure->producer,
                                                          nearest_shard(partition->server->network),
                                                          &decision->batch)});
    for (; decision->decided > 0; decision->decided--, vector_shift(&decision->calls)) {
        struct served_call *call = decision->calls.items[0];
        /* A flight that is made after a call came, and is ordered, is a check of the claim too. */
        if (has_changes)
            call->round = 0;
        if (tenure->flights.count > 0)
            vector_push(&vector_last(&tenure->flights).calls, call);
        else
            call_conclude(partition, call);
    }
}

static bool may_decide(const struct partition *partition)
{
    const struct tenure *tenure = &partition->tenure;
    const struct partition_server *server = partition->server;
    /* Keys take several times what their records do. */
    bool has_room = partition->applied == tenure->sent ||
                    server->unapplied < server_memory(server, FOR_UNAPPLIED) / 4;
    size_t waiting = tenure->commands.count + tenure->decision.calls.count;
    return waiting > 0 && has_room && !tenure->decision.errand.is_out &&
           tenure->flights.count < (waiting < COMMANDS_MAX / 2 ? EAGER_FLIGHTS : FLIGHTS_MAX) &&
           partition->applier.next.bytes < 2 * server->options.chunk_bytes;
}

/* A decision, even on nothing, is what makes the overlay let go. */
static bool has_idle_overlay(const struct partition *partition)
{
    const struct tenure *tenure = &partition->tenure;
    return !tenure->decision.errand.is_out && tenure->flights.count == 0 &&
           tenure->decision.applied < partition->applied &&
           clock_due(&partition->server->network->clock, tenure->decided_at + IDLE_AFTER);
}

static void decide(struct partition *partition)
{
    struct tenure *tenure = &partition->tenure;
    struct decision *decision = &tenure->decision;
    for (; tenure->commands.count > 0 && decision->calls.count < COMMANDS_MAX;
         vector_shift(&tenure->commands))
        call_take_turn(tenure->commands.items[0], &decision->calls);
    tenure->decided_at = partition->server->network->clock.now;
    decision->table = partition->table;
    decision->flight = tenure->sent + 1;
    decision->applied = partition->applied;
    decision->memory =
        server_memory(partition->server, FOR_KNOWN_KEYS) / partition->server->partitions.count;
    errand_start(&decision->errand, partition->server, LANE_TABLE_READS, decision_run);
}

/* With nothing of ours unapplied, the store has every change up to any tail that we have heard. */
static void keep_position_fresh(struct partition *partition)
{
    if (partition->applied == partition->tenure.sent)
        partition->applier.next.position =
            MAX(partition->applier.next.position, partition->server->tail.tail + 1);
}

/* A full owner could not apply what it accepted. Calls wait a while for a handover. */
static const char *lack_of_room(const struct partition *partition)
{
    struct network *network = partition->server->network;
    uint64_t full_since = partition->tenure.full_since;
    if (log_is_full(network->layout))
        return "the disk is full on too many servers: free some space, or add a node";
    if (full_since && (!can_take_partition(network->layout, partition->facts.standby) ||
                       clock_due(&network->clock, full_since + HANDOVER_PATIENCE)))
        return "the disk is full on the partition's owner: free some space, or add a node";
    return NULL;
}

static void refuse_if_full(struct partition *partition)
{
    struct tenure *tenure = &partition->tenure;
    if (!server_is_full(partition->server))
        tenure->full_since = 0;
    else if (!tenure->full_since)
        tenure->full_since = partition->server->network->clock.now;
    bool has_leftovers = !tenure->decision.errand.is_out && tenure->decision.calls.count > 0;
    const char *lack = has_leftovers || tenure->commands.count > 0 ? lack_of_room(partition) : NULL;
    if (!lack)
        return;
    struct error cause;
    error_set(&cause, ERROR_FULL, "%s", lack);
    if (has_leftovers)
        refuse_for_lack_of_room(&tenure->decision.calls, &cause);
    refuse_for_lack_of_room(&tenure->commands, &cause);
}

static void serve(struct partition *partition)
{
    struct tenure *tenure = &partition->tenure;
    if (errand_collect(&tenure->decision.errand))
        launch(partition);
    if (partition->server->is_broken)
        return;
    producer_advance(&tenure->producer);
    take_outcomes(partition);
    if (tenure->state != TENURE_SERVING)
        return;
    refuse_if_full(partition);
    if (!tenure->full_since && (may_decide(partition) || has_idle_overlay(partition)))
        decide(partition);
    keep_position_fresh(partition);
}

void tenure_advance(struct partition *partition)
{
    struct tenure *tenure = &partition->tenure;
    if (tenure->state == TENURE_NONE && partition_is_ours_to_write(partition))
        take_claim(partition);
    if (tenure->state == TENURE_TAKING && tenure->take.done)
        on_taken(partition);
    if (tenure->state == TENURE_CATCHING_UP)
        serve_if_level(partition);
    if (tenure->state == TENURE_SERVING)
        serve(partition);
}

void tenure_end(struct partition *partition)
{
    struct tenure *tenure = &partition->tenure;
    control_withdraw(&partition->server->control, &tenure->take);
    if (tenure->producer.network)
        producer_free(&tenure->producer);
    calls_hang_up(&tenure->commands);
    vector_each (flight, &tenure->flights) {
        calls_hang_up(&flight->calls);
        slice_release(&flight->batch);
    }
    vector_free(&tenure->flights);
}

void tenure_free(struct tenure *tenure)
{
    struct decision *decision = &tenure->decision;
    calls_hang_up(&decision->calls);
    if (decision->overlay)
        overlay_destroy(decision->overlay);
    vector_free(&decision->batch.bytes);
    vector_free(&decision->notes);
    vector_free(&decision->effects);
}
