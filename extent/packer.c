#include "extent/packer.h"

#include "base/memory.h"
#include "extent/digest.h"
#include "wire/names.h"

enum { PAGES_IN_A_STRIP = 8, MERGE_FROM = 256 * KIB };

struct sorted_section {
    uint64_t fingerprint;
    const struct placed_section *placed;
};

static int compare_sections(const void *left, const void *right)
{
    const struct sorted_section *a = left, *b = right;
    if (a->fingerprint != b->fingerprint)
        return a->fingerprint < b->fingerprint ? -1 : 1;
    return (a->placed > b->placed) - (a->placed < b->placed);
}

static int compare_topics(const void *left, const void *right)
{
    const struct packed_topic *a = left, *b = right;
    if (a->fingerprint != b->fingerprint)
        return a->fingerprint < b->fingerprint ? -1 : 1;
    return strcmp(a->name, b->name);
}

static size_t entry_bytes(const char *topic)
{
    return sizeof(struct topic_share) + strlen(topic) + 1;
}

void packer_merge_topics(struct packer *packer)
{
    struct packed_topic *topics = packer->topics.items;
    if (packer->unmerged_bytes == 0)
        return;
    qsort(topics, packer->topics.count, sizeof *topics, compare_topics);
    size_t merged = packer->unmerged_bytes = packer->facts.topics_bytes = 0;
    vector_each (topic, &packer->topics) {
        if (merged > 0 && compare_topics(&topics[merged - 1], topic) == 0) {
            share_sum(&topics[merged - 1].share, &topic->share);
            free(topic->name);
        } else {
            packer->facts.topics_bytes += (uint32_t)entry_bytes(topic->name);
            topics[merged++] = *topic;
        }
    }
    packer->topics.count = merged;
}

static uint64_t offset_of(const struct packer *packer)
{
    return packer->handed + packer->out.count;
}

/* Returns how many bytes it takes. */
static uint32_t close_strip(struct packer *packer, uint64_t offset)
{
    strip_close(&packer->writer);
    return (uint32_t)(offset_of(packer) - offset);
}

static void count_section(struct packer *packer, const struct sorted_section *sorted,
                          const struct topic_tally *tally)
{
    struct topic_share share = {*tally, chapter_bit(packer->chapters),
                                .has_tags = sorted->placed->section.has_tags};
    const char *topic = sorted->placed->section.topic;
    if (packer->topics.count > 0 && same_topic(topic, vector_last(&packer->topics).name)) {
        share_sum(&vector_last(&packer->topics).share, &share);
    } else {
        vector_push(&packer->topics,
                    (struct packed_topic){sorted->fingerprint, copy_string(topic), share});
        packer->unmerged_bytes += entry_bytes(topic);
    }
    packer->facts.records += tally->records;
    packer->facts.bytes += tally->bytes;
    packer->facts.newest = MAX(packer->facts.newest, tally->newest);
}

static uint32_t largest_record(struct section section)
{
    const char *tags[TAGS_MAX];
    size_t largest = 0, before = section.unread.size;
    if (section.records == 1)
        return (uint32_t)section.whole.size;
    for (struct record record; section_next(&section, &record, tags); before = section.unread.size)
        largest = MAX(largest, before - section.unread.size);
    return (uint32_t)largest;
}

static void add_strip(struct packer *packer, const struct sorted_section *first,
                      const struct sorted_section *end)
{
    struct strip strip = {.offset = offset_of(packer),
                          .chapter = packer->chapters,
                          .low = first->fingerprint,
                          .high = end[-1].fingerprint};
    struct topic_tally sum = {0};
    for (const struct sorted_section *each = first; each < end; each++) {
        const struct placed_section *placed = each->placed;
        struct topic_tally tally = tally_of(&placed->section, placed->place);
        strip_write(&packer->writer, &placed->place, sizeof placed->place);
        strip_write(&packer->writer, placed->section.whole.data, placed->section.whole.size);
        count_section(packer, each, &tally);
        tally_sum(&sum, &tally);
        strip.largest = MAX(strip.largest, largest_record(placed->section));
    }
    strip.stored = close_strip(packer, strip.offset);
    strip.size = (uint32_t)sum.bytes;
    strip.range = sum.range;
    strip.newest = sum.newest;
    vector_push(&packer->strips, strip);
}

