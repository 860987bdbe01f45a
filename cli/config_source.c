#include "cli/config_source.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory.h"

#define FILE_BYTES_MAX (16 * MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static size_t comment_length(const char *text, bool starts_word)
{
    if (*text == '#' || (starts_word && strncmp(text, "//", 2) == 0))
        return strcspn(text, "\n");
    const char *end = starts_word && strncmp(text, "/*", 2) == 0 ? strstr(text + 2, "*/") : NULL;
    return end ? (size_t)(end + 2 - text) : 0;
}

static void blank(char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        text[i] = text[i] == '\n' ? '\n' : ' ';
}

static void unify_line_ends(char *text)
{
    for (char *at = text; (at = strchr(at, '\r'));)
        *at = at[1] == '\n' ? ' ' : '\n';
}

static bool never_closed(const char *what, const char *path, const char *text, const char *place,
                         struct error *error)
{
    int line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return FAIL(error, ERROR_INVALID, "%s:%d: this %s is never closed", path, line, what);
}

/* libconfuse 3.3 counts a comment's line three times, so it is shown none. It also takes the end
 * of the file for the end of a comment or a section, which would hide a mistake. */
static bool prepare_text(const char *path, char *text, struct error *error)
{
    unify_line_ends(text);
    const char *opened = text;
    int depth = 0;
    char quote = 0;
    for (char *at = text; *at; at++) {
        bool starts_word = at == text || isspace((unsigned char)at[-1]);
        if (!quote)
            blank(at, comment_length(at, starts_word));
        if (quote && *at == '\\' && at[1])
            at++;
        else if (quote)
            quote = (char)(*at == quote ? 0 : quote);
        else if (*at == '"' || *at == '\'')
            quote = *at;
        else if (starts_word && strncmp(at, "/*", 2) == 0)
            return never_closed("comment", path, text, at, error);
        else if (*at == '{' && depth++ == 0)
            opened = at;
        else
            depth -= *at == '}';
    }
    return depth <= 0 || never_closed("section", path, text, opened, error);
}

char *config_source_read(const char *path, struct error *error)
{
    FILE *in = fopen(path, "re");
    char *text = reallocate(NULL, FILE_BYTES_MAX + 1);
    size_t size = in ? fread(text, 1, FILE_BYTES_MAX, in) : 0;
    text[size] = '\0';
    bool ok = in && !ferror(in)
                  ? true
                  : FAIL(error, ERROR_INVALID, "cannot read %s: %s", path, strerror(errno));
    if (ok && (size == FILE_BYTES_MAX || strlen(text) != size))
        ok = FAIL(error, ERROR_INVALID, "%s is not UTF-8 text of under %zu MiB", path,
                  FILE_BYTES_MAX / MIB);
    if (in)
        fclose(in);
    if (ok && strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        blank(text, strlen(BYTE_ORDER_MARK));
    if (ok && prepare_text(path, text, error))
        return text;
    free(text);
    return NULL;
}
