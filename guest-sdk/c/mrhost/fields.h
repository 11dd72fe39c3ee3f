// Turns the host's nested columns into a flat list of fields. Only component.c includes it.
#ifndef MRHOST_FIELDS_H
#define MRHOST_FIELDS_H

#include "host.h"

// Frees the descendants of `column`, and gives the column after them.
static struct mri_column *drop_descendants(struct mri_column *column) {
    for (size_t left = column++->children; left; left--, column++) {
        left += column->children;
        mri_free_column(column);
    }
    return column;
}

// Leaves one column for each field that a job can ask for. Those of a lone struct or tuple take its
// place, and are null where it is.
static struct mri_columns fields_of(struct mri_columns given) {
    struct mri_column *fields = (struct mri_column *)given.items, *end = fields + given.count;
    size_t top_level = 0, count = 0;
    for (size_t i = 0, left = 0; i < given.count; i++) {
        top_level += !left;
        left += fields[i].children - (left > 0);
    }
    bool spreads = top_level == 1 && fields->kind >= MRI_STRUCT;
    struct mri_column parent = spreads ? *fields : (struct mri_column){0};
    for (struct mri_column *next = fields + spreads; next < end;) {
        struct mri_column field = *next;
        next = drop_descendants(next);
        field.is_member = spreads;
        if (parent.nullable) {
            uint8_t *presence = mri_allocate((void *)field.presence, field.length);
            for (size_t row = 0; row < field.length; row++) {
                presence[row] =
                    parent.presence[row] == 1 && (!field.nullable || presence[row] == 1);
            }
            field.presence = presence;
            field.nullable = true;
        }
        fields[count++] = field;
    }
    mri_free_column(&parent);
    return (struct mri_columns){fields, count};
}

static struct mri_pairs pairs_of(struct mri_pairs given) {
    return (struct mri_pairs){given.length, fields_of(given.keys), fields_of(given.values)};
}

#endif
