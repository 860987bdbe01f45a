/* Turns the public structs into the bytes of wire/events.h. The simulator uses these too. */
#pragma once

#include "client/caller.h"
#include "client/cutlog.h"
#include "wire/events.h"

void put_query(byte_vector *out, cutlog_event_query query);
/* Fills in the call's message, which borrows the store and the key. Free `body` even on failure. */
bool make_append_call(const cutlog_event_append *append, struct msg_call *message,
                      byte_vector *body, struct error *error);
/* The next of a page's entries. Its tags are in `parsed`. False at the end, or if it is broken. */
bool take_entry(struct fields *entries, struct event *parsed, cutlog_event *event);
