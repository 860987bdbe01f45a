/* The object's shape is fixed, so only its strings go through jansson: building and dumping a
 * whole object for each record takes several times as long. */
#include "cli/record_json.h"

#include <inttypes.h>
#include <jansson.h>
#include <mbedtls/base64.h>

#include "base/check.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/vector.h"
#include "cli/units.h"

static int put(const char *text, size_t size, void *out)
{
    vector_append((byte_vector *)out, text, size);
    return 0;
}

static void put_text(byte_vector *out, const char *text)
{
    put(text, strlen(text), out);
}

static void put_value(byte_vector *out, json_t *value)
{
    CHECK(json_dump_callback(value, put, out, JSON_ENCODE_ANY) == 0);
    json_decref(value);
}

static void put_base64(byte_vector *out, const cutlog_record *record)
{
    size_t size = (record->size / 3 + 1) * 4 + 1;
    vector_reserve(out, size);
    CHECK(mbedtls_base64_encode(out->items + out->count, size, &size, record->data, record->size) ==
          0);
    out->count += size;
}

/* Neighbours mostly share their time and topic. */
static void put_time_and_topic(byte_vector *out, const cutlog_record *record)
{
    static byte_vector text;
    static int64_t time;
    static char topic[NAME_BYTES_MAX + 1];
    if (record->time != time || strcmp(record->topic, topic) != 0) {
        time = record->time;
        snprintf(topic, sizeof topic, "%s", record->topic);
        text.count = 0;
        put_text(&text, ",\"time\":\"");
        put_text(&text, format_time(time).text);
        put_text(&text, "\",\"topic\":");
        put_value(&text, json_string(record->topic));
    }
    vector_append(out, text.items, text.count);
}

void print_record_as_json(const cutlog_record *record)
{
    static byte_vector line;
    line.count = 0;
    put_time_and_topic(&line, record);
    put_text(&line, ",\"tags\":[");
    for (size_t i = 0; i < record->tag_count; i++) {
        put_text(&line, i > 0 ? "," : "");
        put_value(&line, json_string(record->tags[i]));
    }
    json_t *text = json_stringn(record->data, record->size);
    if (text) {
        put_text(&line, "],\"data\":");
        put_value(&line, text);
        put_text(&line, "}\n");
    } else {
        put_text(&line, "],\"data_base64\":\"");
        put_base64(&line, record);
        put_text(&line, "\"}\n");
    }
    printf("{\"position\":%" PRIu64, record->position);
    fwrite_unlocked(line.items, 1, line.count, stdout);
}
