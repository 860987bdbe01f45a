#pragma once

#include "client/cutlog.h"

/* One line on standard output: position, time, topic, tags, and data or data_base64. */
void print_record_as_json(const cutlog_record *record);
