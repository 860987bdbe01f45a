#include "extent_server/recall.h"

#include "base/checksum.h"
#include "wire/names.h"

/* As tallies, they must fit in one frame. */
#define SHARES_BYTES_MAX (16 * MIB)

enum { PASSAGES_MAX = 16, CHAPTERS_AHEAD = 4 };

struct recall {
    struct extent_server *server;
    const struct query *query;
    uint64_t low, high; /* The fingerprints of the topics that it wants lie between these. */
    VECTOR(struct passage) passages;
    size_t weight, loads_passed;
    uint64_t planned; /* Where the passages end. */

    /* The extent that holds that position. Its id is 0 until it has been entered. */
    struct extent_facts extent;
    struct lookup *lookup;
    struct topic_share share; /* The topic's, or one that rules nothing out. */
    struct load *strips;
    size_t next_strip;
};

bool query_wants(const struct query *query, const char *topic, bool has_tags)
{
    if (!query->low)
        return !*query->topic || strcmp(query->topic, topic) == 0;
    const char *family = family_of(topic, has_tags);
    return family && strcmp(family, query->topic) == 0 &&
           (!topic_is_reserved(topic) ||
            name_range_has((struct name_range){query->low, query->high},
                           name_in_topic(topic, family)));
}

/* The one topic that it wants, or an empty string. */
static const char *sole_topic(const struct query *query)
{
    return query->low ? "" : query->topic;
}

struct range query_within(const struct query *query, struct range range)
{
    range = range_within(range, query->range);
    if (query->positions.count == 0)
        return range;
    const uint64_t *positions = query->positions.items;
    size_t first = vector_search(&query->positions, position, *position < range.first);
    size_t end = vector_search(&query->positions, position, *position < range.end);
    return first < end ? (struct range){positions[first], positions[end - 1] + 1}
                       : (struct range){range.end, range.end};
}

struct recall *recall_start(struct extent_server *server, const struct query *query)
{
    struct recall *recall = NEW(struct recall);
    *recall = (struct recall){server, query, .planned = query->range.first};
    return recall;
}

static void leave_extent(struct recall *recall)
{
    recall->extent.id = 0;
    lookup_free(&recall->lookup);
    load_free(&recall->strips);
}

/* Plans the way to `end`. */
static struct passage *add_passage(struct recall *recall, uint64_t end)
{
    end = MIN(end, recall->query->range.end);
    vector_push(&recall->passages, (struct passage){.range = {recall->planned, end},
                                                    .extent = recall->extent.id,
                                                    .elsewhere = NO_NODE});
    recall->planned = end;
    return &vector_last(&recall->passages);
}

static void skip_extent(struct recall *recall)
{
    add_passage(recall, recall->extent.range.end);
    leave_extent(recall);
}

/* Nothing is planned beyond it. */
static struct passage *add_last_passage(struct recall *recall)
{
    struct passage *passage = add_passage(recall, recall->planned);
    recall->planned = UINT64_MAX;
    return passage;
}

static void fail_with(struct recall *recall, struct load **load)
{
    add_last_passage(recall)->load = *load;
    *load = NULL;
}

static bool may_have(const struct recall *recall, struct range range, int64_t newest)
{
    struct range wanted = query_within(
        recall->query, range_within(range, (struct range){recall->planned, UINT64_MAX}));
    return wanted.first < wanted.end && newest >= recall->query->since;
}

static void enter_extent(struct recall *recall)
{
    const struct query *query = recall->query;
    const struct archive *archive = recall->server->archive;
    struct range rest = {recall->planned, MIN(query->range.end, archive->facts.end)};
    size_t at = archive_search(archive, query_within(query, rest).first);
    const struct extent_facts *extents = archive->extents.items;
    while (at < archive->extents.count && extents[at].range.first < rest.end &&
           !(extents[at].id && may_have(recall, extents[at].range, extents[at].newest)))
        at++;
    if (at == archive->extents.count || extents[at].range.first >= rest.end) {
        add_passage(recall, rest.end);
        return;
    }
    if (extents[at].range.first > recall->planned)
        add_passage(recall, extents[at].range.first);

    recall->extent = extents[at];
    recall->share =
        (struct topic_share){.tally.range = recall->extent.range, .chapters = UINT64_MAX};
    recall->next_strip = recall->low = 0;
    recall->high = UINT64_MAX;
    if (*query->topic || query->grain)
        recall->lookup = lookup_start(recall->server, &recall->extent, sole_topic(query));
}

