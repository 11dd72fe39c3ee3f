package mrhost

import (
	"cmp"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
)

// Test runs one role in `go test`, with no mrhost binary. Records pass through columns as they do in
// a real run, so their types are checked. The zero value is ready to use.
type Test struct {
	// Config stands for -D. The other fields are what a [Task] answers, with 1 for a count or a
	// round of 0.
	Config                      map[string]string
	InputPath, InputName        string
	TaskIndex, TaskCount, Round int
}

// A Record is a key and a value. Those that a role wrote have its own types.
type Record struct{ Key, Value any }

// A Group is a key and its values, for a reducer.
type Group struct {
	Key any
	// Values is a slice, such as []int{1, 2}. For a join, it has the values of the last input.
	Values any
	// Keys may be a slice of each value's full key, for [ReduceWithKeys].
	Keys any
	// Lists is what a [Join] gets of its other inputs.
	Lists any
}

// Result is what a role did in a [Test].
type Result struct {
	Records []Record
	// Named has the records of each named output.
	Named map[string][]Record
	// Counters has each counter under GROUP:NAME.
	Counters map[string]int64
	Status   string
}

// Lines returns the records of a text file that has these lines.
func Lines(lines ...string) (records []Record) {
	offset := int64(0)
	for _, line := range lines {
		records = append(records, Record{offset, line})
		offset += int64(len(line)) + 1
	}
	return records
}

// Map runs a mapper over records, with its setup and cleanup.
func (t Test) Map(mapper *Mapper, records []Record) (Result, error) {
	return runRole(t, mapper.start, records, func(record Record) pairs {
		return pairs{1, fieldsOf(record.Key), fieldsOf(record.Value)}
	})
}

// Reduce runs a reducer or a combiner over groups, with its setup and cleanup.
func (t Test) Reduce(reducer *Reducer, all []Group) (Result, error) {
	return runRole(t, reducer.start, all, func(group Group) groups {
		var items pairs
		if group.Lists != nil {
			items = pairs{length: 1, values: append(fieldsOf(group.Lists), fieldsOf(group.Values)...)}
		} else {
			items.values, items.length = fieldsOfEach(group.Values)
			if group.Keys != nil {
				items.keys, _ = fieldsOfEach(group.Keys)
			}
		}
		return groups{fieldsOf(group.Key), []uint32{uint32(items.length)}, items}
	})
}

// Partition returns the partition of a key.
func (t Test) Partition(partitioner *Partitioner, key any, partitions int) (number int, err error) {
	task, _ := t.newTask()
	err = task.call(func() error {
		numbers, err := partitioner.start(task)(fieldsOf(key), 1, partitions)
		if err == nil {
			number = int(numbers[0])
		}
		return err
	})
	return number, err
}

// Read runs a reader over a file, once for each split of splitSize bytes. With a size of 0, the file
// is one split that cannot seek, as a compressed file is.
func (t Test) Read(reader *Reader, content string, splitSize int) (Result, error) {
	_, host := t.newTask()
	size, step := int64(len(content)), int64(splitSize)
	if splitSize <= 0 {
		size, step = -1, math.MaxInt64
	}
	for start := int64(0); start < max(size, 1); start += step {
		source := strings.NewReader(content)
		source.Seek(start, io.SeekStart)
		task := newTask(host, t.Config, false)
		err := guard(func() error {
			reading := reader.open(task, newFile(source, start, start+step, size))
			for batch, ok := reading.next(); ok; batch, ok = reading.next() {
				host.write(task.outputs[0], batch.pairs)
			}
			return reading.err
		})
		if err != nil {
			return host.result, err
		}
	}
	return host.result, nil
}

// Defaults returns the job's defaults, after its driver has run.
func (t Test) Defaults(job Job) (defaults Defaults, err error) {
	task, _ := t.newTask()
	err = task.call(func() (err error) {
		defaults, err = job.defaults(task)
		return err
	})
	return defaults, err
}

// runRole gives each record or group a batch of its own.
func runRole[T, B any](t Test, start func(*Task) *running[B], all []T, batchOf func(T) B) (Result, error) {
	task, host := t.newTask()
	var role *running[B]
	err := task.call(func() error {
		role = start(task)
		return role.setup()
	})
	if err != nil {
		return host.result, err
	}
	for i := 0; i < len(all) && err == nil; i++ {
		err = task.call(func() error { return role.work(batchOf(all[i])) })
	}
	if failure := task.call(role.cleanup); err == nil {
		err = failure
	}
	return host.result, err
}

func fieldsOf(value any) []*column {
	b := newBuilder(shapeOf(reflect.TypeOf(value)))
	b.putAny(value)
	return b.fields(1)
}

func fieldsOfEach(slice any) (fields []*column, length int) {
	items := reflect.ValueOf(slice)
	if items.Kind() != reflect.Slice {
		failWith("give one such as []int{1, 2}", "a group has %T in place of a slice", slice)
	}
	b := newBuilder(shapeOf(items.Type().Elem()))
	for i := range items.Len() {
		b.put(items.Index(i).Addr().UnsafePointer())
	}
	return b.fields(items.Len()), items.Len()
}

type testHost struct {
	test   Test
	result Result
}

func (t Test) newTask() (*Task, *testHost) {
	host := &testHost{t, Result{Named: map[string][]Record{}, Counters: map[string]int64{}}}
	return newTask(host, t.Config, false), host
}

func (h *testHost) write(out *output, batch pairs) {
	keys, values := valuesOf(out.keys.shape, batch.keys, batch.length), valuesOf(out.values.shape, batch.values, batch.length)
	for row := range batch.length {
		if record := (Record{keys[row], values[row]}); out.isNamed {
			h.result.Named[out.name] = append(h.result.Named[out.name], record)
		} else {
			h.result.Records = append(h.result.Records, record)
		}
	}
}

func valuesOf(s *shape, columns []*column, length int) []any {
	decode, values := bind("record", s, cloned(columns), length), make([]any, length)
	for row := range values {
		value := reflect.New(s.declared())
		decode(row, value.UnsafePointer())
		values[row] = value.Elem().Interface()
	}
	return values
}

// cloned copies the data that strings point into, since a builder will use its own again.
func cloned(columns []*column) (copies []*column) {
	for _, c := range columns {
		copied := *c
		copied.data, copied.children = slices.Clone(c.data), cloned(c.children)
		copies = append(copies, &copied)
	}
	return copies
}

func (h *testHost) increment(group, counter string, amount int64) {
	h.result.Counters[group+":"+counter] += amount
}

func (h *testHost) moreItems() (pairs, bool) { return pairs{}, false }
func (h *testHost) status(message string)    { h.result.Status = message }
func (h *testHost) trace(int)                {}
func (h *testHost) inputPath() string        { return h.test.InputPath }
func (h *testHost) inputName() string        { return h.test.InputName }
func (h *testHost) taskIndex() int           { return h.test.TaskIndex }
func (h *testHost) taskCount() int           { return cmp.Or(h.test.TaskCount, 1) }
func (h *testHost) round() int               { return cmp.Or(h.test.Round, 1) }
