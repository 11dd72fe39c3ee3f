package mrhost

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"slices"
	"time"
	"unsafe"
)

// A builder collects one written column. Its buffers are used again for each batch.
type builder struct {
	shape *shape
	// put adds the value at an address, and returns about how many bytes that took.
	put      func(source unsafe.Pointer) int
	presence []byte
	ends     []uint32
	// Numbers of 8 bytes are in words, decimals wait for their common scale, and the rest is data.
	words    []uint64
	decimals []Decimal
	data     []byte
	children []*builder
}

func newBuilder(s *shape) *builder {
	b := &builder{shape: s}
	for _, child := range s.children {
		b.children = append(b.children, newBuilder(child))
	}
	put := b.encoder()
	b.put = put
	if s.nullable || s.kind == kindUnknown {
		b.put = func(source unsafe.Pointer) int {
			if s.kind == kindUnknown || *(*unsafe.Pointer)(source) == nil {
				b.putNull()
				return 1
			}
			b.presence = append(b.presence, present)
			return put(*(*unsafe.Pointer)(source))
		}
	}
	return b
}

// encoder returns the function that adds a value which is not null.
func (b *builder) encoder() func(source unsafe.Pointer) int {
	s := b.shape
	switch s.kind {
	case kindText, kindBytes:
		// A slice starts as a string does.
		return func(source unsafe.Pointer) int {
			text := *(*string)(source)
			if b.takesShort(text) {
				b.putShort(text)
			} else {
				b.data = append(b.data, text...)
				b.ends = append(b.ends, uint32(len(b.data)))
			}
			return len(text) + 4
		}
	case kindInteger, kindFloat, kindTimestamp, kindTimestampTZ:
		if s.isWord() {
			return func(source unsafe.Pointer) int {
				b.words = append(b.words, *(*uint64)(source))
				return 8
			}
		}
		return func(source unsafe.Pointer) int {
			b.words = append(b.words, wordOf(s, source))
			return 8
		}
	case kindBoolean:
		return func(source unsafe.Pointer) int {
			b.data = append(b.data, *(*byte)(source))
			return 1
		}
	case kindDate:
		return func(source unsafe.Pointer) int {
			b.data = binary.LittleEndian.AppendUint32(b.data, uint32(days(*(*time.Time)(source))))
			return 4
		}
	case kindDecimal:
		return func(source unsafe.Pointer) int {
			b.decimals = append(b.decimals, *(*Decimal)(source))
			return 16
		}
	case kindList:
		return b.putList
	case kindMap:
		return b.putMap
	}
	return func(source unsafe.Pointer) (size int) {
		for _, field := range b.children {
			size += field.put(unsafe.Add(source, field.shape.offset))
		}
		return size
	}
}

// takesShort reports whether putShort can add the string. That reads 16 bytes, which is safe in
// WebAssembly if they are in one page.
func (b *builder) takesShort(text string) bool {
	return runtime.GOARCH == "wasm" && uint(len(text)-1) < 16 && cap(b.data)-len(b.data) >= 16 &&
		uint16(uintptr(unsafe.Pointer(unsafe.StringData(text)))) <= 1<<16-16
}

// putShort copies two words, since WebAssembly's memory.copy calls the host.
func (b *builder) putShort(text string) {
	source := (*[2]uint64)(unsafe.Pointer(unsafe.StringData(text)))
	target := (*[2]uint64)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b.data)), len(b.data)))
	target[0], target[1] = source[0], source[1]
	b.data = b.data[:len(b.data)+len(text)]
	b.ends = append(b.ends, uint32(len(b.data)))
}

// isWord reports whether Go stores the number as its column does.
func (s *shape) isWord() bool {
	return s.isInt64() || s.goKind == reflect.Float64
}

func wordOf(s *shape, source unsafe.Pointer) uint64 {
	switch value := reflect.NewAt(s.goType, source).Elem(); {
	case value.CanInt():
		return uint64(value.Int())
	case value.CanFloat():
		return math.Float64bits(value.Float())
	case !value.CanUint():
		return uint64(micros(*(*time.Time)(source), s.kind))
	case value.Uint() > math.MaxInt64:
		panic(fmt.Sprintf("%d is too large for an integer of 64 bits with a sign", value.Uint()))
	default:
		return value.Uint()
	}
}

// endItems ends a list or a map of so many items.
func (b *builder) endItems(count int) {
	b.ends = append(b.ends, uint32(b.items()+count))
}

// items returns how many bytes or items the column's strings, lists or maps have together.
func (b *builder) items() int {
	if len(b.ends) == 0 {
		return 0
	}
	return int(b.ends[len(b.ends)-1])
}

