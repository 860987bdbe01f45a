/* Applies ordered records to the store, whether they come from the log, a checkpoint, or the
 * owner's own flights. One load gathers while the one before it is applied. */
#include "consumers/partition/server.h"
#include "wire/names.h"

/* An owner's commands see its flights anyway, and larger loads cost less for each key. */
#define OWNERS_DELAY (20 * MILLISECOND)
enum { SECTION_WEIGHT = 128 };

/* The one function that turns the log into state. */
static void apply_record(const struct object_table *table, writes *out, struct key *key,
                         const struct record *record, uint64_t position)
{
    if (topic_is_system(record->topic))
        append_bytes(out, record->data, record->size);
    else
        table->apply(out, key, record, position);
}

/* It may be of a partition that has since been split. */
static void restore_chunk(const struct partition *partition, writes *out, struct slice chunk)
{
    struct fields pairs = {chunk};
    for (struct slice key, value; take_pair(&pairs, &key, &value);)
        if (key_range_has(&partition->keys, key))
            write_pair(out, key, value);
}

static void apply_section(const struct partition *partition, writes *out,
                          struct placed_section placed)
{
    const char *tags[TAGS_MAX], *topic = placed.section.topic;
    struct record record;
    struct key key;
    if (strcmp(topic, CHECKPOINTS_TOPIC) == 0) {
        while (section_next(&placed.section, &record, tags))
            restore_chunk(partition, out, slice_borrow(record.data, record.size));
    } else if (partition->table->derive) {
        partition->table->derive(out, partition->names, placed);
    } else {
        key_begin(&key, partition->applier.table,
                  name_in_topic(topic, table_facts[partition->applier.table].family));
        while (section_next(&placed.section, &record, tags))
            apply_record(partition->table, out, &key, &record, placed.place.position++);
    }
}

static bool run_apply(struct errand *errand, struct kv *kv, struct error *error)
{
    const struct partition *partition = CONTAINER_OF(errand, struct partition, applier.errand);
    const struct workload *load = &partition->applier.current;
    writes pending = {0};
    vector_reserve(&pending, 4 * load->bytes);
    vector_each (placed, &load->sections)
        apply_section(partition, &pending, *placed);
    writes_stage(&pending, kv);
    vector_free(&pending);
    struct fields dead = {slice_of(&load->dead)};
    while (dead.rest.size > 0)
        kv->remove(kv, take_sized(&dead));
    if (load->coverage.count > 0)
        kv->put(kv, COVERAGE_KEY, slice_of(&load->coverage));
    return kv->commit(kv, error);
}

void applier_add(struct partition *partition, struct placed_section placed)
{
    struct applier *applier = &partition->applier;
    if (applier->next.sections.count == 0)
        applier->due_at = partition->server->network->clock.now + OWNERS_DELAY;
    size_t weight = slice_keep(placed.section.whole).size + SECTION_WEIGHT;
    applier->next.bytes += weight;
    partition->server->unapplied += weight;
    vector_push(&applier->next.sections, placed);
}

static void empty(struct partition *partition, struct workload *load)
{
    partition->server->unapplied -= load->bytes;
    vector_each (placed, &load->sections)
        slice_release(&placed->section.whole);
    vector_free(&load->sections);
    vector_free(&load->dead);
    vector_free(&load->coverage);
    *load = (struct workload){0};
}

static void take_effect(struct partition *partition, struct workload *load)
{
    partition->server->steward.has_moved |= load->position > partition->position;
    partition->position = MAX(partition->position, load->position);
    partition->applied = MAX(partition->applied, load->flight);
    partition->level_at = MAX(partition->level_at, load->level_at);
    partition->survey.growth += load->bytes;
    partition->bytes_applied += partition->position ? load->bytes : 0;
    empty(partition, load);
}

void applier_collect(struct partition *partition)
{
    if (errand_collect(&partition->applier.errand))
        take_effect(partition, &partition->applier.current);
}

static bool can_wait(struct partition *partition)
{
    const struct applier *applier = &partition->applier;
    return partition->tenure.state == TENURE_SERVING && partition->reads.count == 0 &&
           applier->next.bytes < partition->server->options.chunk_bytes / 2 &&
           !clock_due(&partition->server->network->clock, applier->due_at);
}

/* What a restart applies again takes its room again, so a large load does not wait for the steward
 * to note it. The server's own coverage must not count on it yet, as the commit may fail. */
static void cover_if_large(struct partition *partition, struct workload *load)
{
    struct coverage *coverage = &partition->server->coverage;
    if (load->bytes < partition->server->options.chunk_bytes / 4 || load->position == 0)
        return;
    coverage_set(coverage, &partition->keys, load->position + 1);
    coverage_encode(coverage, &load->coverage);
    coverage_set(coverage, &partition->keys, partition->position + 1);
}

void applier_advance(struct partition *partition)
{
    struct partition_server *server = partition->server;
    struct applier *applier = &partition->applier;
    if (applier->errand.is_out || server->steward.must_save || server->is_broken)
        return;
    if (applier->next.sections.count == 0 && applier->next.dead.count == 0) {
        if (applier->next.position > partition->position)
            network_advance_again(server->network);
        take_effect(partition, &applier->next);
    } else if (!can_wait(partition)) {
        applier->current = applier->next;
        applier->next = (struct workload){0};
        applier->table = partition->facts.table;
        cover_if_large(partition, &applier->current);
        errand_start(&applier->errand, server, LANE_TABLE_WRITES, run_apply);
        network_advance_again(server->network);
    }
}

void applier_free(struct partition *partition)
{
    empty(partition, &partition->applier.next);
    empty(partition, &partition->applier.current);
}
