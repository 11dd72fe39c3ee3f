// `make test` runs this natively.

#include <assert.h>
#include <stdio.h>

#include "testing.h"

int main(void) {
    mr_test_text("to be\n  or not\n");
    assert(strcmp(mr_test_map(), "to\t1\nbe\t1\nor\t1\nnot\t1\n") == 0);
    puts("ok");
}
