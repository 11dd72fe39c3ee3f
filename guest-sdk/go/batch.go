package mrhost

import (
	"strings"
	"unsafe"
)

// This file has the batches of job.wit. A nested column holds its children.

type kind uint8

const (
	kindUnknown kind = iota
	kindText
	kindBytes
	kindInteger
	kindFloat
	kindBoolean
	kindDate
	kindTimestamp
	kindTimestampTZ
	kindDecimal
	kindList
	kindMap
	kindStruct
	kindTuple
)

var kindNames = [...]string{
	"null", "text", "bytes", "integer", "float", "bool", "date", "timestamp", "timestamptz",
	"decimal", "list", "map", "struct", "tuple",
}

// These are the values of a column's presence.
const (
	null byte = iota
	present
	lacking
)

type column struct {
	kind     kind
	name     string
	scale    uint8
	nullable bool
	length   int
	presence []byte
	ends     []uint32
	data     []byte
	children []*column
}

type pairs struct {
	length       int
	keys, values []*column
}

type groups struct {
	keys  []*column
	ends  []uint32
	items pairs
}

// span returns the bytes or the children's rows that make up an item.
func span(ends []uint32, row int) (start, end int) {
	if row > 0 {
		start = int(ends[row-1])
	}
	return start, int(ends[row])
}

func (c *column) isNull(row int) bool {
	return c.kind == kindUnknown || c.nullable && c.presence[row] != present
}

func (c *column) hasFields() bool {
	return c.kind == kindStruct || c.kind == kindTuple
}

func (c *column) hasNames() bool {
	return c.kind == kindStruct || c.kind == kindTuple && len(c.children) > 0 && c.children[0].name != ""
}

// describe returns the column's type, much as a schema spells it.
func (c *column) describe() string {
	parts := make([]string, len(c.children))
	for i, child := range c.children {
		parts[i] = child.describe()
		if child.name != "" {
			parts[i] = child.name + ": " + parts[i]
		}
	}
	text := kindNames[c.kind]
	if c.kind == kindTuple {
		text = "(" + strings.Join(parts, ", ") + ")"
	} else if c.kind >= kindList {
		text += "<" + strings.Join(parts, ", ") + ">"
	}
	if c.nullable && c.kind != kindUnknown {
		text += "?"
	}
	return text
}

// view returns the same memory as a slice of other numbers. It takes the machine to be
// little-endian, as WebAssembly is.
func view[To, From byte | int32 | uint32 | int64 | uint64 | float64](items []From) []To {
	count := uintptr(len(items)) * unsafe.Sizeof(From(0)) / unsafe.Sizeof(To(0))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(items))), count)
}
