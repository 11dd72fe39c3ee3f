package mrhost

import (
	"cmp"
	"reflect"
	"slices"
	"time"
)

// A shape says which columns a Go type stands for. Reflection makes it once for a task, so that a
// record is read and written at known offsets.
type shape struct {
	kind kind
	// A nullable shape is that of a pointer, and goType is then what it points to.
	nullable bool
	goType   reflect.Type
	goKind   reflect.Kind
	// A struct's field has an offset there, and unless the struct is a tuple it has a name.
	name     string
	offset   uintptr
	children []*shape
}

const typesHelp = "use strings, numbers, bools, times, decimals and mrhost.None, " +
	"and pointers, slices, maps and structs of those"

// shapeOf takes nil for [None].
func shapeOf(goType reflect.Type) *shape {
	return shapeWithin(cmp.Or(goType, reflect.TypeFor[None]()), nil)
}

func shapeWithin(goType reflect.Type, parents []reflect.Type) *shape {
	s := &shape{nullable: goType.Kind() == reflect.Pointer}
	if s.nullable {
		goType = goType.Elem()
	}
	if slices.Contains(parents, goType) {
		failWith("use a type of a fixed depth", "the type %v contains itself", goType)
	}
	parents = append(parents, goType)
	s.goType, s.goKind, s.kind = goType, goType.Kind(), kindOf(goType)
	switch s.kind {
	case kindList:
		s.children = []*shape{shapeWithin(goType.Elem(), parents)}
	case kindMap:
		key := shapeWithin(goType.Key(), parents)
		if key.nullable || key.kind == kindUnknown || key.kind >= kindList {
			failWith("use keys that are neither pointers nor structs", "the type %v cannot be a map", goType)
		}
		s.children = []*shape{key, shapeWithin(goType.Elem(), parents)}
	case kindStruct:
		s.addFields(goType, 0, parents)
		s.checkFields()
	}
	return s
}

func kindOf(goType reflect.Type) kind {
	switch goKind := goType.Kind(); {
	case goKind == reflect.String:
		return kindText
	case goKind == reflect.Bool:
		return kindBoolean
	case reflect.Int <= goKind && goKind <= reflect.Uint64:
		return kindInteger
	case goKind == reflect.Float32 || goKind == reflect.Float64:
		return kindFloat
	case goKind == reflect.Slice && goType.Elem().Kind() == reflect.Uint8:
		return kindBytes
	case goKind == reflect.Slice:
		return kindList
	case goKind == reflect.Map:
		return kindMap
	case goKind != reflect.Struct:
		failWith(typesHelp, "the type %v cannot be a key, a value or a field of one", goType)
	case goType == reflect.TypeFor[time.Time]():
		return kindTimestampTZ
	case goType == reflect.TypeFor[Timestamp]():
		return kindTimestamp
	case goType == reflect.TypeFor[Date]():
		return kindDate
	case goType == reflect.TypeFor[Decimal]():
		return kindDecimal
	case goType.NumField() == 0:
		return kindUnknown
	}
	return kindStruct
}

// addFields takes the fields of an embedded struct for the outer one's, as encoding/json does.
func (s *shape) addFields(goType reflect.Type, offset uintptr, parents []reflect.Type) {
	for i := range goType.NumField() {
		field := goType.Field(i)
		tag := field.Tag.Get("mrhost")
		switch isEmbedded := field.Anonymous && field.Type.Kind() == reflect.Struct; {
		case tag == "-":
		case field.Type == reflect.TypeFor[Tuple]():
			s.kind = kindTuple
		case isEmbedded && tag == "" && kindOf(field.Type) == kindStruct:
			s.addFields(field.Type, offset+field.Offset, parents)
		case field.IsExported():
			child := shapeWithin(field.Type, parents)
			child.name, child.offset = cmp.Or(tag, field.Name), offset+field.Offset
			s.children = append(s.children, child)
		}
	}
}

func (s *shape) checkFields() {
	if len(s.children) == 0 {
		failWith("start their names with capitals", "the type %v has no exported fields", s.goType)
	}
	for i, field := range s.children {
		if s.kind == kindTuple {
			field.name = ""
		} else if slices.ContainsFunc(s.children[:i], func(it *shape) bool { return it.name == field.name }) {
			failWith("give one another name in its tag", "the type %v has two fields named %s", s.goType, field.name)
		}
	}
}

// declared returns the type as the job spells it.
func (s *shape) declared() reflect.Type {
	if s.nullable {
		return reflect.PointerTo(s.goType)
	}
	return s.goType
}
