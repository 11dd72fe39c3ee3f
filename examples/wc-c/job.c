// Word count. The host adds up the ones.

#include "mrhost.h"

static void map(mr_row offset, mr_row line) {
    (void)offset;
    mr_words words = mr_split_words(mr_get_text(line, 0));
    for (mr_text word; mr_next_word(&words, &word);) {
        mr_write(MR(word), MR(1));
    }
}

static void driver(void) {
    mr_default("reducer", "sum");
}

const mr_job mrhost_job = {.driver = driver, .mapper = {.map = map}};
