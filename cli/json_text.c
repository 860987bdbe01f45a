#include "cli/json_text.h"

#include <inttypes.h>
#include <jansson.h>
#include <mbedtls/base64.h>

#include "base/check.h"

static int put(const char *text, size_t size, void *out)
{
    append_bytes(out, text, size);
    return 0;
}

static void put_value(byte_vector *out, json_t *value)
{
    CHECK(json_dump_callback(value, put, out, JSON_ENCODE_ANY) == 0);
    json_decref(value);
}

void put_json_syntax(byte_vector *out, const char *text)
{
    append_bytes(out, text, strlen(text));
}

void put_json_number(byte_vector *out, uint64_t number)
{
    char digits[sizeof "18446744073709551615"];
    append_bytes(out, digits, (size_t)snprintf(digits, sizeof digits, "%" PRIu64, number));
}

void put_json_string(byte_vector *out, const char *text)
{
    put_value(out, json_string(text));
}

void put_json_tags(byte_vector *out, const char *const *tags, size_t count)
{
    put_json_syntax(out, ",\"tags\":[");
    for (size_t i = 0; i < count; i++) {
        put_json_syntax(out, i > 0 ? "," : "");
        put_json_string(out, tags[i]);
    }
    put_json_syntax(out, "]");
}

void put_json_data(byte_vector *out, const void *data, size_t size)
{
    json_t *text = json_stringn(size > 0 ? data : "", size);
    if (text) {
        put_json_syntax(out, ",\"data\":");
        put_value(out, text);
        return;
    }
    put_json_syntax(out, ",\"data_base64\":\"");
    size_t room = (size / 3 + 1) * 4 + 1, written;
    vector_reserve(out, room);
    CHECK(mbedtls_base64_encode(out->items + out->count, room, &written, data, size) == 0);
    out->count += written;
    put_json_syntax(out, "\"");
}
