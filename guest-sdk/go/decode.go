package mrhost

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// A decoder stores a row of its column at an address that has the type of its shape.
type decoder func(row int, target unsafe.Pointer)

// An input reads the keys or the values of one batch after another.
type input[T any] struct {
	// Errors call it by this word, such as "key".
	what   string
	shape  *shape
	decode decoder
	latest T
}

func newInput[T any](what string) *input[T] {
	return &input[T]{what: what, shape: shapeOf(reflect.TypeFor[T]())}
}

func (in *input[T]) bind(columns []*column, length int) {
	in.decode = bind(in.what, in.shape, columns, length)
}

func (in *input[T]) at(row int) T {
	in.decode(row, unsafe.Pointer(&in.latest))
	return in.latest
}

// bind checks the top-level columns of a key or a value against a shape, once for their batch.
func bind(what string, s *shape, columns []*column, length int) decoder {
	whole := &column{kind: kindTuple, length: length, children: columns}
	wantsFields := s.kind == kindStruct || s.kind == kindTuple
	switch {
	case len(columns) == 0:
		whole.kind = kindUnknown
	case len(columns) > 1:
	case s.kind == kindTuple && len(s.children) == 1 && !columns[0].hasFields():
	default:
		whole = columns[0]
	}
	given := whole
	// A row of one column also reads as that column.
	if whole.kind == kindTuple && len(whole.children) == 1 && !whole.nullable && !wantsFields && s.kind != kindMap {
		whole = whole.children[0]
	}
	b := binder{what: what, declared: s, given: given}
	return b.decoder(s, whole, "")
}

type binder struct {
	what     string
	declared *shape
	given    *column
}

func (b binder) refuse(path, help string) {
	if path != "" {
		path = ": see the field " + path
	}
	failWith(help, "the job reads its %s as %v, but was given %s%s",
		b.what, b.declared.declared(), b.given.describe(), path)
}

// decoder takes the path of the named fields that lead to the column's parent.
func (b binder) decoder(s *shape, c *column, path string) decoder {
	path = joinPath(path, c.name)
	if s.kind == kindUnknown {
		return func(int, unsafe.Pointer) {}
	}
	var decode decoder
	if c.kind != kindUnknown {
		if decode = b.nested(s, c, path); decode == nil {
			decode = scalarDecoder(s, c)
		}
		if decode == nil {
			b.refuse(path, "declare the type that it is given, or give the input another format or schema")
		}
	}
	switch {
	case s.nullable:
		return func(row int, target unsafe.Pointer) {
			var value unsafe.Pointer
			if !c.isNull(row) {
				value = reflect.New(s.goType).UnsafePointer()
				decode(row, value)
			}
			*(*unsafe.Pointer)(target) = value
		}
	case c.kind != kindUnknown && !c.nullable:
		return decode
	}
	return func(row int, target unsafe.Pointer) {
		switch {
		case !c.isNull(row):
			decode(row, target)
		case s.hasNil():
			reflect.NewAt(s.goType, target).Elem().SetZero()
		case path == "":
			fail("the %s is or holds a null, but the job does not read that as a pointer", b.what)
		default:
			fail("the field %s is null, but the job does not read it as a pointer", path)
		}
	}
}

func (s *shape) hasNil() bool {
	return s.nullable || s.goKind == reflect.Slice || s.goKind == reflect.Map
}

func joinPath(path, name string) string {
	if path == "" || name == "" {
		return path + name
	}
	return path + "." + name
}

// nested returns nil unless the shape has children, and the column suits it.
func (b binder) nested(s *shape, c *column, path string) decoder {
	switch {
	case s.kind == kindList && c.kind == kindList:
		item, size := b.decoder(s.children[0], c.children[0], path), s.goType.Elem().Size()
		return func(row int, target unsafe.Pointer) {
			start, end := span(c.ends, row)
			list := reflect.MakeSlice(s.goType, end-start, end-start)
			first := list.UnsafePointer()
			for i := range end - start {
				item(start+i, unsafe.Add(first, uintptr(i)*size))
			}
			reflect.NewAt(s.goType, target).Elem().Set(list)
		}
	case s.kind == kindMap && c.kind == kindMap:
		key, value := b.decoder(s.children[0], c.children[0], path), b.decoder(s.children[1], c.children[1], path)
		return mapDecoder(s, func(row int, k, v unsafe.Pointer, add func()) {
			for i, end := span(c.ends, row); i < end; i++ {
				key(i, k)
				value(i, v)
				add()
			}
		})
	case s.kind == kindMap && c.hasNames() && s.children[0].kind == kindText:
		values := make([]decoder, len(c.children))
		for i, field := range c.children {
			values[i] = b.decoder(s.children[1], field, path)
		}
		return mapDecoder(s, func(row int, k, v unsafe.Pointer, add func()) {
			for i, field := range c.children {
				if !field.nullable || field.presence[row] != lacking {
					*(*string)(k) = field.name
					values[i](row, v)
					add()
				}
			}
		})
	case s.kind == kindStruct && c.kind == kindTuple && !c.hasNames():
		b.refuse(path, "embed mrhost.Tuple in a struct whose fields go by position")
	case s.kind == kindStruct && c.hasFields(),
		s.kind == kindTuple && c.hasFields() && len(s.children) == len(c.children):
		fields := make([]decoder, len(s.children))
		for i, field := range s.children {
			if s.kind == kindTuple {
				fields[i] = b.decoder(field, c.children[i], path)
			} else {
				fields[i] = b.decoder(field, b.fieldOf(c, field, path), path)
			}
		}
		return func(row int, target unsafe.Pointer) {
			for i, decode := range fields {
				decode(row, unsafe.Add(target, s.children[i].offset))
			}
		}
	}
	return nil
}

