/* Reads the members of SigMF's JSON objects, as real writers spell them. */
#include "capture/recording/sigmf.h"

#include "base/quantity.h"

#include <math.h>
#include <strings.h>

json_t *sigmf_member(json_t *object, const char *name)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (strcasecmp(json_object_iter_key(at), name) == 0)
            return json_is_null(json_object_iter_value(at)) ? NULL : json_object_iter_value(at);
    return NULL;
}

/* Some data sets put their numbers in quotes. Returns NaN for what is no number. */
static double read_number(json_t *json)
{
    long double value;
    struct error unused;
    if (json_is_string(json) &&
        quantity_parse(json_string_value(json), DIMENSION_NONE, &value, &unused) == 0)
        return (double)value;
    return json_is_number(json) ? json_number_value(json) : NAN;
}

int sigmf_read_numbers(json_t *object, const struct sigmf_number *numbers, size_t count,
                       struct error *err)
{
    for (const struct sigmf_number *number = numbers; number < numbers + count; number++) {
        json_t *found = sigmf_member(object, number->name);
        if (!found)
            continue;
        double value = read_number(found);
        if (!(value >= number->min && value <= number->max) ||
            (number->is_whole && value != floor(value)))
            return error_usage(err, "%s must be a %snumber from %.15g to %.15g", number->name,
                               number->is_whole ? "whole " : "", number->min, number->max);
        *number->value = value;
    }
    return 0;
}
