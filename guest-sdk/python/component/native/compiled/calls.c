// Calls functions, methods and classes, resumes generators, and reads and sets attributes.

#include "compiled.h"

// A record that resumes generators this often is left to the interpreter, where a limit can stop
// it.
#define MOST_RESUMES (1 << 24)
#define MAX_PARAMETERS 64

typedef struct {
    Iterator iterator;
    // Compiled code gets the address of the rest. A generator that `writes` never pauses.
    uint32_t state, writes;
    Value slots[];
} Generator;

int open_generators;
PyObject *input_path;

const Native *find_native(const char *prefix, const char *name) {
    const Native *tables[] = {
        builtin_natives,   csv_natives,     decimal_natives, deque_natives,    error_natives,
        format_natives,    heap_natives,    input_natives,   iterator_natives, json_text_natives,
        mapping_natives,   json_natives,    list_natives,    math_natives,     number_natives,
        output_natives,    pattern_natives, string_natives,  set_natives,      time_natives,
        time_text_natives,
    };
    size_t length = strlen(prefix);
    for (size_t table = 0; *name && table < sizeof tables / sizeof *tables; table++) {
        for (const Native *native = tables[table]; native->name; native++) {
            if (strncmp(native->name, prefix, length) == 0 &&
                strcmp(native->name + length, name) == 0) {
                return native;
            }
        }
    }
    return NULL;
}

static Value resume(Iterator *iterator) {
    const Function *function = address_of(iterator->source);
    Generator *generator = (Generator *)iterator;
    open_generators += function->code->has_handlers && iterator->at == 0;
    if (++iterator->at == MOST_RESUMES) {
        return fail();
    }
    Value value = enter(function->number, function, (Value *)&generator->state);
    if (value == DONE || !value) {
        open_generators -= function->code->has_handlers;
        finish(iterator);
    }
    return value;
}

// Gives PASS unless it is a generator that has not started.
static Value write_generated(Value value) {
    Generator *generator = address_of(value);
    if (!has_kind(value, K_ITERATOR) || generator->iterator.next != resume || generator->state) {
        return PASS;
    }
    generator->writes = true;
    return resume(&generator->iterator);
}

static int place_of(const Value *names, int start, int end, Value name) {
    for (int place = start; place < end; place++) {
        if (same_string(names[place], name)) {
            return place;
        }
    }
    return -1;
}

// Puts the arguments in the parameters' order. Gives false where Python would raise.
APART bool bind(const Code *code, Value defaults, Value named_defaults, const Value *arguments,
                int count, Value keywords, Value *bound) {
    int given = count - length_of(keywords), positional = code->positional;
    int total = positional + code->named, first_default = positional - length_of(defaults);
    for (int place = 0; place < total; place++) {
        bound[place] = place < given && place < positional ? arguments[place] : UNBOUND;
    }
    Value *rest = bound + total, extra = code->has_keywords ? new_table(K_DICT, 0) : FAIL;
    if (code->has_rest) {
        *rest++ = rt_tuple(arguments + positional, given > positional ? given - positional : 0);
    } else if (given > positional) {
        return false;
    }
    if (extra) {
        *rest = extra;
    }
    for (int index = given; index < count; index++) {
        Value name = items_of(keywords)[index - given];
        int place = place_of(code->parameters, code->only_positional, total, name);
        if (place >= 0 ? bound[place] != UNBOUND
                       : !extra || !put_entry(address_of(extra), name, arguments[index])) {
            return false;
        } else if (place >= 0) {
            bound[place] = arguments[index];
        }
    }
    for (int place = 0; place < total; place++) {
        if (bound[place] != UNBOUND) {
            continue;
        } else if (place >= positional) {
            bound[place] = rt_item(named_defaults, code->parameters[place]);
        } else if (place >= first_default) {
            bound[place] = items_of(defaults)[place - first_default];
        } else {
            return false;
        }
    }
    return !has_failed;
}

