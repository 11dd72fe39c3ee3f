package mrhost

import (
	"reflect"
	"unsafe"
)

// batchBytes is about the size at which a batch is sent.
const batchBytes = 64 << 10

// An output collects the records of a role, or of a named output.
type output struct {
	name         string
	isNamed      bool
	keys, values *builder
	length, size int
	// A tally has a string and a number in each record. That is so common, and a call through a
	// function value so slow in WebAssembly, that Write adds those itself.
	isTally bool
	// send takes a batch, whose memory is used again after it returns.
	send func(pairs)
}

func newOutput(key, value reflect.Type) *output {
	k, v := shapeOf(key), shapeOf(value)
	isTally := k.kind == kindText && v.isWord() && !k.nullable && !v.nullable
	return &output{keys: newBuilder(k), values: newBuilder(v), isTally: isTally}
}

func (o *output) flush() {
	if o.length > 0 {
		o.send(pairs{o.length, o.keys.fields(o.length), o.values.fields(o.length)})
	}
	o.reset()
}

func (o *output) reset() {
	o.length, o.size = 0, 0
	o.keys.reset()
	o.values.reset()
}

// Context is a [Task] that writes keys of type K and values of type V.
type Context[K, V any] struct {
	*Task
	out *output
	// The builders read a record here, so that Write allocates nothing.
	key   K
	value V
}

func newContext[K, V any](task *Task) *Context[K, V] {
	out := newOutput(reflect.TypeFor[K](), reflect.TypeFor[V]())
	task.addOutput(out)
	return &Context[K, V]{Task: task, out: out}
}

// Write writes a record. It copies the key and the value, so the caller may change them afterwards.
func (c *Context[K, V]) Write(key K, value V) {
	out := c.out
	if out.isTally && out.keys.takesShort(*(*string)(unsafe.Pointer(&key))) {
		text := *(*string)(unsafe.Pointer(&key))
		out.keys.putShort(text)
		out.values.words = append(out.values.words, *(*uint64)(unsafe.Pointer(&value)))
		out.size += len(text) + 12
	} else {
		c.key, c.value = key, value
		out.size += out.keys.put(unsafe.Pointer(&c.key)) + out.values.put(unsafe.Pointer(&c.value))
	}
	out.length++
	if out.size >= batchBytes {
		out.flush()
	}
}

// WriteNamed writes a record to a named output, past the shuffle. That output has types of its own,
// and nil stands for no key or no value. Only a mapper or a reducer may call it.
func (t *Task) WriteNamed(name string, key, value any) {
	out := t.named[name]
	if out == nil || !out.keys.takes(key) || !out.values.takes(value) {
		out = t.newNamedOutput(name, key, value)
	}
	out.size += out.keys.putAny(key) + out.values.putAny(value)
	out.length++
	if out.size >= batchBytes {
		out.flush()
	}
}

// newNamedOutput may replace an output of other types. The host decides whether the two agree.
func (t *Task) newNamedOutput(name string, key, value any) *output {
	out := newOutput(reflect.TypeOf(key), reflect.TypeOf(value))
	out.name, out.isNamed = name, true
	if old := t.named[name]; old != nil {
		old.flush()
		out.send = old.send
		*old = *out
		return old
	}
	t.named[name] = out
	t.addOutput(out)
	return out
}

func (b *builder) takes(value any) bool {
	if value == nil {
		return b.shape.kind == kindUnknown
	}
	return reflect.TypeOf(value) == b.shape.declared()
}

func (b *builder) putAny(value any) int {
	copied := reflect.New(b.shape.declared())
	if value != nil {
		copied.Elem().Set(reflect.ValueOf(value))
	}
	return b.put(copied.UnsafePointer())
}
