#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "runtime/system.h"

#define REDRAW_PERIOD (200 * MILLISECOND)
#define ERASE_LINE "\r\033[K"

static struct {
    bool is_wanted, is_shown;
    uint64_t redraw_at;
} line;

static void draw(void *context, const char *step, uint64_t done, uint64_t total)
{
    (void)context;
    uint64_t now = system_now();
    if (!line.is_wanted || now < line.redraw_at)
        return;
    line.redraw_at = now + REDRAW_PERIOD;
    line.is_shown = true;
    if (total == 0)
        fprintf(stderr, ERASE_LINE "%s", step);
    else
        fprintf(stderr, ERASE_LINE "%s: %d%%", step,
                done < total ? (int)(100 * (double)done / (double)total) : 100);
}

cutlog_progress terminal_progress(void)
{
    line.is_wanted = isatty(STDERR_FILENO);
    line.redraw_at = system_now() + REDRAW_PERIOD;
    return (cutlog_progress){.report = draw};
}

void end_progress(void)
{
    if (line.is_shown)
        fputs(ERASE_LINE, stderr);
    line.is_shown = false;
}