/* Takes whole topics for as long as they fit. One that does not fit alone has strips of its own. */
static size_t measure_strip(const struct packer *packer, const struct sorted_section *sorted,
                            size_t first, size_t count)
{
    bool is_continued = first > 0 && sorted[first - 1].fingerprint == sorted[first].fingerprint;
    size_t whole_topics = first, end = first;
    for (size_t size = 0; end < count && size < packer->strip_bytes;) {
        size += sorted[end++].placed->section.whole.size;
        bool ends_topic = end == count || sorted[end].fingerprint != sorted[end - 1].fingerprint;
        if (ends_topic && is_continued)
            return end;
        if (ends_topic && size <= packer->strip_bytes)
            whole_topics = end;
    }
    return whole_topics > first ? whole_topics : end;
}

void packer_add_chapter(struct packer *packer, const struct placed_section *sections, size_t count)
{
    struct sorted_section *sorted = allocate_zeroed(count, sizeof *sorted);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        const char *topic = sections[i].section.topic;
        bool is_same = i > 0 && same_topic(topic, sections[i - 1].section.topic);
        sorted[i] = (struct sorted_section){
            is_same ? sorted[i - 1].fingerprint : fingerprint(topic), &sections[i]};
        size +=
            sizeof(struct block_header) + sizeof sections->place + sections[i].section.whole.size;
    }
    qsort(sorted, count, sizeof *sorted, compare_sections);

    packer->writer.out = &packer->out;
    packer->writer.salt = packer->facts.salt;
    vector_reserve(&packer->out, size);
    for (size_t first = 0, end; first < count; first = end) {
        end = measure_strip(packer, sorted, first, count);
        add_strip(packer, sorted + first, sorted + end);
    }
    free(sorted);
    packer->chapters++;
    if (packer->unmerged_bytes >= MAX(packer->facts.topics_bytes / 2, MERGE_FROM))
        packer_merge_topics(packer);
}

static void add_pages(struct packer *packer)
{
    const struct packed_topic *topic = packer->topics.items, *end = topic + packer->topics.count;
    while (topic < end) {
        struct strip page = {.offset = offset_of(packer), .low = topic->fingerprint};
        for (size_t size = 0; topic < end && size <= packer->strip_bytes / PAGES_IN_A_STRIP;
             topic++) {
            strip_write(&packer->writer, &topic->share, sizeof topic->share);
            strip_write(&packer->writer, topic->name, strlen(topic->name) + 1);
            size += entry_bytes(topic->name);
            page.high = topic->fingerprint;
        }
        page.stored = close_strip(packer, page.offset);
        vector_push(&packer->pages, page);
    }
}

static uint32_t add_table(struct packer *packer, const struct strip *rows, size_t count)
{
    uint64_t offset = offset_of(packer);
    strip_write(&packer->writer, rows, count * sizeof *rows);
    return close_strip(packer, offset);
}

void packer_finish(struct packer *packer)
{
    static const uint8_t zeros[PAGE_BYTES];
    struct extent_facts *facts = &packer->facts;
    add_pages(packer);
    facts->strips_size = add_table(packer, packer->strips.items, packer->strips.count);
    facts->pages_size = add_table(packer, packer->pages.items, packer->pages.count);
    facts->size = offset_of(packer);
    append_bytes(&packer->out, zeros, round_up(facts->size, PAGE_BYTES) - facts->size);
}

struct slice packer_take_pages(struct packer *packer)
{
    struct slice pages = slice_take(&packer->out);
    size_t rest = pages.size % PAGE_BYTES;
    pages.size -= rest;
    if (rest > 0)
        append_bytes(&packer->out, pages.data + pages.size, rest);
    packer->facts.digest += digest_of(pages.data, pages.size, packer->handed);
    packer->handed += pages.size;
    return pages;
}

void packer_free(struct packer *packer)
{
    vector_each (topic, &packer->topics)
        free(topic->name);
    vector_free(&packer->topics);
    vector_free(&packer->strips);
    vector_free(&packer->pages);
    vector_free(&packer->out);
    vector_free(&packer->writer.scratch);
}
