// Brings in what the module and its setup have made: functions, classes, tables and their members.
// The method keeps no state, so none of that changes, and each is looked at once.

#include "compiled.h"

// These tell apart what is remembered of one object.
#define AS_SHAPE ((void *)1)
#define AS_MEMBERS ((void *)2)
// `getattr` can take this many different names.
#define MOST_NAMES 1024

// What `guide.describe` says that an object is.
enum { OTHER, FUNCTION, METHOD, CLASS, PATTERN, GETTER, COMPILED, TEXT_METHOD };

PyObject *guide;

static Arena *enter_lasting(void) {
    Arena *earlier = arena;
    arena = &lasting_arena;
    return earlier;
}

// Gives the guide's answer, which is held from then on.
static PyObject *ask(const char *question, PyObject *first, PyObject *second) {
    PyObject *answer = PyObject_CallMethod(guide, question, second ? "(OO)" : "(O)", first, second);
    PyErr_Clear();
    return answer && hold(answer) ? answer : NULL;
}

Value constant_of(PyObject *object) {
    Arena *earlier = enter_lasting();
    Py_INCREF(object);
    Value value = hold(object) ? from_python(object) : FAIL;
    arena = earlier;
    return is_broken ? fail() : value;
}

const Shape *shape_of(PyTypeObject *type) {
    static const Shape opaque;
    Shape *shape = address_of(recall(type, AS_SHAPE));
    if (shape) {
        return shape;
    }
    Arena *earlier = enter_lasting();
    PyObject *answer = ask("shape_of", (PyObject *)type, NULL), *start;
    int is_frozen, is_dataclass;
    if (answer && (shape = allocate(sizeof(Shape))) &&
        PyArg_ParseTuple(answer, "OiOOppK", &shape->type, &shape->flavor, &shape->names, &start,
                         &is_frozen, &is_dataclass, &shape->defaulted)) {
        remember(type, AS_SHAPE, (uintptr_t)shape);
        Value keys = from_python(shape->names);
        shape->flavor = is_tuple(keys) ? shape->flavor : OPAQUE;
        shape->keys = items_of(keys), shape->count = length_of(keys);
        shape->is_frozen = is_frozen, shape->is_dataclass = is_dataclass;
        shape->start = from_python(start);
    } else {
        shape = NULL;
    }
    arena = earlier;
    return shape ? shape : &opaque;
}

static Name *names_of(PyObject *texts) {
    Name *names = allocate(tuple_size(texts) * sizeof(Name));
    for (int index = 0; names && index < tuple_size(texts); index++) {
        names[index] = (Name){.text = tuple_items(texts)[index]};
    }
    return names;
}

static Value load_function(PyObject *, PyObject *);

// The code of an inner function is a constant that stands for that function, with no closure yet.
static const Value *constants_of(PyObject *objects, PyObject *globals) {
    Value *constants = allocate(tuple_size(objects) * sizeof(Value));
    for (int index = 0; constants && index < tuple_size(objects); index++) {
        PyObject *object = tuple_items(objects)[index];
        constants[index] =
            object->type == &PyCode_Type ? load_function(object, globals) : from_python(object);
    }
    return constants;
}

// Gives a function that has no closure and no defaults.
static Value load_function(PyObject *object, PyObject *globals) {
    Value known = recall(object, globals);
    PyObject *answer = known ? NULL : ask("code_of", object, NULL), *constants, *names, *parameters;
    Code *code = answer ? allocate(sizeof(Code)) : NULL;
    Function *function = code ? allocate(sizeof(Function)) : NULL;
    int number, has_rest, has_keywords, is_generator, has_handlers, is_model;
    if (!function ||
        !PyArg_ParseTuple(answer, "iOOOiiiippppp", &number, &constants, &names, &parameters,
                          &code->positional, &code->only_positional, &code->named, &code->slots,
                          &has_rest, &has_keywords, &is_generator, &has_handlers, &is_model)) {
        return known ? known : fail();
    }
    code->object = object, code->globals = globals;
    code->parameters = items_of(from_python(parameters));
    code->has_rest = has_rest, code->has_keywords = has_keywords;
    code->is_generator = is_generator, code->has_handlers = has_handlers, code->is_model = is_model;
    bool is_plain = number >= 0 && !(code->named || has_rest || has_keywords);
    code->generator_arity = is_plain && is_generator ? (int32_t)code->positional : -1;
    *function = (Function){
        .arity = is_plain && !is_generator ? (int32_t)code->positional : -1,
        .number = number,
        .constants = constants_of(constants, globals),
        .names = names_of(names),
        .closure = NO_KEYWORDS,
        .defaults = NO_KEYWORDS,
        .named_defaults = NONE,
        .code = code,
    };
    remember(object, globals, boxed(K_FUNCTION, function));
    return boxed(K_FUNCTION, function);
}

