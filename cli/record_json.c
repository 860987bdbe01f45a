#include "cli/record_json.h"

#include <stdio.h>

#include "base/limits.h"
#include "cli/json_text.h"
#include "cli/units.h"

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
        put_json_syntax(&text, ",\"time\":\"");
        put_json_syntax(&text, format_time(time).text);
        put_json_syntax(&text, "\",\"topic\":");
        put_json_string(&text, record->topic);
    }
    vector_append(out, text.items, text.count);
}

void print_record_as_json(const cutlog_record *record)
{
    static byte_vector line;
    line.count = 0;
    put_json_syntax(&line, "{\"position\":");
    put_json_number(&line, record->position);
    put_time_and_topic(&line, record);
    put_json_tags(&line, record->tags, record->tag_count);
    put_json_data(&line, record->data, record->size);
    put_json_syntax(&line, "}\n");
    fwrite_unlocked(line.items, 1, line.count, stdout);
}
