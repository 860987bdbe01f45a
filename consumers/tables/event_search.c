/* Each of a query's items is served by one or more lists of keys: its rarest tag's, its types', or
 * the store's own. Each list gives as much as its share of the page allows, and the page ends where
 * the first of them stopped. */
#include "consumers/tables/event_search.h"

/* What looking at a key costs a page, whether or not it matches. */
enum { KEY_WEIGHT = 64 };
/* With less from each of many lists, every page would seek them all for a few events. */
enum { SHARED_KEYS_MIN = 16 };
/* A tag with fewer events is walked without a look at whether the types have fewer still. */
enum { LONG_LIST = 1024, TYPE_PROBES_MAX = 4096 };

/* Room for most aggregates from the start, as growing costs more than finding them. */
enum { USUAL_MATCHES = 256, USUAL_BYTES = 64 * 1024 };

struct match {
    uint64_t number, version;
    size_t at, size; /* Of the position and event in `copies`, if the list had them. */
};

struct search {
    struct table_call *request;
    uint64_t first, last; /* One of them closes in when a list stops early. */
    bool is_backwards, is_cut_short;
    uint64_t limit;
    size_t share, keys_min;       /* For each list. */
    size_t keys_left, copy_bytes; /* For them all. */
    VECTOR(struct match) matches;
    byte_vector copies;
    size_t lists;
};

static void get_fixed(struct table_call *request, void *value, size_t size)
{
    struct slice stored;
    if (view_get(request->view, key_slice(&request->key), &stored))
        memcpy(value, stored.data, MIN(size, stored.size));
}

struct event_page store_head(struct table_call *request)
{
    struct event_page page = {0};
    key_restart(&request->key, HEAD);
    get_fixed(request, &page, sizeof page);
    return page;
}

struct tag_count count_tag(struct table_call *request, const char *tag)
{
    struct tag_count count = {0};
    key_for_tag(&request->key, tag, TAG_COUNT);
    get_fixed(request, &count, sizeof count);
    return count;
}

/* Empty only if the store has failed, which the view will report. */
static struct slice get_event(struct table_call *request, uint64_t number)
{
    struct slice stored;
    key_restart(&request->key, BY_NUMBER);
    key_add_number(&request->key, number);
    return view_get(request->view, key_slice(&request->key), &stored) ? stored : (struct slice){0};
}

struct list {
    struct key key;
    struct walk walk;
    char kind;
};

static bool list_from(struct list *list, struct table_call *request, char kind, const char *name,
                      uint64_t number, bool is_backwards)
{
    list->kind = kind;
    key_begin(&list->key, TABLE_EVENTS, request->name);
    key_restart(&list->key, kind);
    if (name)
        key_add_name(&list->key, name);
    key_add_number(&list->key, number);
    return walk_from(&list->walk, request->view, key_slice(&list->key),
                     list->key.size - sizeof number, is_backwards);
}

static uint64_t number_at(const struct list *list)
{
    return key_last_number(list->walk.key);
}

static uint64_t version_at(const struct list *list)
{
    return take_u64(&(struct fields){list->walk.value});
}

static bool passes(struct search *search, const struct query_item *filter, uint64_t number,
                   struct slice copy)
{
    struct fields stored = {copy.size > 0 ? copy : get_event(search->request, number)};
    struct event event;
    take_u64(&stored);
    take_event(&stored, &event);
    return item_matches(filter, &event);
}

/* Past a page's worth of copies, the rest are fetched if they turn out to be wanted. */
static void add_match(struct search *search, uint64_t number, uint64_t version, struct slice copy)
{
    size_t size = search->copies.count < search->copy_bytes ? copy.size : 0;
    vector_push(&search->matches, (struct match){number, version, search->copies.count, size});
    append_bytes(&search->copies, copy.data, size);
}

