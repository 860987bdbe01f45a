#include "cli/event_json.h"

#include <mbedtls/base64.h>

#include "base/limits.h"
#include "base/memory.h"
#include "cli/json_text.h"
#include "wire/names.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* No number is used, so a large one must not hide what is really wrong. */
#define PARSE_FLAGS                                                                                \
    (JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL)

static void *new_block(struct parsed_json *parsed, size_t count, size_t size)
{
    return vector_push(&parsed->blocks, allocate_zeroed(count + 1, size));
}

void parsed_json_free(struct parsed_json *parsed)
{
    vector_each (block, &parsed->blocks)
        free(*block);
    vector_free(&parsed->blocks);
    vector_free(&parsed->events);
}

static char *keep_string(struct parsed_json *parsed, const json_t *string)
{
    size_t size = json_string_length(string);
    return memcpy(new_block(parsed, size, 1), json_string_value(string), size);
}

/* Null counts as left out, as that is how some languages write an empty list. */
static json_t *member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

struct shape {
    const char *name, *example;
    const char *keys[8];
};

static bool has_shape(json_t *value, const struct shape *shape, struct error *error)
{
    if (!json_is_object(value))
        return FAIL(error, ERROR_INVALID, "%s is an object such as %s", shape->name,
                    shape->example);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const char *key = json_object_iter_key(at), *const *known = shape->keys;
        while (*known && strcmp(*known, key) != 0)
            known++;
        if (!*known)
            return FAIL(error, ERROR_INVALID, "unknown key \"%.64s\": %s is such as %s",
                        has_control_character(key) ? "?" : key, shape->name, shape->example);
    }
    return true;
}

static bool take_name(struct parsed_json *parsed, const json_t *value, const char *kind,
                      const char **name, struct error *error)
{
    if (!json_is_string(value))
        return FAIL(error, ERROR_INVALID, "a %s must be a string", kind);
    *name = keep_string(parsed, value);
    if (strlen(*name) != json_string_length(value))
        return FAIL(error, ERROR_INVALID, "a %s cannot have a NUL", kind);
    return name_is_valid(kind, *name, error);
}

static bool take_names(struct parsed_json *parsed, const json_t *list, const char *kind,
                       const char *const **names, size_t *count, struct error *error)
{
    if (list && !json_is_array(list))
        return FAIL(error, ERROR_INVALID, "\"%ss\" must be an array of strings", kind);
    *count = json_array_size(list);
    const char **taken = new_block(parsed, *count, sizeof *taken);
    *names = taken;
    for (size_t i = 0; i < *count; i++)
        if (!take_name(parsed, json_array_get(list, i), kind, &taken[i], error))
            return false;
    return true;
}

#define ITEM_EXAMPLE "{\"types\":[\"Paid\"],\"tags\":[\"order:17\"]}"

static bool take_item(struct parsed_json *parsed, json_t *value, cutlog_item *item,
                      struct error *error)
{
    static const struct shape shape = {"a query's item", ITEM_EXAMPLE, {"types", "tags"}};
    return has_shape(value, &shape, error) &&
           take_names(parsed, member(value, "types"), "type", &item->types, &item->type_count,
                      error) &&
           take_names(parsed, member(value, "tags"), "tag", &item->tags, &item->tag_count, error);
}

bool query_from_json(struct parsed_json *parsed, json_t *value, cutlog_event_query *query,
                     struct error *error)
{
    static const struct shape shape = {"a query", "{\"items\":[" ITEM_EXAMPLE "]}", {"items"}};
    if (!has_shape(value, &shape, error))
        return false;
    json_t *list = member(value, "items");
    if (list && !json_is_array(list))
        return FAIL(error, ERROR_INVALID, "\"items\" must be an array");
    cutlog_item *items = new_block(parsed, json_array_size(list), sizeof *items);
    *query = (cutlog_event_query){items, json_array_size(list)};
    for (size_t i = 0; i < query->count; i++)
        if (!take_item(parsed, json_array_get(list, i), &items[i], error))
            return false;
    return true;
}

/* Files that were joined may have a byte-order mark each. */
static const char *skip_blanks(const char *at, const char *end)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    for (;;) {
        if (at < end && *at && strchr(" \t\r\n", *at))
            at++;
        else if ((size_t)(end - at) >= mark && memcmp(at, BYTE_ORDER_MARK, mark) == 0)
            at += mark;
        else
            return at;
    }
}