/* Would the entry do in place of the records? */
static bool is_all_or_nothing(const struct recall *recall, const struct topic_tally *tally,
                              const char *topic)
{
    const struct query *query = recall->query;
    struct range left = trims_next_left(recall->server->trims, topic,
                                        query_within(query, tally->range), query->view);
    return left.first >= left.end || (left.first == tally->range.first &&
                                      left.end == tally->range.end && tally->bytes <= query->grain);
}

static void narrow_to(struct recall *recall, const struct topic_share *share, const char *topic,
                      bool is_first)
{
    uint64_t print = fingerprint(topic);
    if (is_first) {
        recall->share = (struct topic_share){0};
        recall->low = recall->high = print;
    }
    share_sum(&recall->share, share);
    recall->low = MIN(recall->low, print);
    recall->high = MAX(recall->high, print);
}

static void take_shares(struct recall *recall, struct slice shares)
{
    const struct query *query = recall->query;
    bool has_any = false, suffice = query->grain && shares.size <= SHARES_BYTES_MAX &&
                                    !query->since && query->positions.count == 0;
    struct topic_share share;
    const char *topic;
    for (struct slice rest = shares; strip_next_share(&rest, &share, &topic);) {
        if (!query_wants(query, topic, share.has_tags))
            continue;
        if (*query->topic)
            narrow_to(recall, &share, topic, !has_any);
        has_any = true;
        suffice = suffice && is_all_or_nothing(recall, &share.tally, topic);
    }
    if (has_any && !suffice && may_have(recall, recall->share.tally.range, recall->extent.newest)) {
        lookup_free(&recall->lookup);
        return;
    }
    struct slice kept = has_any && suffice ? slice_keep(shares) : (struct slice){0};
    skip_extent(recall);
    vector_last(&recall->passages).shares = kept;
    vector_last(&recall->passages).weight = kept.size;
    recall->weight += kept.size;
}

static bool wants_strip(const struct recall *recall, const struct strip *strip)
{
    return strip->low <= recall->high && recall->low <= strip->high &&
           (recall->share.chapters & chapter_bit(strip->chapter)) &&
           may_have(recall, range_within(strip->range, recall->share.tally.range), strip->newest);
}

/* A long read goes to where the bytes are, which saves them a hop. */
static uint32_t better_node(const struct recall *recall, struct range place, size_t size)
{
    const struct extent_facts *extent = &recall->extent;
    const struct network *network = recall->server->network;
    if (recall->query->stays || recall->loads_passed == 0 ||
        size < recall->server->options.chapter_bytes / 2)
        return NO_NODE;
    uint32_t missing = extent_missing(extent, network->layout), best = NO_NODE;
    for (unsigned piece = 0; piece < code_pieces(extent->code); piece++) {
        bool has_it = extent->code.data == 1 ||
                      piece == place.first / piece_bytes(extent->size, extent->code);
        if (has_it && !(missing & 1U << piece) && best != network->self)
            best = extent->holders[piece];
    }
    return best == network->self ? NO_NODE : best;
}