/* `filter` is NULL if all of the list matches. */
static void take_list(struct search *search, char kind, const char *name,
                      const struct query_item *filter)
{
    struct list list;
    uint64_t taken = 0;
    size_t weight = 0, keys = 0;
    search->lists++;
    for (bool more =
             list_from(&list, search->request, kind, name,
                       search->is_backwards ? search->last : search->first, search->is_backwards);
         more; more = walk_on(&list.walk)) {
        uint64_t number = number_at(&list);
        if (number < search->first || number > search->last)
            return;
        if (taken == search->limit || (weight >= search->share && keys >= search->keys_min) ||
            search->keys_left == 0) {
            *(search->is_backwards ? &search->first : &search->last) =
                search->is_backwards ? number + 1 : number - 1;
            search->is_cut_short = true;
            return;
        }
        struct fields value = {list.walk.value};
        uint64_t version = kind == BY_TAG ? take_u64(&value) : 0;
        bool is_match = !filter || passes(search, filter, number, value.rest);
        if (is_match)
            add_match(search, number, version, value.rest);
        taken += is_match;
        weight += KEY_WEIGHT + (is_match ? value.rest.size : 0);
        keys++;
        search->keys_left--;
    }
}

static bool types_are_rarer(struct search *search, const struct query_item *item, uint64_t than)
{
    uint64_t left = MIN(than / 8, TYPE_PROBES_MAX);
    name_list_each (type, item->types) {
        struct list list;
        for (bool more = list_from(&list, search->request, BY_TYPE, type, search->first, false);
             more && number_at(&list) <= search->last; more = walk_on(&list.walk))
            if (left-- == 0)
                return false;
    }
    return true;
}

/* NULL if it has no tag. False if one of them rules out every event in the range. */
static bool find_rarest(struct search *search, const struct query_item *item, const char **rarest,
                        uint64_t *events)
{
    *rarest = NULL;
    *events = UINT64_MAX;
    name_list_each (tag, item->tags) {
        struct tag_count count = count_tag(search->request, tag);
        if (count.last < search->first)
            return false;
        if (count.events < *events) {
            *rarest = tag;
            *events = count.events;
        }
    }
    return true;
}

static bool is_lone_tag(const struct query_item *item)
{
    return item->types.count == 0 && item->tags.count == 1;
}

static void take_item(struct search *search, const struct query_item *item)
{
    const char *tag = item->tags.first;
    uint64_t events = 0;
    if (!is_lone_tag(item) && !find_rarest(search, item, &tag, &events))
        return;
    bool by_types = item->types.count > 0 &&
                    (!tag || (events >= LONG_LIST && types_are_rarer(search, item, events)));
    if (!by_types) {
        take_list(search, tag ? BY_TAG : BY_NUMBER, tag,
                  item->types.count + item->tags.count > 1 ? item : NULL);
        return;
    }
    name_list_each (type, item->types)
        take_list(search, BY_TYPE, type, tag ? item : NULL);
}

static void search_free(struct search *search)
{
    vector_free(&search->matches);
    vector_free(&search->copies);
}

bool find_any_event(struct table_call *request, struct slice query, uint64_t after, uint64_t head,
                    uint64_t *number)
{
    struct search search = {request,    after + 1,         head,
                            .limit = 1, .share = SIZE_MAX, .keys_left = CONDITION_EVENTS_MAX};
    struct fields items = {query};
    uint64_t found = query.size == 0 ? head : 0;
    for (struct query_item item; found <= after && after < head && !search.is_cut_short &&
                                 take_query_item(&items, &item);) {
        if (is_lone_tag(&item))
            found = count_tag(request, item.tags.first).last;
        else
            take_item(&search, &item);
        found = search.matches.count > 0 ? search.matches.items[0].number : found;
    }
    search_free(&search);
    *number = found > after ? found : 0;
    return *number || !search.is_cut_short ||
           FAIL(&request->error, ERROR_INVALID,
                "the condition needs a look at more than the limit of %d events: give it a later "
                "`after`, or a rarer tag",
                CONDITION_EVENTS_MAX);
}

