# `mrhost build` compiles every .c file in this folder but test*.c. This file only runs the test.
CFLAGS = -std=c11 -g -Wall -Wextra

.PHONY: test
test:
	mkdir -p target
	$(CC) $(CFLAGS) -Imrhost test.c $(filter-out test%,$(wildcard *.c)) mrhost/mrhost.c mrhost/testing.c -lm -o target/test
	target/test