/* One read takes a chapter's strips from the first that is wanted to the last. */
static void plan_chapter(struct recall *recall)
{
    strip_span strips = strips_in(recall->strips->table);
    size_t first = recall->next_strip;
    while (first < strips.count && !wants_strip(recall, &strips.items[first]))
        first++;
    if (first == strips.count) {
        skip_extent(recall);
        return;
    }
    uint32_t chapter = strips.items[first].chapter;
    struct range place = {strips.items[first].offset};
    uint64_t end = 0;
    size_t size = 0, weight = 0, at = vector_search(&strips, strip, strip->chapter < chapter);
    for (; at < strips.count && strips.items[at].chapter == chapter; at++) {
        const struct strip *strip = &strips.items[at];
        end = MAX(end, strip->range.end);
        size += at >= first ? strip->size : 0;
        if (at >= first && wants_strip(recall, strip)) {
            place.end = strip->offset + strip->stored;
            weight = size;
        }
    }
    recall->next_strip = at;

    uint32_t elsewhere = better_node(recall, place, weight);
    struct passage *passage =
        elsewhere == NO_NODE ? add_passage(recall, end) : add_last_passage(recall);
    passage->elsewhere = elsewhere;
    if (elsewhere != NO_NODE)
        return;
    passage->load =
        load_sections(recall->server, &recall->extent, place, sole_topic(recall->query));
    passage->weight = weight;
    recall->weight += weight;
}

/* False if it has to wait. */
static bool plan(struct recall *recall)
{
    if (recall->planned >= recall->extent.range.end)
        leave_extent(recall);
    if (!recall->extent.id) {
        if (recall->planned >= recall->server->archive->facts.end)
            return false;
        enter_extent(recall);
    } else if (recall->lookup) {
        if (!lookup_is_done(recall->lookup))
            return false;
        if (recall->lookup->load->error.code)
            fail_with(recall, &recall->lookup->load);
        else
            take_shares(recall, recall->lookup->load->table);
    } else if (!recall->strips) {
        recall->strips = load_table(recall->server, &recall->extent, strips_place(&recall->extent));
    } else if (!load_is_done(recall->strips)) {
        return false;
    } else if (recall->strips->error.code) {
        fail_with(recall, &recall->strips);
    } else {
        plan_chapter(recall);
    }
    return true;
}

static void drop_first(struct recall *recall)
{
    struct passage *passage = recall->passages.items;
    recall->weight -= passage->weight;
    load_free(&passage->load);
    slice_release(&passage->shares);
    vector_shift(&recall->passages);
}

static void start_over(struct recall *recall)
{
    while (recall->passages.count > 0)
        drop_first(recall);
    leave_extent(recall);
    recall->planned = recall->query->range.first;
}

/* An extent that has been replaced may have records whose drop is forgotten by now. */
static bool is_stale(const struct recall *recall, const struct passage *passage)
{
    const struct extent_facts *now =
        archive_extent_at(recall->server->archive, passage->range.first);
    return passage->range.first != recall->query->range.first ||
           (passage->extent && (!now || now->id != passage->extent));
}

/* It reads further ahead as the reader shows that it wants more than a record or two. */
const struct passage *recall_next(struct recall *recall, bool may_read_more)
{
    if (recall->passages.count > 0 && is_stale(recall, recall->passages.items))
        start_over(recall);
    while (may_read_more && recall->planned < recall->query->range.end &&
           recall->passages.count < MIN(PASSAGES_MAX, 1 + 2 * recall->loads_passed) &&
           recall->weight < CHAPTERS_AHEAD * recall->server->options.chapter_bytes && plan(recall))
        continue;
    vector_each (passage, &recall->passages)
        if (passage->load)
            (void)load_is_done(passage->load);

    const struct passage *first = recall->passages.count > 0 ? recall->passages.items : NULL;
    if (first && is_stale(recall, first))
        return recall_next(recall, may_read_more);
    return first && (!first->load || load_is_done(first->load)) ? first : NULL;
}

void recall_pass(struct recall *recall)
{
    recall->loads_passed += recall->passages.items[0].load != NULL;
    bool is_cut_short = recall->passages.items[0].range.end != recall->query->range.first;
    drop_first(recall);
    if (is_cut_short)
        start_over(recall);
}

size_t recall_weight(const struct recall *recall)
{
    size_t shares = recall->lookup && !*sole_topic(recall->query) ? recall->extent.topics_bytes : 0;
    return recall->weight + shares + (recall->strips ? recall->extent.strips_size : 0);
}

void recall_free(struct recall **recall)
{
    if (*recall) {
        start_over(*recall);
        vector_free(&(*recall)->passages);
    }
    free(*recall);
    *recall = NULL;
}
