#include "storage_server/delivery.h"

#include "base/check.h"
#include "wire/names.h"

/* With the largest section after that, it still fits in a frame. */
#define FULL_FROM (12 * MIB)

static void push(struct delivery *delivery, struct section_place place, struct slice section)
{
    vector_push(&delivery->places, place);
    vector_push(&delivery->sections, section);
    delivery->bytes += sizeof place + section.size;
}

static void push_tally(struct delivery *delivery, const char *topic, struct topic_tally tally,
                       uint64_t position, bool is_archived, bool is_share)
{
    struct counted counted = {tally, is_archived, is_share};
    vector_push(&delivery->made, section_of(&(struct record){topic, &counted, sizeof counted}));
    push(delivery, (struct section_place){position, tally.newest}, vector_last(&delivery->made));
}

static void push_without_data(struct delivery *delivery, struct section_place place,
                              struct slice whole)
{
    struct section section;
    CHECK(section_split(&whole, &section));
    vector_push(&delivery->made, section_without_data(section));
    push(delivery, place, vector_last(&delivery->made));
}

static void add_section(struct delivery *delivery, struct placed_section placed, bool is_archived)
{
    const struct query *query = delivery->query;
    struct section *rest = &placed.section;
    uint64_t at = placed.place.position;
    if (!query_wants(query, rest->topic, rest->has_tags) || placed.place.time < query->since)
        return;
    struct range wanted = query_within(query, (struct range){at, at + rest->records});
    while (wanted.first < MIN(wanted.end, delivery->end)) {
        struct range left = trims_next_left(delivery->trims, rest->topic, wanted, query->view);
        struct section part = {rest->topic, (uint32_t)(left.end - left.first), rest->whole};
        struct section_place place = {left.first, placed.place.time};
        if (part.records == 0)
            return;
        if (part.records < rest->records) {
            section_skip(rest, left.first - at);
            part.whole = section_take(rest, part.records);
            vector_push(&delivery->made, part.whole);
        }
        if (query->grain)
            push_tally(delivery, part.topic, tally_of(&part, place), left.first, is_archived,
                       false);
        else if (query->low && !topic_is_reserved(part.topic))
            push_without_data(delivery, place, part.whole);
        else
            push(delivery, place, part.whole);
        wanted.first = at = left.end;
        if (delivery->bytes >= FULL_FROM || delivery->sections.count >= delivery->sections_max)
            delivery->end = MIN(delivery->end, left.end);
    }
}

/* A shared section keeps all that was read with it in memory, so a small part is copied instead. */
static void unshare_if_sparse(struct delivery *delivery, size_t first, size_t size, size_t read)
{
    for (size_t i = first; size < read / 2 && i < delivery->sections.count; i++)
        delivery->sections.items[i].owner = NULL;
}

void delivery_add_batch(struct delivery *delivery, struct batch_rest *rest)
{
    size_t sections_before = delivery->sections.count, bytes_before = delivery->bytes;
    size_t read = rest->sections.size;
    struct section section;
    for (struct slice after = rest->sections;
         rest->place.position < delivery->end && section_split(&after, &section);) {
        add_section(delivery, (struct placed_section){rest->place, section}, false);
        if (rest->place.position + section.records > delivery->end)
            break;
        rest->place.position += section.records;
        rest->sections = after;
    }
    unshare_if_sparse(delivery, sections_before, delivery->bytes - bytes_before, read);
}

void delivery_add_passage(struct delivery *delivery, const struct passage *passage)
{
    const struct query *query = delivery->query;
    if (passage->load)
        vector_each (placed, &passage->load->sections)
            add_section(delivery, *placed, true);
    unshare_if_sparse(delivery, 0, delivery->bytes, passage->weight);

    struct topic_share share;
    const char *topic;
    for (struct slice rest = passage->shares; strip_next_share(&rest, &share, &topic);) {
        struct range wanted = query_within(query, share.tally.range);
        if (query_wants(query, topic, share.has_tags) &&
            trims_next_left(delivery->trims, topic, wanted, query->view).first < wanted.end)
            push_tally(delivery, topic, share.tally, passage->range.first, true, true);
    }
}

void delivery_free(struct delivery *delivery)
{
    vector_each (section, &delivery->made)
        slice_release(section);
    vector_free(&delivery->made);
    vector_free(&delivery->sections);
    vector_free(&delivery->places);
}
