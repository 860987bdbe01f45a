#include "ordering/streams.h"

#include "base/memory.h"

struct range streams_find(const struct streams *streams, const char *stream)
{
    const struct pointer *pointers = streams->pointers.items;
    struct range found = {0};
    while (found.first < streams->pointers.count &&
           strcmp(pointers[found.first].stream, stream) != 0)
        found.first++;
    found.end = found.first;
    while (found.end < streams->pointers.count && strcmp(pointers[found.end].stream, stream) == 0)
        found.end++;
    return found;
}

const struct pointer *streams_first_over(const struct streams *streams, const char *topic,
                                         struct range range)
{
    const struct pointer *first = NULL;
    vector_each (pointer, &streams->pointers)
        if (ranges_overlap(pointer->range, range) &&
            (!first || pointer->range.first < first->range.first) &&
            strcmp(pointer->topic, topic) == 0)
            first = pointer;
    return first;
}

bool streams_cover(const struct streams *streams, const char *topic, struct range range)
{
    vector_each (pointer, &streams->pointers)
        if (pointer->range.first <= range.first && pointer->range.end >= range.end &&
            strcmp(pointer->topic, topic) == 0)
            return true;
    return false;
}

void streams_add(struct streams *streams, const char *stream, const char *topic, struct range range)
{
    vector_push(&streams->pointers,
                (struct pointer){copy_string(stream), copy_string(topic), range});
}

static void free_pointer(struct pointer *pointer)
{
    free(pointer->stream);
    free(pointer->topic);
}

void streams_remove(struct streams *streams, const char *stream)
{
    for (struct range found = streams_find(streams, stream); found.end > found.first; found.end--) {
        free_pointer(&streams->pointers.items[found.first]);
        vector_remove(&streams->pointers, found.first);
    }
}

void streams_free(struct streams *streams)
{
    vector_each (pointer, &streams->pointers)
        free_pointer(pointer);
    vector_free(&streams->pointers);
}
