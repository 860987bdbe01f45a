#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/memory.h"
#include "cli/command.h"
#include "wire/names.h"

#define READ_BYTES (256 * KIB)
/* The longest line with its CR, and one more read. */
#define BUFFER_BYTES (RECORD_BYTES_MAX + 1 + READ_BYTES)

enum { LINES_IN_AN_APPEND_MAX = 512, CHECK_FOR_FAILURE_MS = 200 };

struct appender {
    cutlog *log;
    int shard;
    bool json;
    cutlog_record model; /* Has the topic and tags. */
    cutlog_record lines[LINES_IN_AN_APPEND_MAX];
    size_t line_count;
    uint64_t lines_read;
    /* Written by the callbacks. */
    uint64_t stored;
    int output_errno;
    atomic_bool has_failed;
};

struct group {
    struct appender *appender;
    size_t count;
};

static void on_done(void *context, cutlog_status status, uint64_t position)
{
    struct group *group = context;
    struct appender *appender = group->appender;
    if (status != CUTLOG_OK) {
        appender->has_failed = true;
    } else {
        appender->stored += group->count;
        for (size_t i = 0; appender->json && i < group->count; i++)
            printf("{\"position\":%" PRIu64 "}\n", position + i);
        if ((fflush(stdout) != 0 || ferror(stdout)) && !appender->has_failed) {
            appender->output_errno = errno;
            appender->has_failed = true;
        }
    }
    free(group);
}

static bool send_lines(struct appender *appender, struct error *error)
{
    if (appender->line_count == 0)
        return true;
    struct group *group = NEW(struct group);
    *group = (struct group){appender, appender->line_count};
    appender->line_count = 0;
    if (cutlog_append_async(appender->log, appender->shard, appender->lines, group->count, on_done,
                            group) == CUTLOG_OK)
        return true;
    free(group);
    return FAIL(error, ERROR_INVALID, "%s", cutlog_error());
}

static bool refuse_long_line(struct appender *appender, struct error *error)
{
    return send_lines(appender, error) &&
           FAIL(error, ERROR_INVALID,
                "line %" PRIu64 " is over a record's limit of %zu MiB (%zu bytes)",
                appender->lines_read + 1, RECORD_BYTES_MAX / MIB, RECORD_BYTES_MAX);
}

static bool add_line(struct appender *appender, const char *line, size_t size, struct error *error)
{
    if (size > RECORD_BYTES_MAX)
        return refuse_long_line(appender, error);
    cutlog_record *record = &appender->lines[appender->line_count++];
    record->data = line;
    record->size = size;
    appender->lines_read++;
    return appender->line_count < LENGTH(appender->lines) || send_lines(appender, error);
}

/* Waits for input, but not once an append has failed. Returns 0 at the end, and -1 on failure. */
static ssize_t read_more(const struct appender *appender, int input, char *buffer,
                         struct error *error)
{
    struct pollfd watched = {.fd = input, .events = POLLIN};
    while (!appender->has_failed && poll(&watched, 1, CHECK_FOR_FAILURE_MS) == 0)
        continue;
    if (appender->has_failed) {
        error_set(error, ERROR_UNAVAILABLE, "an append failed");
        return -1;
    }
    ssize_t size = read(input, buffer, READ_BYTES);
    if (size < 0)
        error_set(error, ERROR_INVALID, "cannot read the input: %s", strerror(errno));
    return size;
}

static bool append_lines(struct appender *appender, int input, char *buffer, struct error *error)
{
    size_t held = 0; /* Of a line whose end has not come. */
    for (ssize_t size; (size = read_more(appender, input, buffer + held, error)) != 0;) {
        if (size < 0)
            return false;
        char *line = buffer, *end = buffer + held + size;
        for (char *newline, *from = buffer + held;
             (newline = memchr(from, '\n', (size_t)(end - from))); from = line = newline + 1) {
            size_t carriage_return = newline > line && newline[-1] == '\r';
            if (!add_line(appender, line, (size_t)(newline - line) - carriage_return, error))
                return false;
        }
        held = (size_t)(end - line);
        if (held > RECORD_BYTES_MAX + 1)
            return refuse_long_line(appender, error);
        if (!send_lines(appender, error))
            return false;
        memmove(buffer, line, held);
    }
    return held == 0 || (add_line(appender, buffer, held, error) && send_lines(appender, error));
}

