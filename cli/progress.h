/* Shows how far long work has come, on one line of standard error that is rewritten. */
#pragma once

#include "client/cutlog.h"

/* It shows nothing unless standard error is a terminal, or for work that is soon done. */
cutlog_progress terminal_progress(void);

/* Erases the line. Call it before printing anything else. */
void end_progress(void);