// `parts` are the code, the globals, the closure's contents and the two kinds of defaults.
static Value wrap_function(PyObject *object, PyObject **parts) {
    Value bare = load_function(parts[0], parts[1]);
    Function *function = bare ? allocate(sizeof(Function)) : NULL;
    Value *cells = function ? allocate(tuple_size(parts[2]) * sizeof(Value)) : NULL;
    if (!cells) {
        return fail();
    }
    *function = *(Function *)address_of(bare);
    // A function may be in its own closure.
    if (object) {
        remember(object, NULL, boxed(K_FUNCTION, function));
    }
    for (int index = 0; index < tuple_size(parts[2]); index++) {
        Value content = from_python(tuple_items(parts[2])[index]);
        cells[index] = BOX(K_CELL, Cell, content, true);
    }
    function->closure = sized(K_TUPLE, cells, tuple_size(parts[2]));
    function->defaults = from_python(parts[3]);
    function->named_defaults = from_python(parts[4]);
    return boxed(K_FUNCTION, function);
}

Value wrap_constant(PyObject *object) {
    Value value = recall(object, NULL);
    PyObject *answer = value ? NULL : ask("describe", object, NULL), *parts;
    const char *native;
    int what, is_pure;
    if (!answer || !PyArg_ParseTuple(answer, "ispO", &what, &native, &is_pure, &parts)) {
        return value ? value : fail();
    }
    // Its address is remembered, and so must stay its own.
    Py_INCREF(object);
    PyObject **part = tuple_items(parts);
    if (what == FUNCTION) {
        return wrap_function(object, part);
    }
    if (what == METHOD) {
        Value receiver = from_python(part[0]);
        bool is_named = part[1]->type == &PyUnicode_Type;
        Value function = is_named ? NONE : from_python(part[1]);
        Name *name = is_named ? names_of(parts) : NULL;
        value = BOX(K_METHOD, Method, receiver, function, name ? name + 1 : NULL);
    } else if (what == GETTER) {
        Value keys = from_python(parts);
        value = BOX(K_GETTER, Value, keys);
    } else {
        value = BOX(K_CONSTANT, Constant, object, is_pure, find_native("", native));
    }
    remember(object, NULL, value);
    Constant *constant = address_of(value);
    if (value && what == CLASS) {
        constant->shape = shape_of((PyTypeObject *)object);
    } else if (value && what == PATTERN) {
        constant->pattern = load_pattern(parts);
    } else if (value && what == COMPILED) {
        constant->compiled = wrap_function(NULL, part);
    } else if (value && what == TEXT_METHOD) {
        constant->method = names_of(parts);
    }
    return value;
}

const Member *find_member(Value owner, Name *name) {
    bool is_record = has_kind(owner, K_RECORD);
    const Shape *shape = is_record ? ((Record *)address_of(owner))->shape : NULL;
    const void *key = is_record ? shape : address_of(owner);
    if (name->owner != key) {
        Member *member = address_of(recall(key, name->text));
        if (!member) {
            Arena *earlier = enter_lasting();
            PyObject *answer = is_record ? ask("class_member", (PyObject *)shape->type, name->text)
                                         : ask("member", ((Constant *)key)->object, name->text);
            PyObject *content;
            if (answer && (member = allocate(sizeof(Member)))) {
                PyArg_ParseTuple(answer, "iO", &member->how, &content);
                member->value = from_python(content);
                remember(key, name->text, (uintptr_t)member);
            }
            arena = earlier;
        }
        name->owner = member ? key : NULL, name->member = member;
    }
    return name->member && !has_failed ? name->member : NULL;
}

