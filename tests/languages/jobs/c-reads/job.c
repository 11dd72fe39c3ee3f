// The job `Reads` of ../python-steps/job.py.

#include <sys/random.h>

#include "mrhost.h"

static bool wants(const char *what) {
    return strcmp(mr_config("read"), what) == 0;
}

static uint32_t number(void) {
    uint32_t drawn = 0;
    if (wants("index")) return mr_task_index();
    if (wants("count")) return mr_task_count();
    if (wants("round")) return mr_round();
    if (getentropy(&drawn, sizeof drawn) != 0) mr_fail("no entropy");
    return drawn;
}

static void map(mr_row key, mr_row value) {
    (void)key;
    if (wants("path")) {
        mr_write(MR(mr_get_text(value, 0)), MR(mr_input_path()));
    } else {
        mr_write(MR(mr_get_text(value, 0)), MR(number()));
    }
}

const mr_job mrhost_job = {.mapper = {.map = map}};