APART Value call_function(Value callee, const Value *arguments, int count, Value keywords) {
    const Function *function = address_of(callee);
    const Code *code = function->code;
    Value own[MAX_PARAMETERS + 2], *bound = own;
    Generator *generator = NULL;
    if (code->is_generator) {
        if (!(generator = allocate(sizeof(Generator) + code->slots * sizeof(Value)))) {
            return FAIL;
        }
        generator->iterator = (Iterator){resume, .source = callee};
        generator->state = generator->writes = 0;
        bound = generator->slots;
    }
    if (generator && code->generator_arity == count && !length_of(keywords)) {
        for (int index = 0; index < count; index++) {
            bound[index] = arguments[index];
        }
    } else if (function->number < 0 || code->positional + code->named > MAX_PARAMETERS ||
               !bind(code, function->defaults, function->named_defaults, arguments, count, keywords,
                     bound)) {
        return fail();
    }
    return generator ? boxed(K_ITERATOR, generator) : enter(function->number, function, bound);
}

APART Value call_with_options(const Native *native, const Value *arguments, int count,
                              Value keywords) {
    int given = count - length_of(keywords);
    Value options[MAX_OPTIONS] = {UNBOUND, UNBOUND, UNBOUND, UNBOUND};
    options[0] = native->takes_any_keyword ? keywords : UNBOUND;
    for (int index = given; index < count && !native->takes_any_keyword; index++) {
        Value name = items_of(keywords)[index - given];
        int place = 0;
        for (const char *known; place < MAX_OPTIONS; place++) {
            if ((known = native->options[place]) &&
                same_bytes(known, chars_of(name), length_of(name)) && !known[length_of(name)]) {
                break;
            }
        }
        if (place == MAX_OPTIONS) {
            return PASS;
        }
        options[place] = arguments[index];
    }
    return native->run(arguments, given, options);
}

INLINE Value call_native(const Native *native, const Value *arguments, int count, Value keywords) {
    static const Value no_options[MAX_OPTIONS] = {UNBOUND, UNBOUND, UNBOUND, UNBOUND};
    int given = count - length_of(keywords);
    if (!native || given < native->least || given > native->most) {
        return PASS;
    }
    Value result = given == count ? native->run(arguments, count, no_options)
                                  : call_with_options(native, arguments, count, keywords);
    return !has_failed ? result : native->raises ? FAIL : fail();
}

Value rt_call_method(Name *name, const Value *arguments, int count, Value keywords);

static Value call_bound(const Method *method, const Value *arguments, int count, Value keywords) {
    Value all[MAX_ARGUMENTS + 1];
    if (count > MAX_ARGUMENTS) {
        return fail();
    }
    for (int index = 0; index <= count; index++) {
        all[index] = index ? arguments[index - 1] : method->receiver;
    }
    return method->name ? rt_call_method(method->name, all, count + 1, keywords)
                        : rt_call_with_keywords(method->function, all, count + 1, keywords);
}

static Value construct(const Shape *shape, const Value *arguments, int count, Value keywords) {
    Record *record = allocate(sizeof(Record) + shape->count * sizeof(Value));
    if (!record) {
        return FAIL;
    }
    record->shape = shape;
    if (shape->flavor == NAMED) {
        Code code = {.parameters = shape->keys, .positional = shape->count};
        bool is_bound = bind(&code, shape->start, NONE, arguments, count, keywords, record->fields);
        return is_bound ? boxed(K_RECORD, record) : fail();
    }
    for (uint32_t field = 0; field < shape->count; field++) {
        record->fields[field] = UNBOUND;
    }
    Method start = {boxed(K_RECORD, record), shape->start};
    Value outcome = call_bound(&start, arguments, count, keywords);
    return outcome == NONE ? start.receiver : outcome ? fail() : FAIL;
}