static bool fail_syntax(const json_error_t *syntax, struct error *error)
{
    return FAIL(error, ERROR_INVALID, "not valid JSON%s: %s",
                json_error_code(syntax) == json_error_invalid_utf8 ? " in UTF-8" : "",
                syntax->text);
}

bool query_from_text(struct parsed_json *parsed, const char *text, cutlog_event_query *query,
                     struct error *error)
{
    json_error_t syntax;
    json_t *value = json_loads(skip_blanks(text, text + strlen(text)), PARSE_FLAGS, &syntax);
    bool ok = value ? query_from_json(parsed, value, query, error) : fail_syntax(&syntax, error);
    json_decref(value);
    return ok;
}

static bool take_base64(struct parsed_json *parsed, const json_t *value, cutlog_event *event,
                        struct error *error)
{
    const char *text = json_string_value(value);
    size_t size = json_string_length(value);
    unsigned char *data = new_block(parsed, size, 1);
    event->data = data;
    /* mbedtls drops an incomplete last group in silence. */
    return (text && size % 4 == 0 && !strpbrk(text, " \r\n") &&
            mbedtls_base64_decode(data, size, &event->size, (const unsigned char *)text, size) ==
                0) ||
           FAIL(error, ERROR_INVALID, "\"data_base64\" must be a string of padded base64");
}

static bool take_data(struct parsed_json *parsed, const json_t *object, cutlog_event *event,
                      struct error *error)
{
    const json_t *text = member(object, "data"), *base64 = member(object, "data_base64");
    if (text && base64)
        return FAIL(error, ERROR_INVALID, "give \"data\" or \"data_base64\", not both");
    if (base64)
        return take_base64(parsed, base64, event, error);
    if (text && !json_is_string(text))
        return FAIL(error, ERROR_INVALID,
                    "\"data\" must be a string, so that its bytes are kept exactly. To store JSON, "
                    "quote it, as `jq -c '.data |= tojson'` does");
    event->data = text ? keep_string(parsed, text) : "";
    event->size = json_string_length(text);
    return true;
}

bool event_from_json(struct parsed_json *parsed, json_t *value, struct error *error)
{
    static const struct shape shape = {
        "an event",
        "{\"type\":\"Paid\",\"tags\":[\"order:17\"],\"data\":\"7.00\"}",
        {"type", "tags", "data", "data_base64", "position", "log_position", "version"}};
    cutlog_event event = {0};
    if (parsed->events.count == APPEND_EVENTS_MAX)
        return FAIL(error, ERROR_INVALID, "an append is over the limit of %d events",
                    APPEND_EVENTS_MAX);
    if (!has_shape(value, &shape, error))
        return false;
    if (!member(value, "type"))
        return FAIL(error, ERROR_INVALID, "an event needs a \"type\"");
    if (!take_name(parsed, member(value, "type"), "type", &event.type, error) ||
        !take_names(parsed, member(value, "tags"), "tag", &event.tags, &event.tag_count, error) ||
        !take_data(parsed, value, &event, error))
        return false;
    vector_push(&parsed->events, event);
    return true;
}

static bool fail_at(const char *text, const char *at, struct error *error)
{
    struct error cause = *error;
    size_t line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return FAIL(error, cause.code, "line %zu: %s", line, cause.message);
}

bool events_from_lines(struct parsed_json *parsed, const char *text, size_t size,
                       struct error *error)
{
    const char *end = text + size;
    json_error_t syntax;
    for (const char *at = text; (at = skip_blanks(at, end)) < end; at += syntax.position) {
        json_t *value =
            json_loadb(at, (size_t)(end - at), PARSE_FLAGS | JSON_DISABLE_EOF_CHECK, &syntax);
        bool ok = value ? event_from_json(parsed, value, error) : fail_syntax(&syntax, error);
        json_decref(value);
        if (!ok)
            return fail_at(text, at, error);
    }
    return true;
}

void put_event_json(byte_vector *out, const cutlog_event *event)
{
    put_json_syntax(out, "{\"position\":");
    put_json_number(out, event->number);
    put_json_syntax(out, ",\"log_position\":");
    put_json_number(out, event->position);
    if (event->version) {
        put_json_syntax(out, ",\"version\":");
        put_json_number(out, event->version);
    }
    put_json_syntax(out, ",\"type\":");
    put_json_string(out, event->type);
    put_json_tags(out, event->tags, event->tag_count);
    put_json_data(out, event->data, event->size);
    put_json_syntax(out, "}");
}