func (b *builder) putList(source unsafe.Pointer) int {
	list := reflect.NewAt(b.shape.goType, source).Elem()
	first, width, size := list.UnsafePointer(), b.shape.goType.Elem().Size(), 4
	for i := range list.Len() {
		size += b.children[0].put(unsafe.Add(first, uintptr(i)*width))
	}
	b.endItems(list.Len())
	return size
}

// putMap writes the entries in order of key, since Go's own order is arbitrary.
func (b *builder) putMap(source unsafe.Pointer) int {
	goType := b.shape.goType
	var entries [][2]reflect.Value
	for entry := reflect.NewAt(goType, source).Elem().MapRange(); entry.Next(); {
		key, value := reflect.New(goType.Key()), reflect.New(goType.Elem())
		key.Elem().SetIterKey(entry)
		value.Elem().SetIterValue(entry)
		entries = append(entries, [2]reflect.Value{key, value})
	}
	slices.SortFunc(entries, func(x, y [2]reflect.Value) int { return compareKeys(b.shape.children[0], x[0], y[0]) })
	size := 4
	for _, entry := range entries {
		size += b.children[0].put(entry[0].UnsafePointer()) + b.children[1].put(entry[1].UnsafePointer())
	}
	b.endItems(len(entries))
	return size
}

// compareKeys takes pointers to the keys.
func compareKeys(s *shape, x, y reflect.Value) int {
	p, q := x.UnsafePointer(), y.UnsafePointer()
	switch s.kind {
	case kindText:
		return cmp.Compare(*(*string)(p), *(*string)(q))
	case kindBoolean:
		return cmp.Compare(*(*byte)(p), *(*byte)(q))
	case kindFloat:
		return cmp.Compare(x.Elem().Float(), y.Elem().Float())
	case kindDecimal:
		return (*Decimal)(p).Cmp(*(*Decimal)(q))
	}
	return cmp.Compare(int64(wordOf(s, p)), int64(wordOf(s, q)))
}

// putNull keeps the null's place in every buffer, and in the fields of a struct.
func (b *builder) putNull() {
	if b.shape.nullable || b.shape.kind == kindUnknown {
		b.presence = append(b.presence, null)
	}
	switch b.shape.kind {
	case kindText, kindBytes, kindList, kindMap:
		b.endItems(0)
	case kindInteger, kindFloat, kindTimestamp, kindTimestampTZ:
		b.words = append(b.words, 0)
	case kindBoolean:
		b.data = append(b.data, 0)
	case kindDate:
		b.data = append(b.data, 0, 0, 0, 0)
	case kindDecimal:
		b.decimals = append(b.decimals, Decimal{})
	default:
		for _, field := range b.children {
			field.putNull()
		}
	}
}

// column returns what was put, in the builder's own memory.
func (b *builder) column(length int) *column {
	s := b.shape
	c := &column{
		kind: s.kind, name: s.name, nullable: s.nullable || s.kind == kindUnknown, length: length,
		presence: b.presence, ends: b.ends, data: b.data,
	}
	if len(b.decimals) > 0 {
		c.scale = b.widenDecimals()
	}
	if len(b.words) > 0 {
		c.data = view[byte](b.words)
	}
	if s.kind == kindList || s.kind == kindMap {
		length = b.items()
	}
	for _, child := range b.children {
		c.children = append(c.children, child.column(length))
	}
	return c
}

// widenDecimals makes words of the decimals, at the largest of their scales.
func (b *builder) widenDecimals() (scale uint8) {
	for _, decimal := range b.decimals {
		scale = max(scale, decimal.scale)
	}
	for _, decimal := range b.decimals {
		wider, fits := decimal.widened(scale)
		if !fits {
			fail("the decimal %v has over 38 digits with %d after the point, as another in its field has", decimal, scale)
		}
		units := wider.signed()
		b.words = append(b.words, units.low, units.high)
	}
	return scale
}

// fields returns the top-level columns of a key or a value.
func (b *builder) fields(length int) []*column {
	switch whole := b.column(length); {
	case whole.kind == kindUnknown:
		return nil
	case whole.kind == kindTuple && !whole.nullable:
		return whole.children
	default:
		return []*column{whole}
	}
}

func (b *builder) reset() {
	b.presence, b.ends, b.data = b.presence[:0], b.ends[:0], b.data[:0]
	b.words, b.decimals = b.words[:0], b.decimals[:0]
	for _, child := range b.children {
		child.reset()
	}
}