// A pure function has no effect, so CPython can run it again where its compiled form has failed.
static Value call_pure(Constant *constant, const Value *arguments, int count, Value keywords) {
    enum { MOST_CREDIT = 64, FAILURE_COST = 2 };
    if (constant->compiled && constant->credit > -MOST_CREDIT && !has_failed) {
        int open = open_generators;
        Value result = rt_call_with_keywords(constant->compiled, arguments, count, keywords);
        if (result || is_broken) {
            constant->credit += constant->credit < MOST_CREDIT;
            return result;
        }
        constant->credit -= FAILURE_COST, open_generators = open;
        recover();
    } else if (constant->method && count > length_of(keywords) && is_text(arguments[0])) {
        return rt_call_method(constant->method, arguments, count, keywords);
    }
    return call_python(constant->object, NULL, arguments, count, keywords);
}

APART Value call_other(Value callee, const Value *arguments, int count, Value keywords) {
    if (has_kind(callee, K_CONSTANT)) {
        Constant *constant = address_of(callee);
        if (constant->shape) {
            return construct(constant->shape, arguments, count, keywords);
        }
        return constant->is_pure ? call_pure(constant, arguments, count, keywords) : fail();
    } else if (has_kind(callee, K_METHOD)) {
        return call_bound(address_of(callee), arguments, count, keywords);
    } else if (!has_kind(callee, K_GETTER) || count != 1 || length_of(keywords)) {
        return fail();
    }
    Value keys = *(Value *)address_of(callee);
    if (length_of(keys) == 1) {
        return rt_item(arguments[0], items_of(keys)[0]);
    }
    Value items = rt_tuple(items_of(keys), length_of(keys));
    for (uint32_t index = 0; index < length_of(items) && !has_failed; index++) {
        ((Value *)address_of(items))[index] = rt_item(arguments[0], items_of(keys)[index]);
    }
    return checked(items);
}

ENTRY(call_with_keywords, Value callee, const Value *arguments, int count, Value keywords) {
    const Function *function = address_of(callee);
    if (has_kind(callee, K_FUNCTION)) {
        return function->arity == count && !length_of(keywords)
                   ? enter(function->number, function, arguments)
                   : call_function(callee, arguments, count, keywords);
    }
    const Native *native = has_kind(callee, K_CONSTANT) ? ((Constant *)function)->native : NULL;
    Value result = call_native(native, arguments, count, keywords);
    return result == PASS ? call_other(callee, arguments, count, keywords) : result;
}

APART Value write_all(Value pairs) {
    Value outcome = pairs == NONE || !pairs ? pairs : write_generated(pairs);
    if (outcome == PASS) {
        FOR_EACH(pair, pairs) {
            rt_write(pair);
        }
    }
    return outcome;
}

Value call_and_write(Value callee, const Value *arguments, int count) {
    const Function *function = address_of(callee);
    if (!has_kind(callee, K_FUNCTION) || function->code->generator_arity != count) {
        return write_all(rt_call(callee, arguments, count));
    }
    // It never pauses, so it needs room only for its arguments.
    struct {
        uint32_t state, writes;
        Value slots[MAX_ARGUMENTS];
    } generator;
    generator.state = 0, generator.writes = true;
    memcpy(generator.slots, arguments, 3 * sizeof(Value));
    for (int index = 3; index < count; index++) {
        generator.slots[index] = arguments[index];
    }
    return enter(function->number, function, (Value *)&generator);
}

// Gives the first part of the names of the value's native methods.
static const char *family_of(Kind kind) {
    static const char *const families[K_OBJECT + 1] = {
        [K_ASCII] = "str.",    [K_TEXT] = "str.",         [K_BYTES] = "bytes.",
        [K_TUPLE] = "tuple.",  [K_LIST] = "list.",        [K_DICT] = "dict.",
        [K_SET] = "set.",      [K_RECORD] = "Row.",       [K_ITERATOR] = "Values.",
        [K_MATCH] = "Match.",  [K_CONSTANT] = "Pattern.", [K_DATE] = "date.",
        [K_NAIVE] = "moment.", [K_UTC] = "moment.",       [K_DELTA] = "timedelta.",
        [K_DEQUE] = "deque.",  [K_DECIMAL] = "Decimal.",
    };
    return families[kind];
}

