/* `cutlog file`: files of any size, kept by name in the log. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/progress.h"
#include "cli/replacement.h"
#include "cli/units.h"

enum { GET_ATTEMPTS_MAX = 5 };

struct request {
    struct client_flags flags;
    const char *base, *name;
    const char *path; /* NULL for standard input or output. */
};

enum operands { NO_OPERANDS, NAME_ONLY, NAME_AND_PATH };

static struct request parse_request(int argc, char **argv, enum operands operands)
{
    static const struct option options[] = {
        {"topic", required_argument, NULL, 't'}, CLIENT_OPTIONS, {0}};
    struct request request = {.base = "files"};
    while (next_option(argc, argv, options, &request.flags) != -1)
        request.base = optarg;
    if (operands != NO_OPERANDS)
        request.name = required_operand(argc, argv, "the file's name");
    const char *path = operands == NAME_AND_PATH ? next_operand(argc, argv) : NULL;
    request.path = path && strcmp(path, "-") != 0 ? path : NULL;
    expect_no_more_operands(argc, argv);
    return request;
}

static int finish(cutlog *log, bool ok)
{
    cutlog_close(log);
    return finish_output(ok ? EXIT_DONE : EXIT_FAILED);
}

static void print_file_as_json(const cutlog_file *file)
{
    char checksum[sizeof "ffffffff"];
    snprintf(checksum, sizeof checksum, "%08" PRIx32, file->checksum);
    struct time_text time = format_time(file->time);
    print_json(json_pack("{ss sI ss sI ss*}", "name", file->name, "size", (json_int_t)file->size,
                         "crc32c", checksum, "position", (json_int_t)file->positions.end, "time",
                         file->time ? time.text : NULL));
}

static bool put(cutlog *log, const struct request *request, int input)
{
    cutlog_progress progress = terminal_progress();
    cutlog_file file;
    cutlog_status status =
        cutlog_put_file(log, request->base, request->name, input, &progress, &file);
    end_progress();
    if (status == CUTLOG_OK && request->flags.json)
        print_file_as_json(&file);
    return succeeded(status);
}

static int run_put(int argc, char **argv)
{
    struct request request = parse_request(argc, argv, NAME_AND_PATH);
    int input = request.path ? open(request.path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (input < 0)
        return failure("cannot open %s: %s", request.path, strerror(errno));
    cutlog *log = open_client(&request.flags);
    return finish(log, log && put(log, &request, input));
}

/* A put that overtakes it costs only time, if what was written can be taken back. */
static bool fetch(cutlog *log, const struct request *request, const struct replacement *output,
                  cutlog_file *file)
{
    cutlog_progress progress = terminal_progress();
    cutlog_status status;
    int attempts = 0;
    do
        status = cutlog_get_file(log, request->base, request->name, output->fd, &progress, file);
    while (status == CUTLOG_CONFLICT && ++attempts < GET_ATTEMPTS_MAX &&
           replacement_restart(output));
    end_progress();
    return succeeded(status);
}

static int run_get(int argc, char **argv)
{
    struct request request = parse_request(argc, argv, NAME_AND_PATH);
    if (request.flags.json && !request.path)
        usage_error("--json needs a FILE to write to");
    /* The output comes first, or /dev/fd/N could name one of the client's sockets. */
    struct replacement output = {.fd = STDOUT_FILENO};
    bool is_open = !request.path || replacement_begin(&output, request.path);
    cutlog *log = is_open ? open_client(&request.flags) : NULL;
    cutlog_file file = {0};
    bool ok = log && fetch(log, &request, &output, &file);
    if (request.path)
        ok = replacement_end(&output, ok);
    if (ok && request.flags.json)
        print_file_as_json(&file);
    return finish(log, ok);
}

#define FILE_COLUMNS "%-11s %-21s %s\n"

static void print_file_row(const cutlog_file *file)
{
    printf(FILE_COLUMNS, format_bytes(file->size).text, format_time_briefly(file->time).text,
           file->name);
}

static bool list(cutlog *log, const struct request *request)
{
    cutlog_file *files;
    size_t count;
    if (!succeeded(cutlog_files(log, request->base, NULL, &files, &count)))
        return false;
    if (!request->flags.json)
        printf(FILE_COLUMNS, "SIZE", "STORED", "NAME");
    for (size_t i = 0; i < count; i++)
        (request->flags.json ? print_file_as_json : print_file_row)(&files[i]);
    free(files);
    return true;
}

static int run_list(int argc, char **argv)
{
    struct request request = parse_request(argc, argv, NO_OPERANDS);
    cutlog *log = open_client(&request.flags);
    return finish(log, log && list(log, &request));
}

static int run_delete(int argc, char **argv)
{
    struct request request = parse_request(argc, argv, NAME_ONLY);
    cutlog *log = open_client(&request.flags);
    bool ok = log && succeeded(cutlog_delete_file(log, request.base, request.name));
    if (ok && request.flags.json)
        print_json(json_pack("{ss sb}", "name", request.name, "deleted", true));
    return finish(log, ok);
}

#define TOPIC_HELP "  --topic TOPIC        Where the files are kept (default: files)\n"
#define JSON_HELP "  --json               Print name, size, crc32c, position and time\n"

const struct command file_put_command = {
    "file put", "Store a file of any size under a name",
    "Usage: cutlog file put NAME [FILE] [OPTION]...\n"
    "\n"
    "Reads FILE, or standard input. Any file of that name is replaced in one step, once the new\n"
    "one is durable. Of two puts at once, the one that began later wins.\n"
    "\n" TOPIC_HELP "  --json               Print name, size, crc32c and position\n" CLIENT_HELP
    "\n"
    "Examples:\n"
    "  cutlog file put model.bin ./model.bin\n"
    "  tar c site | cutlog file put backups/site.tar\n",
    run_put};

const struct command file_get_command = {
    "file get", "Fetch a file, and check its size and checksum",
    "Usage: cutlog file get NAME [FILE] [OPTION]...\n"
    "\n"
    "Writes to FILE, which is replaced only once all is there, or to standard output.\n"
    "\n" TOPIC_HELP JSON_HELP CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog file get model.bin ./model.bin\n"
    "  cutlog file get backups/site.tar | tar x\n",
    run_get};

const struct command file_list_command = {"file list", "Show the files, by name",
                                          "Usage: cutlog file list [OPTION]...\n"
                                          "\n" TOPIC_HELP JSON_HELP CLIENT_HELP "\n"
                                          "Example:\n"
                                          "  cutlog file list\n",
                                          run_list};

const struct command file_delete_command = {
    "file delete", "Delete a file, and free its space",
    "Usage: cutlog file delete NAME [OPTION]...\n"
    "\n"
    "Also frees what unfinished puts of that name have left. Records that a hold or a snapshot\n"
    "wants stay, until a later put or delete of the name finds them free.\n"
    "\n" TOPIC_HELP "  --json               Print what was done\n" CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog file delete model.bin\n",
    run_delete};
