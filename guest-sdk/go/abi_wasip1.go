package mrhost

import (
	"strings"
	"structs"
	"unsafe"
)

// This file has job.wit's types in the canonical ABI, where an address has 32 bits and Go's
// collector cannot see it.

// adapterMemory is for the adapter from WASI preview 1. `mrhost build` finds it by its first bytes.
var adapterMemory = [32 + 128<<10]byte{'m', 'r', 'h', 'o', 's', 't', ':', 'a', 'd', 'a', 'p', 't', 'e', 'r', ':', '1'}

var (
	// held keeps alive what the host has just given, or is about to read.
	held = []unsafe.Pointer{unsafe.Pointer(&adapterMemory)}
	// unchecked counts the bytes that the host has allocated since the collector could last start.
	unchecked int
	// answer is where a result of more than one word goes, in either direction.
	answer struct {
		_     [0]uint64
		words [10]uint32
	}
)

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

// allocate gives the host memory for an argument or a result. It must not call the host, so it is
// pinned: no collection starts, and no other goroutine runs. The host grows an allocation only to
// change a string's encoding, and both sides use UTF-8.
//
//go:wasmexport cabi_realloc
func allocate(_, _, _, size uint32) uint32 {
	procPin()
	unchecked += int(size)
	address := lend(make([]uint64, size/8+1)).address
	procUnpin()
	return address
}

// release lets go of what is held, once Go's own pointers reach all of it that is still needed.
func release() {
	clear(held)
	held = held[:0]
	// Every large allocation starts a collection if one is due. A job may make none of its own.
	if unchecked > 1<<20 {
		unchecked = 0
		lend(make([]byte, 33<<10))
	}
}

type list struct {
	_               structs.HostLayout
	address, length uint32
}

func lend[T any](items []T) list {
	first := unsafe.Pointer(unsafe.SliceData(items))
	held = append(held, first)
	return list{address: uint32(uintptr(first)), length: uint32(len(items))}
}

// lendString replaces bytes that are not UTF-8, on which the host would trap.
func lendString(text string) list {
	return lend([]byte(strings.ToValidUTF8(text, "\uFFFD")))
}

func take[T any](address, length uint32) []T {
	if length == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(nil, address)), length)
}

func takeString(text list) string {
	return string(take[byte](text.address, text.length))
}

func takeConfig(address, length uint32) map[string]string {
	config := map[string]string{}
	for _, setting := range take[[2]list](address, length) {
		config[takeString(setting[0])] = takeString(setting[1])
	}
	return config
}

// A flatColumn is followed by its descendants.
type flatColumn struct {
	_                    structs.HostLayout
	kind                 kind
	name                 list
	precision, scale     uint8
	nullable             bool
	children, length     uint32
	presence, ends, data list
}

func takeFields(address, length uint32) (fields []*column) {
	rest := take[flatColumn](address, length)
	var next func() *column
	next = func() *column {
		flat := &rest[0]
		rest = rest[1:]
		c := &column{
			kind: flat.kind, name: takeString(flat.name), scale: flat.scale, nullable: flat.nullable,
			length:   int(flat.length),
			presence: take[byte](flat.presence.address, flat.presence.length),
			ends:     take[uint32](flat.ends.address, flat.ends.length/4),
			data:     take[byte](flat.data.address, flat.data.length),
		}
		for range flat.children {
			c.children = append(c.children, next())
		}
		return c
	}
	for len(rest) > 0 {
		fields = append(fields, next())
	}
	return fields
}

func takePairs(length, keys, keyCount, values, valueCount uint32) pairs {
	return pairs{int(length), takeFields(keys, keyCount), takeFields(values, valueCount)}
}

func lendFields(fields []*column) list {
	return lend(flatten(nil, fields))
}

func flatten(flat []flatColumn, columns []*column) []flatColumn {
	for _, c := range columns {
		var precision uint8
		if c.kind == kindDecimal {
			precision = maxDigits
		}
		flat = flatten(append(flat, flatColumn{
			kind: c.kind, name: lendString(c.name), precision: precision, scale: c.scale, nullable: c.nullable,
			children: uint32(len(c.children)), length: uint32(c.length),
			presence: lend(c.presence), ends: lend(view[byte](c.ends)), data: lend(c.data),
		}), c.children)
	}
	return flat
}