APART void find_method(Name *name, Kind kind) {
    const char *family = family_of(kind);
    uint64_t known = family ? recall(family, name->text) : 1;
    if (!known) {
        known = 1 | (uintptr_t)find_native(family, PyUnicode_AsUTF8AndSize(name->text, NULL));
        remember(family, name->text, known);
    }
    name->kind = kind, name->native = address_of(known - 1);
}

INLINE const Native *native_method(Name *name, Kind kind) {
    if (name->kind != kind) {
        find_method(name, kind);
    }
    return name->native;
}

// CPython may work on a copy of such a value, since none of its methods changes it.
static bool is_immutable(Kind kind) {
    return (kind >= K_INT && kind <= K_FLOAT) || (kind >= K_DATE && kind != K_CONSTANT);
}

// An exception counts only if this method, whose lookup has been put off, is there.
ENTRY(expect_method, Name *name, Value receiver) {
    Value error = raised;
    if (!error) {
        return FAIL;
    }
    Kind kind = kind_of(receiver);
    has_failed = false;
    const Member *member =
        kind == K_RECORD || kind == K_CONSTANT ? find_member(receiver, name) : NULL;
    PyTypeObject *type = class_of(receiver);
    bool is_there = member && member->how != EXPORTED
                        ? member->how == BOUND || member->how == ATTRIBUTE
                    : type ? _PyType_Lookup(type, name->text) != NULL
                           : (kind == K_MATCH || kind == K_DEQUE) && native_method(name, kind);
    has_failed = true, raised = is_there ? error : FAIL;
    return FAIL;
}

APART Value call_exported(Name *name, const Value *arguments, int count, Value keywords) {
    Kind kind = kind_of(arguments[0]);
    if (!is_immutable(kind) && kind != K_RECORD && kind != K_CONSTANT) {
        return fail();
    }
    // A date's class methods read the clock.
    const char *text = PyUnicode_AsUTF8AndSize(name->text, NULL);
    if (kind >= K_DATE && (strstr(text, "now") || strcmp(text, "today") == 0)) {
        return fail();
    }
    Value result = call_python(NULL, name->text, arguments, count, keywords);
    return result || count == 1 ? result : rt_expect_method(name, arguments[0]);
}

// Gives PASS for a method of the library's.
APART Value call_member(Name *name, const Value *arguments, int count, Value keywords) {
    const Member *member = find_member(arguments[0], name);
    if (member && member->how == BOUND) {
        return rt_call_with_keywords(member->value, arguments, count, keywords);
    } else if (member && member->how == EXPORTED) {
        return PASS;
    }
    Value callee =
        member && member->how == ATTRIBUTE ? member->value : rt_attribute(name, arguments[0]);
    return callee ? rt_call_with_keywords(callee, arguments + 1, count - 1, keywords) : fail();
}

ENTRY(call_method, Name *name, const Value *arguments, int count, Value keywords) {
    Kind kind = kind_of(arguments[0]);
    const Constant *constant = address_of(arguments[0]);
    bool has_members = kind == K_RECORD || (kind == K_CONSTANT && !constant->pattern);
    Value result = has_members ? call_member(name, arguments, count, keywords) : PASS;
    if (result == PASS) {
        result = call_native(native_method(name, kind), arguments, count, keywords);
    }
    return result == PASS ? call_exported(name, arguments, count, keywords) : checked(result);
}