Value keep_constant(Value *known, Value key, const char *question) {
    PyObject *given = to_python(key, false);
    PyObject *object = given ? PyObject_CallMethod(guide, question, "O", given) : NULL;
    PyErr_Clear();
    Value constant = object ? constant_of(object) : fail();
    key = object ? constant_of(given) : FAIL;
    Arena *earlier = enter_lasting();
    if (!has_failed && (*known || (*known = new_table(K_DICT, 8)))) {
        put_entry(address_of(*known), key, constant);
    }
    arena = earlier;
    Py_XDECREF(given);
    Py_XDECREF(object);
    return constant;
}

Value members_of_enum(Value constant) {
    PyObject *class = ((Constant *)address_of(constant))->object;
    Value members = recall(class, AS_MEMBERS);
    if (!members) {
        Arena *earlier = enter_lasting();
        PyObject *answer = ask("members_of", class, NULL);
        members = answer ? from_python(answer) : fail();
        arena = earlier;
        remember(class, AS_MEMBERS, members = is_tuple(members) ? checked(members) : fail());
    }
    return members;
}

// Gives a method of `super(class, instance)`.
ENTRY(inherited, Name *name, Value super, Value class, Value instance) {
    const Constant *callee = address_of(super), *start = address_of(class);
    PyTypeObject *type = class_of(instance);
    if (!has_kind(super, K_CONSTANT) || callee->object != (PyObject *)&PySuper_Type ||
        !has_kind(class, K_CONSTANT) || !type) {
        return fail();
    }
    // This holds the class and the function.
    Value known = recall(name, type);
    if (!known) {
        PyObject *found =
            PyObject_CallMethod(guide, "inherited", "OOO", start->object, type, name->text);
        PyErr_Clear();
        known = found ? constant_of(found) : fail();
        remember(name, type, known);
        Py_XDECREF(found);
    }
    return known && items_of(known)[0] == class ? BOX(K_METHOD, Method, instance,
                                                      items_of(known)[1])
                                                : fail();
}

Name *name_for(Value text) {
    static Value known;
    const Entry *entry = known && is_text(text) ? find_entry(address_of(known), text) : NULL;
    if (entry || !is_text(text) || (known && ((Table *)address_of(known))->count == MOST_NAMES)) {
        return entry ? address_of(entry->value) : NULL;
    }
    Arena *earlier = enter_lasting();
    PyObject *object = to_python(text, false);
    Name *name = object && hold(object) ? allocate(sizeof(Name)) : NULL;
    if (name && (known || (known = new_table(K_DICT, 8)))) {
        *name = (Name){.text = object};
        put_entry(address_of(known), from_python(object), (uintptr_t)name);
    }
    arena = earlier;
    return has_failed ? NULL : name;
}

// Gives the global, or with `is_module` the module, that has this name.
ENTRY(global, const Function *function, Name *name, bool is_module) {
    PyObject *object = PyObject_CallMethod(guide, is_module ? "module" : "global_named", "OO",
                                           function->code->globals, name->text);
    if (!object) {
        PyErr_Clear();
        return fail();
    }
    Value value = checked(constant_of(object));
    Py_XDECREF(object);
    if (is_module) {
        remember(name, NULL, value);
    } else {
        name->global = value;
    }
    return value;
}

ENTRY(import, const Function *function, Name *name, Value level, Value members) {
    bool is_dotted = strchr(PyUnicode_AsUTF8AndSize(name->text, NULL), '.');
    if (level != small_int(0) || (is_dotted && members == NONE)) {
        return fail();
    }
    Value known = recall(name, NULL);
    return known ? known : rt_global(function, name, true);
}