// fieldOf prefers the exact name, and then takes one in another case, as encoding/json does.
func (b binder) fieldOf(c *column, field *shape, path string) *column {
	for _, isSame := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		if i := slices.IndexFunc(c.children, func(it *column) bool { return isSame(it.name, field.name) }); i >= 0 {
			return c.children[i]
		}
	}
	if !field.hasNil() && field.kind != kindUnknown {
		b.refuse(joinPath(path, field.name), "name the column in a tag such as `mrhost:\"user_id\"`, or make the field a pointer")
	}
	return &column{name: field.name, length: c.length}
}

// mapDecoder has entries store each key and value of a row, and call add after each pair.
func mapDecoder(s *shape, entries func(row int, key, value unsafe.Pointer, add func())) decoder {
	key, value := reflect.New(s.goType.Key()), reflect.New(s.goType.Elem())
	var made reflect.Value
	add := func() { made.SetMapIndex(key.Elem(), value.Elem()) }
	return func(row int, target unsafe.Pointer) {
		made = reflect.MakeMap(s.goType)
		entries(row, key.UnsafePointer(), value.UnsafePointer(), add)
		reflect.NewAt(s.goType, target).Elem().Set(made)
	}
}

// scalarDecoder returns nil unless the shape is a scalar, and the column suits it.
func scalarDecoder(s *shape, c *column) decoder {
	integers, ends := view[int64](c.data), c.ends
	// A time.Time also holds a date or a timestamp, in UTC. The other two start with one.
	isTime := s.kind == c.kind || s.kind == kindTimestampTZ
	switch {
	case s.kind == kindText && c.kind == kindText:
		// Nothing changes a batch's memory, and the collector keeps it while a string needs it.
		text := unsafe.String(unsafe.SliceData(c.data), len(c.data))
		return func(row int, target unsafe.Pointer) {
			start, end := span(ends, row)
			*(*string)(target) = text[start:end]
		}
	case s.kind == kindBytes && c.kind == kindBytes:
		return func(row int, target unsafe.Pointer) {
			start, end := span(ends, row)
			*(*[]byte)(target) = c.data[start:end:end]
		}
	case s.kind == kindInteger && c.kind == kindInteger && s.isInt64():
		return func(row int, target unsafe.Pointer) { *(*int64)(target) = integers[row] }
	case s.kind == kindInteger && c.kind == kindInteger:
		return func(row int, target unsafe.Pointer) {
			switch number, value := integers[row], reflect.NewAt(s.goType, target).Elem(); {
			case value.CanInt() && !value.OverflowInt(number):
				value.SetInt(number)
			case value.CanUint() && number >= 0 && !value.OverflowUint(uint64(number)):
				value.SetUint(uint64(number))
			default:
				fail("%s is %d, which the type %v cannot hold", cmp.Or(c.name, "a number"), number, s.goType)
			}
		}
	case s.kind == kindFloat && (c.kind == kindFloat || c.kind == kindInteger):
		floats := view[float64](c.data)
		return func(row int, target unsafe.Pointer) {
			number := floats[row]
			if c.kind == kindInteger {
				number = float64(integers[row])
			}
			if s.goKind == reflect.Float32 {
				*(*float32)(target) = float32(number)
			} else {
				*(*float64)(target) = number
			}
		}
	case s.kind == kindBoolean && c.kind == kindBoolean:
		return func(row int, target unsafe.Pointer) { *(*bool)(target) = c.data[row] != 0 }
	case isTime && c.kind == kindDate:
		days := view[int32](c.data)
		return func(row int, target unsafe.Pointer) {
			*(*time.Time)(target) = time.UnixMicro(int64(days[row]) * microsPerDay).UTC()
		}
	case isTime && (c.kind == kindTimestamp || c.kind == kindTimestampTZ):
		return func(row int, target unsafe.Pointer) { *(*time.Time)(target) = time.UnixMicro(integers[row]).UTC() }
	case s.kind == kindDecimal && c.kind == kindDecimal:
		return func(row int, target unsafe.Pointer) {
			*(*Decimal)(target) = decimalOf(uint64(integers[2*row]), uint64(integers[2*row+1]), c.scale)
		}
	case s.kind == kindDecimal && c.kind == kindInteger:
		return func(row int, target unsafe.Pointer) { *(*Decimal)(target) = NewDecimal(integers[row], 0) }
	}
	return nil
}

func (s *shape) isInt64() bool {
	return s.goKind == reflect.Int64 || s.goKind == reflect.Int && unsafe.Sizeof(0) == 8
}
