/* Events and queries to and from JSON. It prints nothing.
 *
 * An unknown or repeated key is an error, since a typo must not turn a condition into another. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/vector.h"
#include "client/cutlog.h"

/* Owns all that has been parsed into it. All zero is empty. Free it after a failure too. */
struct parsed_json {
    VECTOR(cutlog_event) events;
    VECTOR(void *) blocks;
};

void parsed_json_free(struct parsed_json *parsed);

/* {"items":[{"types":[..],"tags":[..]}]}, where any key may be left out. */
bool query_from_json(struct parsed_json *parsed, json_t *value, cutlog_event_query *query,
                     struct error *error);
bool query_from_text(struct parsed_json *parsed, const char *text, cutlog_event_query *query,
                     struct error *error);

/* Adds to `parsed->events`. It takes what put_event_json writes, and ignores the positions. */
bool event_from_json(struct parsed_json *parsed, json_t *value, struct error *error);
/* The same for objects with any white space between them. An error names the line. */
bool events_from_lines(struct parsed_json *parsed, const char *text, size_t size,
                       struct error *error);

/* "position" is its number in its store. It has "version" only if it was read from a stream. */
void put_event_json(byte_vector *out, const cutlog_event *event);
