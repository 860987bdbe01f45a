/* Reconfiguration, for the command line. These calls block, and put errors in cutlog_error. */
#pragma once

#include "client/cutlog.h"
#include "wire/layout.h"

/* Replaces `layout`, which may be all zero, with the client's copy. After any answer from the
 * leader, such as to cutlog_tail or admin_change, that is at least as new as the answer. */
void admin_layout(cutlog *log, struct layout *layout);

/* Commits one of the operators' changes, exactly once: it fills in the request. */
cutlog_status admin_change(cutlog *log, struct msg_change change);
