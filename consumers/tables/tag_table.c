#include "consumers/tables/tag_table.h"

#include "base/sort.h"
#include "wire/names.h"
#include "wire/tag_search.h"

enum { POSITIONS_IN_A_KEY_MAX = 1024, KEYS_IN_A_PAGE_MAX = 65536 };

struct sighting {
    const char *tag;
    uint64_t position;
};

static int by_tag_then_position(const void *left, const void *right)
{
    const struct sighting *a = left, *b = right;
    int order = strcmp(a->tag, b->tag);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

static void write_key(writes *out, const char *topic, const struct sighting *first,
                      const struct sighting *end)
{
    uint32_t distances[POSITIONS_IN_A_KEY_MAX];
    size_t count = 0;
    struct key key;
    for (const struct sighting *each = first; each < end; each++)
        distances[count++] = (uint32_t)(end[-1].position - each->position);
    key_begin(&key, TABLE_TAGS, first->tag);
    key_add_number(&key, end[-1].position);
    write_parts(out, key_slice(&key), slice_borrow(topic, strlen(topic) + 1),
                slice_borrow(distances, count * sizeof *distances));
}

static void derive(writes *out, struct name_range names, struct placed_section placed)
{
    VECTOR(struct sighting) seen = {0};
    const char *tags[TAGS_MAX];
    for (struct record record; section_next(&placed.section, &record, tags);
         placed.place.position++)
        for (size_t i = 0; i < record.tag_count; i++)
            if (name_range_has(names, tags[i]) && tag_index(tags, i, tags[i]) == i)
                vector_push(&seen, (struct sighting){tags[i], placed.place.position});
    if (seen.count > 1)
        qsort(seen.items, seen.count, sizeof *seen.items, by_tag_then_position);
    for (size_t first = 0, end = 1; first < seen.count; first = end++) {
        while (end < seen.count && end - first < POSITIONS_IN_A_KEY_MAX &&
               strcmp(seen.items[end].tag, seen.items[first].tag) == 0)
            end++;
        write_key(out, placed.section.topic, seen.items + first, seen.items + end);
    }
    vector_free(&seen);
}

/* From the first of a key's positions to the last. `distances` is left at the first. */
static struct range take_key(struct slice key, struct slice value, const char **topic,
                             struct fields *distances)
{
    *distances = (struct fields){value};
    *topic = take_string(distances);
    struct fields first = *distances;
    return (struct range){key_last_number(key) - take_u32(&first), key_last_number(key) + 1};
}

static bool is_dead(struct slice key, struct slice value, const struct trims *trims)
{
    const char *topic;
    struct fields distances;
    struct range range = take_key(key, value, &topic, &distances);
    return trims_next_left(trims, topic, range, VIEW_LIVE).first >= range.end;
}

struct tag_lookup {
    struct table_call *request;
    struct tag_search search;
    const char *topic;
    u64_vector found;
    size_t keys;
};

static struct range take_positions(struct tag_lookup *lookup, const struct walk *walk)
{
    const char *topic;
    struct fields distances;
    struct range range = take_key(walk->key, walk->value, &topic, &distances);
    lookup->keys++;
    while (distances.rest.size > 0 && (!*lookup->topic || strcmp(topic, lookup->topic) == 0)) {
        uint64_t position = range.end - 1 - take_u32(&distances);
        if (position >= lookup->search.first && position < lookup->search.end)
            vector_push(&lookup->found, position);
    }
    return range;
}

static bool is_full(const struct tag_lookup *lookup)
{
    return lookup->found.count >= lookup->search.limit || lookup->keys >= KEYS_IN_A_PAGE_MAX;
}

static bool walk_at(struct tag_lookup *lookup, struct walk *walk, uint64_t position,
                    bool is_backwards)
{
    struct table_call *request = lookup->request;
    key_begin(&request->key, TABLE_TAGS, request->name);
    key_add_number(&request->key, position);
    return walk_from(walk, request->view, key_slice(&request->key),
                     request->key.size - sizeof position, is_backwards);
}

/* These return the part of the search that they have covered. */
static struct tag_page look_forwards(struct tag_lookup *lookup)
{
    struct tag_page page = {lookup->search.first, lookup->search.end};
    struct walk walk;
    for (bool more = walk_at(lookup, &walk, page.first, false); more; more = walk_on(&walk)) {
        struct range range = take_positions(lookup, &walk);
        if (range.end >= page.end || is_full(lookup))
            return (struct tag_page){page.first, MIN(range.end, page.end)};
    }
    return page;
}

static struct tag_page look_backwards(struct tag_lookup *lookup)
{
    struct tag_page page = {lookup->search.first, lookup->search.end};
    struct walk walk;
    if (walk_at(lookup, &walk, page.end, false))
        take_positions(lookup, &walk);
    for (bool more = walk_at(lookup, &walk, page.end - 1, true); more; more = walk_on(&walk)) {
        struct range range = take_positions(lookup, &walk);
        if (range.first <= page.first || is_full(lookup))
            return (struct tag_page){MAX(range.first, page.first), page.end};
    }
    return page;
}

static bool read_index(struct table_call *request)
{
    struct fields call = {request->body};
    struct tag_lookup lookup = {request};
    struct slice fixed = take_bytes(&call, sizeof lookup.search);
    lookup.topic = take_string(&call);
    if (!fields_are_spent(&call))
        return FAIL(&request->error, ERROR_INVALID, "the call is malformed");
    vector_copy(&lookup.search, fixed.data, fixed.size);
    lookup.search.end = MIN(lookup.search.end, request->position);
    lookup.search.limit = MIN(lookup.search.limit, TAG_POSITIONS_MAX);
    struct tag_page page = {0};
    if (lookup.search.first < lookup.search.end)
        page = lookup.search.is_backwards ? look_backwards(&lookup) : look_forwards(&lookup);
    append_bytes(request->answer, &page, sizeof page);
    if (lookup.found.count > 0)
        append_bytes(request->answer, lookup.found.items,
                     sort_distinct(lookup.found.items, lookup.found.count) * sizeof(uint64_t));
    vector_free(&lookup.found);
    return true;
}

const struct object_table tag_table = {.read = read_index, .derive = derive, .is_dead = is_dead};