static bool append_whole(struct appender *appender, int input, char *buffer, struct error *error)
{
    size_t held = 0;
    for (ssize_t size; (size = read_more(appender, input, buffer + held, error)) != 0;) {
        if (size < 0)
            return false;
        held += (size_t)size;
        if (held > RECORD_BYTES_MAX)
            return FAIL(error, ERROR_INVALID,
                        "the input is over a record's limit of %zu MiB (%zu bytes)",
                        RECORD_BYTES_MAX / MIB, RECORD_BYTES_MAX);
    }
    return add_line(appender, buffer, held, error) && send_lines(appender, error);
}

static int append_all(struct appender *appender, int input, bool whole)
{
    for (size_t i = 0; i < LENGTH(appender->lines); i++)
        appender->lines[i] = appender->model;
    /* Without its output, the caller must still hear how much was stored. */
    signal(SIGPIPE, SIG_IGN);
    struct error error;
    char *buffer = reallocate(NULL, BUFFER_BYTES);
    bool ok = (whole ? append_whole : append_lines)(appender, input, buffer, &error);
    free(buffer);
    if (cutlog_flush(appender->log) != CUTLOG_OK)
        ok = FAIL(&error, ERROR_UNAVAILABLE, "%s", cutlog_error());
    else if (appender->output_errno)
        ok = FAIL(&error, ERROR_UNAVAILABLE, "cannot write the output: %s",
                  strerror(appender->output_errno));
    if (ok)
        return EXIT_DONE;
    if (appender->stored == 0)
        return failure("%s", error.message);
    return failure("%s. The input up to line %" PRIu64 " is stored", error.message,
                   appender->stored);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"tag", required_argument, NULL, 't'},
                                            {"whole", no_argument, NULL, 'w'},
                                            {"shard", required_argument, NULL, 's'},
                                            CLIENT_OPTIONS,
                                            {0}};
    static struct appender appender = {.shard = CUTLOG_ANY_SHARD};
    struct client_flags flags = {0};
    struct tag_list tags = {0};
    bool whole = false;
    for (int option; (option = next_option(argc, argv, options, &flags)) != -1;) {
        if (option == 't')
            tag_option(&tags);
        else if (option == 's')
            appender.shard = (int)number_option("shard", 0, INT32_MAX);
        else
            whole = true;
    }
    const char *topic = next_operand(argc, argv), *path = next_operand(argc, argv);
    expect_no_more_operands(argc, argv);
    struct error error;
    if (!topic)
        usage_error("name the topic to append to");
    if (!topic_is_writable(topic, &error))
        return failure("%s", error.message);

    int input = path && strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (input < 0)
        return failure("cannot open %s: %s", path, strerror(errno));
    appender.model = (cutlog_record){.topic = topic, .tags = tags.tags, .tag_count = tags.count};
    appender.json = flags.json;
    appender.log = open_client(&flags);
    int status = appender.log ? append_all(&appender, input, whole) : EXIT_FAILED;
    cutlog_close(appender.log);
    return status;
}

const struct command append_command = {
    "append", "Append a record for each line of a file or of standard input",
    "Usage: cutlog append TOPIC [FILE] [OPTION]...\n"
    "\n"
    "Lines are sent as they arrive, without their LF or CRLF. The command ends when all of them\n"
    "are durable. A topic comes into being with its first record.\n"
    "\n"
    "  --tag TAG            Label each record; up to 32 times\n"
    "  --whole              Append the whole input as one record, of up to 4 MiB\n"
    "  --shard N            Append to this shard\n"
    "  --json               Print {\"position\":N} as each record is acknowledged\n" CLIENT_HELP
    "\n"
    "Examples:\n"
    "  echo '{\"paid\":12}' | cutlog append orders --tag order:17 --json\n"
    "  tail -F app.log | cutlog append logs/app\n"
    "  cutlog append images logo.png --whole\n",
    run};
