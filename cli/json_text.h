/* Writes the parts of JSON that records and events share. Their shapes are fixed, so only strings
 * go through jansson: building and dumping a whole object for each takes several times as long. */
#pragma once

#include "base/vector.h"

/* As it is. */
void put_json_syntax(byte_vector *out, const char *text);
void put_json_number(byte_vector *out, uint64_t number);
/* It must be UTF-8. */
void put_json_string(byte_vector *out, const char *text);

/* These are members that follow another: "tags", and "data" or, if not UTF-8, "data_base64". */
void put_json_tags(byte_vector *out, const char *const *tags, size_t count);
void put_json_data(byte_vector *out, const void *data, size_t size);