// Does `callee(*positional, **named)`.
ENTRY(call_spread, Value callee, Value positional, Value named) {
    Value all = list_of(positional), names = new_list(0);
    const Table *table = address_of(named);
    for (uint32_t index = 0; has_kind(named, K_DICT) && index < table->count; index++) {
        push(names, is_text(table->entries[index].key) ? table->entries[index].key : FAIL);
        push(all, table->entries[index].value);
    }
    const Vector *arguments = address_of(all), *keywords = address_of(names);
    if (has_failed || keywords->count > MAX_ARGUMENTS) {
        return fail();
    }
    return rt_call_with_keywords(callee, arguments->items, arguments->count,
                                 sized(K_TUPLE, keywords->items, keywords->count));
}

static Value member_of(Name *name, Value owner) {
    const Member *member = find_member(owner, name);
    const Record *record = address_of(owner);
    switch (member ? member->how : NOTHING) {
    case FIELD:
        name->shape = record->shape;
        name->offset = sizeof(Value) * (1 + int_of(member->value));
        Value field = record->fields[int_of(member->value)];
        return field == UNBOUND ? fail() : field;
    case ATTRIBUTE:
        return member->value;
    case BOUND:
        return BOX(K_METHOD, Method, owner, member->value);
    case PROPERTY:
        return call_with(member->value, owner);
    case EXPORTED:
        return python_attribute(owner, name->text);
    case INPUT_PATH:
        if (!input_path &&
            !(input_path = PyObject_GetAttr(((Constant *)address_of(owner))->object, name->text))) {
            PyErr_Clear();
        }
        return input_path ? from_python(input_path) : fail();
    case NOTHING:
        return fail();
    }
}

ENTRY(attribute, Name *name, Value owner) {
    Kind kind = kind_of(owner);
    if (kind == K_RECORD || kind == K_CONSTANT) {
        return member_of(name, owner);
    }
    if (owner == NONE || kind == K_ERROR) {
        // These include an exception's traceback and cause, which compiled code does not keep.
        bool is_special = *PyUnicode_AsUTF8AndSize(name->text, NULL) == '_';
        return is_special ? fail() : python_attribute(owner, name->text);
    }
    if (kind >= K_DATE && kind <= K_DELTA && kind != K_WIDE) {
        Value part = time_attribute(owner, PyUnicode_AsUTF8AndSize(name->text, NULL));
        if (part != PASS) {
            return part;
        }
    }
    // A set that cannot change lacks some of a set's methods.
    if (kind < K_ITERATOR && native_method(name, kind) &&
        PyObject_HasAttr((PyObject *)class_of(owner), name->text)) {
        return BOX(K_METHOD, Method, owner, NONE, name);
    }
    return is_immutable(kind) ? python_attribute(owner, name->text) : fail();
}

ENTRY(set_attribute, Name *name, Value owner, Value value) {
    Record *record = address_of(owner);
    bool is_open =
        has_kind(owner, K_RECORD) && record->shape->flavor == INSTANCE && !record->shape->is_frozen;
    const Member *member = is_open ? find_member(owner, name) : NULL;
    if (!member || member->how != FIELD) {
        return fail();
    }
    record->fields[int_of(member->value)] = value;
    return NONE;
}

ENTRY(cell, Value content) {
    return BOX(K_CELL, Cell, content);
}

ENTRY(set_cell, Value cell, Value content) {
    Cell *place = address_of(cell);
    return place->is_frozen ? fail() : (place->content = content, NONE);
}

// `part` is the argument of CPython's SET_FUNCTION_ATTRIBUTE. Annotations have no effect here.
ENTRY(with_part, Value function, Value value, int part) {
    Function *copy = has_kind(function, K_FUNCTION) ? allocate(sizeof(Function)) : NULL;
    if (!copy) {
        return fail();
    }
    *copy = *(Function *)address_of(function);
    copy->defaults = part == 1 ? value : copy->defaults;
    copy->named_defaults = part == 2 ? value : copy->named_defaults;
    copy->closure = part == 8 ? value : copy->closure;
    return boxed(K_FUNCTION, copy);
}
