// The sandbox cannot unwind a stack, so an error inside libjpeg stops the task.
#pragma once

#include <stdio.h>
#include <stdlib.h>

typedef int jmp_buf[1];

#define setjmp(buffer) 0
#define longjmp(buffer, value) (fputs("libjpeg cannot read or write this image\n", stderr), abort())
