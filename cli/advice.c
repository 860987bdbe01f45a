#include "cli/advice.h"

#include <stdio.h>

#include "base/memory.h"

#define SAFE_IN_A_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,"

/* Any one that is up will do. */
enum { URL_ADDRESSES_MAX = 7 };

static void put_text(byte_vector *out, const char *text)
{
    append_bytes(out, text, strlen(text));
}

static void put_word(byte_vector *out, const char *before, const char *word)
{
    const char *quote = word[strspn(word, SAFE_IN_A_SHELL)] ? "'" : "";
    put_text(out, before);
    put_text(out, quote);
    for (; *word; word++) {
        if (*word == '\'')
            put_text(out, "'\\''");
        else
            append_bytes(out, word, 1);
    }
    put_text(out, quote);
}

static char *finish(byte_vector *out)
{
    append_string(out, "");
    return (char *)out->items;
}

char *advise_serve(const char *program, const char *config, const char *directory, uint32_t number)
{
    byte_vector out = {0};
    put_word(&out, "", program);
    put_text(&out, " serve");
    if (config)
        put_word(&out, " --config ", config);
    put_word(&out, " --data ", directory);
    /* With its number given, a node whose directory has gone does not found a cluster of its own.
     */
    char option[32];
    snprintf(option, sizeof option, " --node %u", number);
    put_text(&out, option);
    return finish(&out);
}

char *advise_replace(const struct layout *layout, uint32_t number, const char *directory)
{
    char start[64];
    snprintf(start, sizeof start, "cutlog node replace %u --data ", number);
    byte_vector out = {0};
    put_word(&out, start, directory);
    size_t listed = 0;
    vector_each (node, &layout->nodes)
        if (node->facts.number != number && node->facts.standing < NODE_LOST &&
            listed < URL_ADDRESSES_MAX)
            put_word(&out, listed++ ? "," : " --url ", node->address);
    return finish(&out);
}