/* The number of the event that has this version, from 1 up to the tag's count. */
static uint64_t number_of_version(struct table_call *request, const char *tag,
                                  struct tag_count count, uint64_t version)
{
    struct list list;
    uint64_t low = 1, high = count.last;
    if (count.events - version < LONG_LIST) {
        bool more = list_from(&list, request, BY_TAG, tag, high, true);
        while (more && version_at(&list) > version)
            more = walk_on(&list.walk);
        return more ? number_at(&list) : 0;
    }
    for (uint64_t middle = low;
         low <= high && list_from(&list, request, BY_TAG, tag, middle, false);
         middle = low + (high - low) / 2) {
        if (version_at(&list) == version)
            return number_at(&list);
        if (version_at(&list) < version)
            low = number_at(&list) + 1;
        else
            high = middle - 1;
    }
    return 0;
}

static void start_at_version(struct table_call *request, struct event_search *search)
{
    struct query_item item;
    if (!take_query_item(&(struct fields){search->query}, &item) || item.tags.count != 1 ||
        (search->version == 1 && !search->is_backwards))
        return;
    struct tag_count count = count_tag(request, item.tags.first);
    uint64_t number = search->version > count.events
                          ? count.last + 1
                          : number_of_version(request, item.tags.first, count, search->version);
    *(search->is_backwards ? &search->last : &search->first) = number;
}

static size_t count_lists(struct slice query)
{
    size_t lists = 0;
    struct fields items = {query};
    for (struct query_item item; take_query_item(&items, &item);)
        lists += item.tags.count > 0 ? 1 : MAX(item.types.count, 1);
    return MAX(lists, 1);
}

static int by_number(const void *left, const void *right, void *is_backwards)
{
    const struct match *a = left, *b = right;
    return ((a->number > b->number) - (a->number < b->number)) * (*(bool *)is_backwards ? -1 : 1);
}

/* Returns the number to go on from if the page is full before the matches are spent, or else 0. */
static uint64_t put_matches(struct search *search)
{
    struct table_call *request = search->request;
    uint64_t previous = 0, given = 0;
    vector_each (match, &search->matches) {
        if (match->number == previous || match->number < search->first ||
            match->number > search->last)
            continue;
        if (given == search->limit ||
            (given > 0 && request->answer->count >= request->answer_bytes))
            return match->number;
        struct slice stored = match->size > 0
                                  ? slice_borrow(search->copies.items + match->at, match->size)
                                  : get_event(request, match->number);
        put_u64(request->answer, match->number);
        put_u64(request->answer, match->version);
        append_bytes(request->answer, stored.data, stored.size);
        previous = match->number;
        given++;
    }
    return 0;
}

void search_events(struct table_call *request, struct event_search wanted)
{
    struct event_page page = store_head(request);
    if (wanted.version)
        start_at_version(request, &wanted);
    size_t lists = count_lists(wanted.query);
    struct search search = {request,
                            MAX(wanted.first, 1),
                            MIN(wanted.last, page.head),
                            wanted.is_backwards,
                            .limit = MAX(wanted.limit, 1),
                            .share = request->answer_bytes / lists,
                            .keys_min = lists > 1 ? SHARED_KEYS_MIN : 1,
                            .keys_left = SIZE_MAX,
                            .copy_bytes = request->answer_bytes};
    struct fields items = {wanted.query};
    vector_reserve(&search.matches, USUAL_MATCHES);
    vector_reserve(&search.copies, USUAL_BYTES);
    if (wanted.query.size == 0)
        take_list(&search, BY_NUMBER, NULL, NULL);
    for (struct query_item item; take_query_item(&items, &item);)
        take_item(&search, &item);
    if (search.lists > 1 && search.matches.count > 1)
        qsort_r(search.matches.items, search.matches.count, sizeof *search.matches.items, by_number,
                &search.is_backwards);

    vector_reserve(request->answer,
                   sizeof page + search.copies.count + search.matches.count * 2 * sizeof(uint64_t));
    request->answer->count = sizeof page;
    page.resume = put_matches(&search);
    if (!page.resume && search.is_cut_short)
        page.resume = search.is_backwards ? search.first - 1 : search.last + 1;
    if (page.resume < wanted.first || page.resume > MIN(wanted.last, page.head))
        page.resume = 0;
    memcpy(request->answer->items, &page, sizeof page);
    search_free(&search);
}
