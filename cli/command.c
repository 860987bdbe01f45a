#include "cli/command.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/config.h"
#include "cli/units.h"
#include "wire/names.h"

const struct command *current_command;

static void complain(const char *format, va_list arguments)
{
    fflush(stdout);
    fputs("cutlog: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try `cutlog %s%s--help`.\n", current_command ? current_command->name : "",
            current_command ? " " : "");
    exit(EXIT_USAGE);
}

int failure(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return EXIT_FAILED;
}

bool refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return false;
}

bool succeeded(cutlog_status status)
{
    return status == CUTLOG_OK || refuse("%s", cutlog_error());
}

int exit_status_of(cutlog_status status)
{
    return succeeded(status) ? EXIT_DONE : status == CUTLOG_CONFLICT ? EXIT_CONDITION : EXIT_FAILED;
}

uint64_t duration_option(const char *name, uint64_t highest)
{
    uint64_t duration;
    if (!parse_duration(optarg, &duration))
        usage_error("--%s takes a duration such as 500ms, 30s, 5m, 12h or 30d, not \"%s\"", name,
                    optarg);
    if (duration < MILLISECOND)
        usage_error("--%s must be at least 1ms", name);
    if (duration > highest)
        usage_error("--%s %s is over the limit of %s", name, optarg,
                    format_milliseconds(highest / MILLISECOND).text);
    return duration;
}

uint64_t seconds_option(const char *name, bool may_be_zero)
{
    char *end;
    double seconds = strtod(optarg, &end);
    if (*end || end == optarg || !(seconds >= 0 && seconds <= 1e6) ||
        (seconds == 0 && !may_be_zero))
        usage_error("--%s takes a positive number, not \"%s\"", name, optarg);
    return (uint64_t)(seconds * SECOND);
}

int next_option(int argc, char **argv, const struct option *options, struct client_flags *flags)
{
    for (;;) {
        int option = getopt_long(argc, argv, ":h", options, NULL);
        if (option == OPTION_HELP) {
            printf("%s.\n\n%s", current_command->summary, current_command->help);
            exit(finish_output(EXIT_DONE));
        } else if (option == ':') {
            usage_error("%s needs a value", argv[optind - 1]);
        } else if (option == '?' && strncmp(argv[optind - 1], "--", 2) == 0) {
            usage_error("unknown option %s", argv[optind - 1]);
        } else if (option == '?') {
            usage_error("unknown option -%c", optopt);
        } else if (flags && option == OPTION_URL) {
            flags->url = optarg;
        } else if (flags && option == OPTION_JSON) {
            flags->json = true;
        } else if (flags && option == OPTION_TIMEOUT) {
            flags->options.timeout_ms =
                (uint32_t)(duration_option("timeout", UINT32_MAX * MILLISECOND) / MILLISECOND);
        } else {
            return option;
        }
    }
}

struct client_flags parse_client_flags(int argc, char **argv)
{
    static const struct option options[] = {CLIENT_OPTIONS, {0}};
    struct client_flags flags = {0};
    (void)next_option(argc, argv, options, &flags);
    return flags;
}

const char *next_operand(int argc, char **argv)
{
    return optind < argc ? argv[optind++] : NULL;
}

const char *required_operand(int argc, char **argv, const char *what)
{
    const char *operand = next_operand(argc, argv);
    if (!operand)
        usage_error("give %s", what);
    return operand;
}

uint64_t number_operand(int argc, char **argv, const char *what, uint64_t lowest, uint64_t highest)
{
    const char *operand = required_operand(argc, argv, what);
    uint64_t value;
    if (!parse_number(operand, &value) || value < lowest || value > highest)
        usage_error("expected %s, not \"%s\"", what, operand);
    return value;
}

void expect_no_more_operands(int argc, char **argv)
{
    if (optind < argc)
        usage_error("unexpected argument \"%s\"", argv[optind]);
}

uint64_t number_option(const char *name, uint64_t lowest, uint64_t highest)
{
    uint64_t value;
    if (parse_number(optarg, &value) && value >= lowest && value <= highest)
        return value;
    if (highest >= INT64_MAX)
        usage_error("--%s takes a whole number from %" PRIu64 ", not \"%s\"", name, lowest, optarg);
    usage_error("--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", name,
                lowest, highest, optarg);
}

uint64_t bytes_option(const char *name, uint64_t lowest, uint64_t highest)
{
    uint64_t value;
    if (!parse_bytes(optarg, &value))
        usage_error("--%s takes a size such as 128, 4K or 2G, not \"%s\"", name, optarg);
    if (value < lowest)
        usage_error("--%s must be at least %s", name, format_bytes(lowest).text);
    if (value > highest)
        usage_error("--%s %s is over the limit of %s", name, optarg, format_bytes(highest).text);
    return value;
}

enum policy policy_option(void)
{
    enum policy policy;
    if (!parse_policy(optarg, &policy))
        usage_error("--policy is mask, finalize or replace, not \"%s\"", optarg);
    return policy;
}

const char *sole_option(const char *name, const char *earlier)
{
    if (earlier)
        usage_error("--%s may be given only once", name);
    return optarg;
}

char *address_argument(const char *text)
{
    struct error error;
    char *address = parse_node_address(text, &error);
    if (!address)
        usage_error("%s", error.message);
    return address;
}

void tag_option(struct tag_list *list)
{
    struct error error;
    if (list->count == TAGS_MAX)
        exit(failure("more tags than the limit of %d", TAGS_MAX));
    if (!name_is_valid("tag", optarg, &error))
        exit(failure("%s", error.message));
    list->tags[list->count++] = optarg;
}

cutlog *open_client(const struct client_flags *flags)
{
    cutlog *log;
    cutlog_status status = cutlog_open(flags->url, &flags->options, &log);
    if (status == CUTLOG_INVALID)
        usage_error("%s", cutlog_error());
    if (status != CUTLOG_OK)
        failure("%s\nStart a local one with `cutlog dev`, or name one with --url.", cutlog_error());
    return log;
}

void print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT | JSON_REAL_PRECISION(12));
    putchar('\n');
    json_decref(value);
}

bool flush_output(void)
{
    return fflush(stdout) == 0 && !ferror(stdout);
}

bool output_is_open(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) <= 0;
}

int finish_output(int status)
{
    if (!flush_output())
        return failure("cannot write the output: %s", strerror(errno));
    return status;
}
