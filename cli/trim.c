#include "cli/command.h"

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"before", required_argument, NULL, 'b'}, CLIENT_OPTIONS, {0}};
    struct client_flags flags = {0};
    uint64_t before = 0;
    while (next_option(argc, argv, options, &flags) != -1)
        before = number_option("before", 1, INT64_MAX);
    const char *topic = next_operand(argc, argv);
    expect_no_more_operands(argc, argv);
    if (!before)
        usage_error("--before is required");

    cutlog *log = open_client(&flags);
    if (!log)
        return EXIT_FAILED;
    int status =
        cutlog_trim(log, topic, before) == CUTLOG_OK ? EXIT_DONE : failure("%s", cutlog_error());
    cutlog_close(log);
    if (status == EXIT_DONE && flags.json)
        print_json(json_pack("{ss? sI}", "topic", topic, "before", (json_int_t)before));
    return finish_output(status);
}

const struct command trim_command = {
    "trim", "Delete the records below a position",
    "Usage: cutlog trim [TOPIC] --before POSITION [OPTION]...\n"
    "\n"
    "With no topic, trims all but event stores. This cannot be undone. Reading below the position "
    "is then "
    "an\n"
    "error that names the first position left.\n"
    "\n"
    "  --before POSITION    The first position to keep; at most one past the tail\n"
    "  --json               Print what was trimmed\n" CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog trim logs/app --before 1000000\n"
    "  cutlog trim --before 42\n",
    run};
