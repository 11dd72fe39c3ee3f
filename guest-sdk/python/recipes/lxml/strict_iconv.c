// libc's iconv writes `*` for a character that the encoding lacks. libxml2 needs an error there, as
// from GNU's, to write a character reference in its place.

#include <errno.h>
#include <iconv.h>

size_t strict_iconv(iconv_t converter, char **input, size_t *input_left, char **output,
                    size_t *output_left) {
    // The input is offered byte by byte, so that each call converts at most one character.
    for (size_t offered = 1; *input_left > 0;) {
        char *from = *input, *to = *output;
        size_t unread = offered, room = *output_left;
        size_t replaced = iconv(converter, &from, &unread, &to, &room);
        if (replaced == (size_t)-1 && errno == EINVAL && offered < *input_left) {
            offered++;
            continue;
        }
        if (replaced != 0) {
            errno = replaced == (size_t)-1 ? errno : EILSEQ;
            return -1;
        }
        *input_left -= from - *input;
        *input = from;
        *output = to;
        *output_left = room;
        offered = 1;
    }
    return 0;
}
